// A collective call as the engine takes it. Its arguments have been checked.
#pragma once

#include <cstddef>
#include <vector>

#include "collectives/call_log.hpp"
#include "collectives/reduction/reducer.hpp"
#include "transport/messaging/interruption.hpp"

namespace ringrun::detail {

class DeviceCall;

// The blocks of a v form's buffer that has one for each rank. Empty where this rank has none.
struct Blocks {
  std::vector<std::size_t> counts;
  std::vector<std::ptrdiff_t> offsets_bytes;

  friend bool operator==(const Blocks&, const Blocks&) = default;
};

struct UnevenBlocks {
  Blocks input;
  Blocks output;

  friend bool operator==(const UnevenBlocks&, const UnevenBlocks&) = default;
};

// Reaches buffers that are not one run of bytes, such as a strided one of MPI. A call gives a
// stand-in address for each, from which the bytes of its packed form are counted.
class Packer {
 public:
  virtual bool is_stand_in(const std::byte* address) const noexcept = 0;
  // A range lies within one block.
  virtual void pack(const std::byte* stand_in, std::byte* packed, std::size_t bytes) const = 0;
  virtual void unpack(const std::byte* packed, std::byte* stand_in, std::size_t bytes) const = 0;

 protected:
  ~Packer() = default;
};

struct Call {
  Collective collective = Collective::barrier;
  int root = 0;
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  std::size_t count = 0;             // elements in a block; in a v form, in this rank's own
  const Reducer* reducer = nullptr;  // without one, elements are bytes
  const UnevenBlocks* uneven = nullptr;
  // If set, the result of an in-place reduce-scatter is moved here, to the start of the buffer.
  std::byte* final_output = nullptr;
  const char* element_name = nullptr;  // as in CallFacts
  Spelling spelling{};                 // submit() fills in its function, unless it has one
  // Only if Communicator::takes_packer() allows it, and not for a reduce-scatter in place.
  const Packer* packer = nullptr;
  DeviceCall* device = nullptr;  // set if a buffer is in a GPU's memory

  bool packs(const std::byte* buffer) const noexcept {
    return packer != nullptr && packer->is_stand_in(buffer);
  }

  std::size_t element_bytes() const noexcept {
    return reducer != nullptr ? reducer->element_bytes : 1;
  }

  // Whether only the two ends of a block know its size.
  bool has_private_counts() const noexcept {
    return uneven != nullptr && collective != Collective::all_gather &&
           collective != Collective::reduce_scatter;
  }
  bool has_input(int rank) const noexcept {
    return rank == root ||
           (collective != Collective::scatter && collective != Collective::broadcast);
  }
  bool has_output(int rank) const noexcept {
    if (collective == Collective::exclusive_scan) return rank > 0;
    return rank == root || (collective != Collective::gather && collective != Collective::reduce);
  }
};

// Local work that is queued in order with a communicator's collectives.
class LocalTask {
 public:
  virtual ~LocalTask() = default;
  virtual void run() = 0;
};

// Its owner keeps it, and what it points to, in place until it is done.
struct Operation {
  Call call;
  LocalTask* task = nullptr;  // runs in place of the call; never submitted to an idle communicator
  bool done = false;
  Interruption interruption{};  // if it is done, and has no result
  Operation* next = nullptr;
};

}  // namespace ringrun::detail
