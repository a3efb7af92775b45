// A case is one call with its buffers. Every rank derives all ranks' inputs from shared seeds, so
// it knows its right result without asking the library.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <set>

#include "collectives/call.hpp"
#include "tests/runtime/check/buffer.hpp"

namespace ringrun::check {

using detail::Collective;

// SplitMix64: the same numbers everywhere, and quick to seed.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
  std::size_t below(std::size_t limit) { return next() % limit; }
  bool one_in(std::size_t chances) { return below(chances) == 0; }

  // A sequence of its own for each key. This one does not advance.
  Random branch(std::uint64_t key) const {
    return Random(Random(state_ ^ Random(key).next()).next());
  }

 private:
  std::uint64_t state_;
};

// A size at which the library may change its method, and a step of -1, 0 or 1 elements from it.
struct Edge {
  std::size_t bytes;
  int step;
};

std::vector<Edge> edges_up_to(std::size_t most_bytes);

// What the command line fixes for every case.
struct Constraints {
  bool only_averages = false;
  bool only_long_counts = false;
  bool only_library_memory = false;
  bool only_root_zero = false;
  bool only_device_memory = false;
  bool mixes_in_cuda_memory = false;
};

struct Case {
  // Chooses a number of elements, such that `blocks` of them stay within most_bytes.
  std::size_t choose_count(std::size_t element_bytes, int blocks);
  int choose_root() { return int(shape.below(constraints.only_root_zero ? 1 : ranks)); }
  // Each rank's own choice, though more often than not they all choose alike.
  std::size_t choose_each(std::size_t choices);
  Buffer& add_buffer(std::size_t bytes);
  void describe(const std::string& words) { description += ", " + words; }

  // What one rank sends to another.
  Random source_of(int from, int to) const { return data.branch(from).branch(to); }
  Pattern bytes_of_block(int from, int to) const;
  // An uneven block's size: often 0, and at most `most`.
  std::size_t uneven_count(int from, int to, std::size_t most) const;

  ringrun_runtime* runtime;
  ringrun_comm* comm;
  int rank;
  int ranks;
  std::size_t most_bytes;
  std::optional<Edge> edge;
  Random shape;  // decides the call; all ranks draw the same numbers from it
  Random data;
  Random layout;  // decides how each rank holds its buffers
  Constraints constraints;
  std::string_view kind;  // a collective's key, or "messages"
  bool needs_alignment = false;
  std::string description;
  std::set<std::string> traits;  // what may keep an algorithm from serving the call

  std::function<ringrun_status(ringrun_request**)> start;
  std::function<void()> verify_more;  // may make blocking collective calls
  std::list<Buffer> buffers;
};

// These fill in the buffers and `start`.
void prepare_reduction(Case& call, Collective collective);
void prepare_movement(Case& call, Collective collective);
void prepare_messages(Case& call);

}  // namespace ringrun::check
