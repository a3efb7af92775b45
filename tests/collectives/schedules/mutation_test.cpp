// The verifier against an interpreter that shares no code with it, and runs on numbers.
#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <random>

#include "base/error.hpp"
#include "collectives/synthesis/synthesizer.hpp"
#include "tests/collectives/schedules/samples.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

using Values = std::vector<std::uint64_t>;

// Runs lanes in a random order, with room for a random number of messages in a stream.
class Interpreter {
 public:
  Interpreter(const Schedule& schedule, bool in_place, std::mt19937_64& random)
      : schedule_(schedule),
        in_place_(in_place),
        random_(random),
        ranks_(int(schedule.ranks.size())),
        per_block_(schedule.ranks[0].chunks_per_block),
        room_(1 + random() % 3) {
    for (int rank = 0; rank < ranks_; ++rank) {
      memory_.emplace_back(2 * ranks_ * per_block_ + schedule.ranks[rank].scratch_chunks);
      std::ranges::generate(memory_.back(), std::ref(random));
      const std::uint64_t* first = at(rank, {Place::input});
      inputs_.emplace_back(first, first + input_blocks(schedule.collective, ranks_) * per_block_);
      cursors_.emplace_back(schedule.ranks[rank].lanes.size());
      for (std::size_t lane = 0; lane < cursors_[rank].size(); ++lane)
        lanes_.emplace_back(rank, lane);
    }
  }

  bool gives_the_right_result() {
    for (bool moved = true; moved;) {
      std::ranges::shuffle(lanes_, random_);
      moved = false;
      for (const auto& [rank, lane] : lanes_) {
        while (advance(rank, lane)) {
          moved = true;
          if (random_() % 2 == 0) break;
        }
      }
    }
    for (const auto& [rank, lane] : lanes_) {
      if (cursors_[rank][lane].step < std::ssize(schedule_.ranks[rank].lanes[lane])) return false;
    }
    for (int rank = 0; rank < ranks_; ++rank) {
      for (int chunk = 0; chunk < output_blocks(schedule_.collective, ranks_) * per_block_;
           ++chunk) {
        if (*at(rank, {Place::output, chunk}) != expected(rank, chunk)) return false;
      }
    }
    return std::ranges::all_of(streams_, [](const auto& stream) { return stream.second.empty(); });
  }

 private:
  struct Cursor {
    int step = 0;
    std::optional<Values> unsent;
  };

  std::uint64_t* at(int rank, const Operand& operand) {
    const int buffer = ranks_ * per_block_;
    int offset = operand.place == Place::scratch ? 2 * buffer : 0;
    if (operand.place == Place::output && !in_place_) offset = buffer;
    const bool own_block =
        (operand.place == Place::input && schedule_.collective == Collective::all_gather) ||
        (operand.place == Place::output && schedule_.collective == Collective::reduce_scatter);
    if (in_place_ && own_block) offset = rank * per_block_;
    return &memory_[rank].at(offset + operand.index);
  }

  std::uint64_t expected(int rank, int chunk) const {
    const int mine = rank * per_block_ + chunk % per_block_;
    const Collective collective = schedule_.collective;
    if (collective == Collective::all_gather)
      return inputs_[chunk / per_block_][chunk % per_block_];
    if (collective == Collective::all_to_all) return inputs_[chunk / per_block_][mine];
    std::uint64_t sum = 0;
    for (const Values& input : inputs_)
      sum += input[collective == Collective::all_reduce ? chunk : mine];
    return sum;
  }

  std::optional<Values> compute(int rank, const Step& step) {
    for (const StepRef& other : step.after) {
      if (cursors_[rank][other.lane].step <= other.step) return std::nullopt;
    }
    Values sum(step.chunks);
    for (const Operand& source : step.sources) {
      if (source.place != Place::link) {
        for (int index = 0; index < step.chunks; ++index) sum[index] += at(rank, source)[index];
        continue;
      }
      std::deque<Values>& stream = streams_[{source.peer, rank, source.index}];
      if (stream.empty()) return std::nullopt;
      for (int index = 0; index < step.chunks; ++index) sum[index] += stream.front().at(index);
      stream.pop_front();
    }
    for (const Operand& sink : step.sinks) {
      if (sink.place != Place::link) std::ranges::copy(sum, at(rank, sink));
    }
    return sum;
  }

  bool advance(int rank, int lane) {
    Cursor& cursor = cursors_[rank][lane];
    const Lane& steps = schedule_.ranks[rank].lanes[lane];
    if (cursor.step == std::ssize(steps)) return false;
    if (!cursor.unsent) {
      cursor.unsent = compute(rank, steps[cursor.step]);
      return cursor.unsent.has_value();
    }
    for (const Operand& sink : steps[cursor.step].sinks) {
      if (sink.place != Place::link) continue;
      std::deque<Values>& stream = streams_[{rank, sink.peer, sink.index}];
      if (stream.size() == room_) return false;
      stream.push_back(*cursor.unsent);
    }
    cursor = {cursor.step + 1};
    return true;
  }

  const Schedule& schedule_;
  bool in_place_;
  std::mt19937_64& random_;
  int ranks_;
  int per_block_;
  std::size_t room_;
  std::vector<Values> memory_;  // of each rank: input, output and scratch
  std::vector<Values> inputs_;
  std::vector<std::pair<int, int>> lanes_;
  std::vector<std::vector<Cursor>> cursors_;
  std::map<std::tuple<int, int, int>, std::deque<Values>> streams_;
};

bool always_right(const Schedule& schedule, std::mt19937_64& random) {
  for (int run = 0; run < 6; ++run) {
    const bool in_place = schedule.in_place && (run % 2 == 0 || !schedule.out_of_place);
    if (!Interpreter(schedule, in_place, random).gives_the_right_result()) return false;
  }
  return true;
}

// Gives a random attribute of a step or thread block another value of its kind.
void mutate(std::string& xml, std::mt19937_64& random) {
  const std::vector<std::string> types{"s", "r", "rcs", "rrc", "rrs", "rrcs", "cpy", "re", "nop"};
  const std::vector<std::string> names{"type",  "srcbuf", "srcoff", "dstbuf", "dstoff", "cnt",
                                       "depid", "deps",   "hasdep", "send",   "recv",   "chan"};
  const std::string& name = names[random() % names.size()];
  const std::size_t found = xml.find(" " + name + "=\"", random() % xml.size());
  if (found == std::string::npos) return mutate(xml, random);
  const std::size_t start = found + name.size() + 3;
  const std::size_t length = xml.find('"', start) - start;
  std::string value = std::to_string(int(random() % 5) - 1);
  if (name == "type") value = types[random() % types.size()];
  if (name.ends_with("buf")) value = std::string(1, "ios"[random() % 3]);
  if (xml.compare(start, length, value) == 0) return mutate(xml, random);
  xml.replace(start, length, value);
}

std::vector<std::string> right_schedules() {
  std::vector<std::string> texts{samples::sample_xml()};
  const synthesis::Network square(synthesis::parse_topology(
      R"({"shape": "mesh", "dimensions": [2, 2],
          "link": {"gigabytes_per_second": 1, "latency_us": 1}})",
      "square"));
  for (const Collective collective : {Collective::all_gather, Collective::reduce_scatter,
                                      Collective::all_reduce, Collective::all_to_all}) {
    texts.push_back(samples::xml_of(synthesize(square, {collective, 16 * kKiB}).schedule));
  }
  for (const char* name : {"ring", "halving_doubling"}) {
    texts.push_back(
        samples::xml_of(to_thread_blocks(samples::built_in(name, Collective::all_reduce, 4))));
  }
  return texts;
}

TEST_CASE("a mutated schedule is rejected, or still computes the right result") {
  std::mt19937_64 random(7);
  int rejected = 0;
  int accepted = 0;
  for (const std::string& original : right_schedules()) {
    REQUIRE(always_right(read_msccl(original, "f.xml").schedule, random));
    for (int trial = 0; trial < 150; ++trial) {
      std::string xml = original;
      for (int count = 1 + trial % 2; count > 0; --count) mutate(xml, random);
      std::optional<CheckedXml> checked;
      try {
        checked = read_msccl(xml, "f.xml");
      } catch (const Error& error) {
        REQUIRE(error.fault() == Fault::invalid_argument);
      }
      if (!checked || !checked->verification.valid()) {
        ++rejected;
        continue;
      }
      ++accepted;
      INFO(xml);
      REQUIRE(always_right(checked->schedule, random));
    }
  }
  CHECK(rejected > 500);
  CHECK(accepted > 50);
}

TEST_CASE("the interpreter sees a wrong result") {
  std::mt19937_64 random(7);
  const std::string xml = samples::with(samples::sample_xml(), "type=\"re\"", "type=\"cpy\"");
  CHECK_FALSE(always_right(read_msccl(xml, "f.xml").schedule, random));
}

}  // namespace
}  // namespace ringrun::detail
