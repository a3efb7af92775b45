#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <pugixml.hpp>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "collectives/msccl/vocabulary.hpp"
#include "collectives/msccl/xml.hpp"
#include "collectives/verifier/shape.hpp"
#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail {
namespace {

using pugi::xml_node;

constexpr int kMostInt = std::numeric_limits<int>::max();
constexpr std::size_t kAttributesOfStep = 10;

// MSCCL has no attribute for the root. It is the rank that never receives in a broadcast or
// scatter, and that never sends in a reduce or gather.
int guess_root(const Schedule& schedule) {
  const bool spreads =
      schedule.collective == Collective::broadcast || schedule.collective == Collective::scatter;
  for (int rank = 0; rank < int(schedule.ranks.size()); ++rank) {
    const auto against_the_flow = [spreads](const Lane& lane) {
      return std::ranges::any_of(lane, [spreads](const Step& step) {
        return find_link(spreads ? step.sources : step.sinks) != nullptr;
      });
    };
    if (std::ranges::none_of(schedule.ranks[rank].lanes, against_the_flow)) return rank;
  }
  return 0;
}

class XmlReader {
 public:
  XmlReader(std::string text, const std::string& file, Findings& findings)
      : text_(std::move(text)), file_(file), findings_(findings) {}

  Schedule read() {
    parse();
    const xml_node algo = document_.document_element();
    if (std::string_view(algo.name()) != "algo") refuse(algo, "is not <algo>");
    if (const xml_node second = algo.next_sibling("algo")) {
      refuse(second, "is the second in this file", "keep one schedule in a file");
    }
    read_header(algo);
    const std::vector<xml_node> gpus = numbered_children(algo, "gpu");
    if (gpus.size() != schedule_.ranks.size()) {
      refuse(algo, fmt::format("has ngpus=\"{}\" but {} <gpu> elements", schedule_.ranks.size(),
                               gpus.size()));
    }
    for (int rank = 0; rank < int(gpus.size()); ++rank) read_rank(gpus[rank], rank);
    if (has_root(schedule_.collective)) {
      schedule_.root = algo.attribute("root") ? integer(algo, "root", 0, int(gpus.size()) - 1)
                                              : guess_root(schedule_);
    }
    return std::move(schedule_);
  }

 private:
  void parse() {
    // The tree takes many times the text's memory, so its size is bounded before it is built.
    if (text_.size() > kMaxXmlBytes ||
        std::size_t(std::ranges::count(text_, '<')) > kMaxXmlElements ||
        std::size_t(std::ranges::count(text_, '=')) > kMaxXmlElements * kAttributesOfStep) {
      throw Error(Fault::invalid_argument, file_ + " is too large",
                  fmt::format("a schedule may have {} and {} tags", format_bytes(kMaxXmlBytes),
                              kMaxXmlElements));
    }
    // Parsing in place overwrites some of the line ends.
    line_end_.resize(text_.size());
    for (std::size_t at = text_.find('\n'); at != std::string::npos;
         at = text_.find('\n', at + 1)) {
      line_end_[at] = true;
    }
    const pugi::xml_parse_result result = document_.load_buffer_inplace(text_.data(), text_.size());
    offsets_are_bytes_ = result.encoding == pugi::encoding_utf8;
    if (!result) {
      throw Error(Fault::invalid_argument,
                  fmt::format("{}: not well-formed XML: {}", location(result.offset),
                              result.description()));
    }
  }

  std::string location(std::ptrdiff_t offset) const {
    if (!offsets_are_bytes_ || offset < 0) return file_;
    const auto end = line_end_.begin() + std::min(offset, std::ptrdiff_t(line_end_.size()));
    return fmt::format("{}:{}", file_, 1 + std::count(line_end_.begin(), end, true));
  }

  [[noreturn]] void refuse(xml_node node, const std::string& what,
                           std::string_view remedy = {}) const {
    const std::string name = std::string(node.name()).substr(0, 40);
    throw Error(Fault::invalid_argument,
                fmt::format("{}: <{}> {}", location(node.offset_debug()), name, what), remedy);
  }

  std::string_view word(xml_node node, const char* name) const {
    const pugi::xml_attribute attribute = node.attribute(name);
    if (!attribute) refuse(node, fmt::format("lacks the attribute {}", name));
    for (auto other = attribute.next_attribute(); other; other = other.next_attribute()) {
      if (std::string_view(other.name()) == name) refuse(node, fmt::format("repeats {}", name));
    }
    return trim(attribute.value());
  }

  int integer(xml_node node, const char* name, int least, int most = kMostInt) const {
    const std::string_view text = word(node, name);
    int value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size() || value < least || value > most) {
      refuse(node, fmt::format("has {}={}", name, quote(text)),
             fmt::format("give a whole number from {}", least) +
                 (most == kMostInt ? "" : fmt::format(" to {}", most)));
    }
    return value;
  }

  // The children of that name by their `id`, which may come in any order but must leave no gap.
  std::vector<xml_node> numbered_children(xml_node parent, const char* name) const {
    const auto children = parent.children(name);
    std::vector<xml_node> nodes(std::distance(children.begin(), children.end()));
    for (const xml_node child : children) {
      xml_node& slot = nodes[integer(child, "id", 0, int(nodes.size()) - 1)];
      if (slot) refuse(child, "has the id of an earlier one");
      slot = child;
    }
    return nodes;
  }

  void read_header(xml_node algo) {
    const std::string_view coll = word(algo, "coll");
    const auto* known =
        std::ranges::find(kMscclCollectives, lower_case(coll), &MscclCollective::name);
    if (known == kMscclCollectives.end()) {
      refuse(algo, fmt::format("has coll={}, which defines no result to prove", quote(coll)),
             "use allreduce, allgather, reducescatter, alltoall, broadcast, reduce, gather or "
             "scatter");
    }
    schedule_.collective = known->collective;
    schedule_.name = algo.attribute("name").as_string("unnamed");
    // In MSCCL 1 a file that is not in place is out of place.
    schedule_.in_place = integer(algo, "inplace", 0, 1) == 1;
    schedule_.out_of_place = !schedule_.in_place || (algo.attribute("outofplace") &&
                                                     integer(algo, "outofplace", 0, 1) == 1);
    const int ranks = integer(algo, "ngpus", 1, kMaxScheduleRanks);
    const int chunks = integer(algo, "nchunksperloop", 1);
    const int blocks = most_blocks(schedule_.collective, ranks);
    if (chunks % blocks != 0) {
      refuse(algo, fmt::format("has nchunksperloop=\"{}\", which {} ranks cannot share equally",
                               chunks, ranks));
    }
    schedule_.ranks.resize(ranks, {.chunks_per_block = chunks / blocks});
  }

  void read_rank(xml_node gpu, int rank) {
    RankSchedule& mine = schedule_.ranks[rank];
    const int ranks = int(schedule_.ranks.size());
    check_buffer_size(gpu, "i_chunks", input_blocks(schedule_.collective, ranks));
    check_buffer_size(gpu, "o_chunks", output_blocks(schedule_.collective, ranks));
    mine.scratch_chunks = integer(gpu, "s_chunks", 0);
    std::vector<std::vector<int>> publishers;  // of each thread block
    for (const xml_node block : numbered_children(gpu, "tb")) {
      const int channel = integer(block, "chan", 0);
      const Operand to{Place::link, channel, integer(block, "send", -1)};
      const Operand from{Place::link, channel, integer(block, "recv", -1)};
      Lane& lane = mine.lanes.emplace_back();
      publishers.emplace_back();
      const auto steps = block.children("step");
      lane.reserve(std::distance(steps.begin(), steps.end()));
      for (const xml_node node : steps) {
        const int number = int(lane.size());
        if (integer(node, "s", 0) != number) {
          refuse(node, fmt::format("is step {} of its thread block, but s differs", number));
        }
        lane.push_back(read_step(node, from, to, {rank, int(mine.lanes.size()) - 1, number}));
        if (integer(node, "hasdep", 0, 1) == 1 && lane.back().chunks > 0) {
          publishers.back().push_back(number);
        }
      }
    }
    resolve_dependencies(rank, publishers);
  }

  // A file may give the size 0 for a buffer that no step uses.
  void check_buffer_size(xml_node gpu, const char* name, int blocks) const {
    const int given = integer(gpu, name, 0);
    const int needed = blocks * schedule_.ranks[0].chunks_per_block;
    if (given == 0 || given == needed) return;
    refuse(gpu, fmt::format("has {}=\"{}\", but ngpus and nchunksperloop make it {}", name, given,
                            needed));
  }

  Operand chunk(xml_node step, const char* buffer_name, const char* offset_name) const {
    const std::string_view buffer = word(step, buffer_name);
    if (buffer != "i" && buffer != "o" && buffer != "s") {
      refuse(step, fmt::format("has {}={}", buffer_name, quote(buffer)), "give i, o or s");
    }
    const Place place = buffer == "i"   ? Place::input
                        : buffer == "o" ? Place::output
                                        : Place::scratch;
    return {place, integer(step, offset_name, -1)};
  }

  // Offsets that a type does not use often describe the peer's buffer, and are not read.
  Step read_step(xml_node node, const Operand& from, const Operand& to, StepPlace place) {
    const std::string_view name = word(node, "type");
    const auto* type = std::ranges::find(kMscclStepTypes, name, &MscclStepType::name);
    if (type == kMscclStepTypes.end()) {
      refuse(node, "has type=" + quote(name), "give s, r, rcs, rrc, rrs, rrcs, cpy, re or nop");
    }
    Step step;
    step.chunks = name == "nop" ? 0 : integer(node, "cnt", 1);
    if (type->reads_dst) step.sources.push_back(chunk(node, "dstbuf", "dstoff"));
    if (type->reads_src) step.sources.push_back(chunk(node, "srcbuf", "srcoff"));
    if (type->receives) step.sources.push_back(from);
    if (type->writes_dst) step.sinks.push_back(chunk(node, "dstbuf", "dstoff"));
    if (type->sends) step.sinks.push_back(to);
    if (type->receives && from.peer < 0) {
      findings_.add(Problem::Kind::malformed, place, "receives, but its thread block has recv=-1");
    }
    if (type->sends && to.peer < 0) {
      findings_.add(Problem::Kind::malformed, place, "sends, but its thread block has send=-1");
    }
    const int block = integer(node, "depid", -1);
    if (block >= 0) step.after.push_back({block, integer(node, "deps", -1)});
    return step;
  }

  // On a GPU only a step with hasdep publishes its number, and a waiter goes on once it sees the
  // number it awaits or a higher one.
  void resolve_dependencies(int rank, const std::vector<std::vector<int>>& publishers) {
    std::vector<Lane>& lanes = schedule_.ranks[rank].lanes;
    for (int lane = 0; lane < int(lanes.size()); ++lane) {
      for (int step = 0; step < int(lanes[lane].size()); ++step) {
        for (StepRef& other : lanes[lane][step].after) {
          if (!has_step(schedule_.ranks[rank], other)) continue;  // the verifier reports it
          const auto first = std::ranges::lower_bound(publishers[other.lane], other.step);
          if (first != publishers[other.lane].end()) {
            other.step = *first;
            continue;
          }
          findings_.add(Problem::Kind::deadlock, {rank, lane, step},
                        fmt::format("deadlock: it waits for step {} of thread block {}, but "
                                    "neither that step nor a later one has hasdep=1",
                                    other.step, other.lane));
        }
      }
    }
  }

  std::string text_;
  const std::string& file_;
  Findings& findings_;
  std::vector<bool> line_end_;  // for each byte
  bool offsets_are_bytes_ = true;
  pugi::xml_document document_;
  Schedule schedule_;
};

}  // namespace

CheckedXml read_msccl(std::string text, const std::string& file) {
  Findings findings("thread block");
  CheckedXml checked{XmlReader(std::move(text), file, findings).read()};
  if (findings.any()) {
    checked.verification.problems = findings.take();
    return checked;
  }
  try {
    checked.verification = verify_imported_schedule(checked.schedule);
  } catch (const Error& error) {
    throw Error(error.fault(), fmt::format("{}: {}", file, error.what()));
  }
  return checked;
}

}  // namespace ringrun::detail
