#include <algorithm>

#include "collectives/msccl/vocabulary.hpp"
#include "tests/collectives/schedules/samples.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

using samples::sample_xml;
using samples::with;

std::string problems_of(const std::string& xml) {
  return read_msccl(xml, "f.xml").verification.summary();
}

TEST_CASE("all nine types of step are read, and written again") {
  const CheckedXml first = read_msccl(sample_xml(), "f.xml");
  REQUIRE(first.verification.summary().empty());
  CHECK(first.schedule.in_place);
  CHECK_FALSE(first.schedule.out_of_place);

  const std::string written = samples::xml_of(to_thread_blocks(first.schedule));
  for (const MscclStepType& type : kMscclStepTypes) {
    CHECK_THAT(written, Mentions("type=\"" + std::string(type.name) + "\""));
  }
  CHECK(read_msccl(written, "g.xml").schedule.ranks == first.schedule.ranks);
}

TEST_CASE("every built-in algorithm over links survives the trip through XML") {
  const int ranks = GENERATE(1, 2, 5, 8);
  for (const Algorithm& algorithm : catalogue()) {
    if (algorithm.data_path != DataPath::links ||
        std::ranges::count(kMscclCollectives, algorithm.collective, &MscclCollective::collective) ==
            0) {
      continue;
    }
    INFO(algorithm.name << " " << name_of(algorithm.collective) << " on " << ranks);
    const int root = has_root(algorithm.collective) ? ranks / 2 : 0;
    const Schedule original = samples::built_in(algorithm, ranks, root);
    const CheckedXml read = read_msccl(samples::xml_of(to_thread_blocks(original)), "f.xml");
    CHECK(read.verification.summary().empty());
    CHECK(read.schedule.root == root);
  }
  CHECK_THROWS_WITH(to_thread_blocks(samples::built_in("one_shot", Collective::all_reduce, 2)),
                    Mentions("cannot express boards"));
}

TEST_CASE("the dialect of MSCCL 1 is read too") {
  Schedule schedule = samples::built_in("ring", Collective::reduce_scatter, 3);
  std::string xml = samples::xml_of(to_thread_blocks(schedule));
  xml = with(xml, "reducescatter", "reduce_scatter");
  xml = with(xml, R"(inplace="1" outofplace="1" minBytes="0")", R"(inplace="0")");
  const CheckedXml read = read_msccl(xml, "f.xml");
  CHECK(read.verification.valid());
  CHECK(read.schedule.collective == Collective::reduce_scatter);
  CHECK(read.schedule.out_of_place);
  CHECK_FALSE(read.schedule.in_place);
}

TEST_CASE("a root that no attribute names is found from the flow of data") {
  for (const Collective collective : {Collective::broadcast, Collective::reduce}) {
    const Schedule schedule = samples::built_in(*find_algorithm("tree", collective), 5, 3);
    const std::string xml = with(samples::xml_of(to_thread_blocks(schedule)), " root=\"3\"", "");
    CHECK(read_msccl(xml, "f.xml").schedule.root == 3);
  }
}

TEST_CASE("a name stays text") {
  Schedule schedule = read_msccl(sample_xml(), "f.xml").schedule;
  schedule.name = "a\" <b> & 'c'";
  CHECK(read_msccl(samples::xml_of(to_thread_blocks(schedule)), "f.xml").schedule.name ==
        schedule.name);
}

TEST_CASE("a file gives the same schedule however it was saved") {
  const std::string plain = sample_xml();
  std::string crlf;
  std::string utf16 = "\xff\xfe";
  for (const char letter : plain) {
    crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
    utf16 += {letter, '\0'};
  }
  for (const std::string& text :
       {crlf, utf16, "\xef\xbb\xbf<?xml version=\"1.0\"?>\n" + plain,
        with(plain, "<tb ", "<note>unknown</note><tb extra='1' "),
        with(plain, "cnt=\"1\"", "cnt = ' 1 '"),
        with(plain, R"(dstbuf="i" dstoff="-1")", R"(dstbuf="s" dstoff="999")")}) {
    CHECK(read_msccl(text, "f.xml").schedule.ranks == read_msccl(plain, "f.xml").schedule.ranks);
  }
}

TEST_CASE("what is not a schedule is refused with its line") {
  const auto [old, fresh, message] = GENERATE(table<std::string, std::string, std::string>({
      {"</tb>", "</tbb>", "f.xml:11: not well-formed XML"},
      {"coll=\"allreduce\"", "coll=\"custom\"", "f.xml:3: <algo> has coll='custom'"},
      {"ngpus=\"3\"", "ngpus=\"4\"", "but 3 <gpu> elements"},
      {"ngpus=\"3\"", "ngpus=\"99999999999\"", "from 1 to 4096"},
      {"<gpu id=\"1\"", "<gpu id=\"0\"", "has the id of an earlier one"},
      {"i_chunks=\"4\"", "i_chunks=\"5\"", "f.xml:4: <gpu> has i_chunks=\"5\""},
      {"s_chunks=\"2\"", "s_chunks=\"2000000000\"", "f.xml: the schedule is too large"},
      {"type=\"rrs\"", "type=\"ra\"", "f.xml:7: <step> has type='ra'"},
      {"srcoff=\"0\"", "srcoff=\"0x\"", "f.xml:6: <step> has srcoff='0x'"},
      {"srcbuf=\"i\"", "srcbuf=\"x\"", "give i, o or s"},
      {" cnt=\"1\"", "", "lacks the attribute cnt"},
      {" cnt=\"1\"", " cnt=\"1\" cnt=\"2\"", "repeats cnt"},
      {"s=\"1\" type", "s=\"7\" type", "is step 1 of its thread block"},
  }));
  CHECK_THROWS_WITH(read_msccl(with(sample_xml(), old, fresh), "f.xml"), Mentions(message));
}

TEST_CASE("a file of too many tags is refused unparsed") {
  CHECK_THROWS_WITH(read_msccl(std::string(kMaxXmlElements + 1, '<'), "f.xml"),
                    Mentions("f.xml is too large"));
}

TEST_CASE("a wrong schedule names the rank, thread block and step") {
  const std::string xml = sample_xml();
  CHECK_THAT(
      problems_of(with(xml, R"("rrs" srcbuf="i" srcoff="2")", R"("rrs" srcbuf="i" srcoff="1")")),
      Mentions("rank 0, thread block 0, step 1: reduces input chunk 1 of rank 0 with input "
               "chunk 2 of rank 2"));
  CHECK_THAT(problems_of(with(xml, R"(depid="1" deps="0")", R"(depid="-1" deps="-1")")),
             Mentions("rank 0, thread block 3, step 1: "));
  CHECK_THAT(problems_of(with(xml, R"(send="1" recv="2")", R"(send="-1" recv="2")")),
             Mentions("sends, but its thread block has send=-1"));
  CHECK_THAT(problems_of(with(xml, "hasdep=\"1\"", "hasdep=\"0\"")),
             Mentions("neither that step nor a later one has hasdep=1"));
}

TEST_CASE("the limits of the GPU executors are applied one by one") {
  const auto exceeded = [](int ranks) {
    std::vector<std::string> texts;
    for (const ExecutorFit& fit : fit_gpu_executors(
             to_thread_blocks(samples::built_in("ring", Collective::all_reduce, ranks)))) {
      texts.push_back(fit.exceeded);
    }
    return texts;
  };
  CHECK(exceeded(32) == std::vector<std::string>(3));
  const std::string too_long = "65 steps in a thread block, above 64";
  CHECK(exceeded(33) == std::vector<std::string>{"", too_long, too_long});
}

}  // namespace
}  // namespace ringrun::detail
