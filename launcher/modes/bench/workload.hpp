// One rank's buffers for one collective and size, and the result that they must get.
#pragma once

#include <array>
#include <cstddef>
#include <ringrun/ringrun.hpp>
#include <vector>

#include "gpu/memory.hpp"
#include "launcher/modes/bench/settings.hpp"

namespace ringrun::detail {

class Workload {
 public:
  // With a `gpu`, the calls take copies of the buffers in its memory.
  Workload(const ringrun::Runtime& runtime, const BenchSettings& settings, gpu::Context* gpu,
           const BenchCall& call, std::uint64_t requested_bytes);

  Collective collective() const { return what_.collective; }
  const BenchCall& what() const { return what_; }
  std::size_t bytes() const { return block_bytes_ * std::max(input_blocks_, output_blocks_); }

  // Writes new input, as a program would. Unchanged input would stay in the peers' caches, and the
  // previous call's output would pass the check.
  void refill();
  void call(ringrun_comm* comm) const;
  bool is_right() const;

 private:
  struct Block {
    std::vector<std::byte> pattern;  // repeats to its end
    std::size_t bytes;
  };

  struct Phase {
    std::vector<Block> inputs;   // that this rank gives
    std::vector<Block> outputs;  // that it gets
  };

  // Where the CPU fills and checks it, and what the calls are given.
  struct Buffer {
    std::byte* on_host = nullptr;
    std::byte* given = nullptr;
  };

  Buffer allocate(const ringrun::Runtime& runtime, const std::string& memory, gpu::Context* gpu);
  Phase make_phase(int phase) const;
  std::size_t count_between(int sender, int receiver) const;
  void send_and_receive(ringrun_comm* comm) const;

  BenchCall what_;
  DataType type_;
  int rank_;
  int ranks_;
  int root_;
  int input_blocks_;
  int output_blocks_;
  std::size_t count_;  // elements in a block; the mean where they differ
  std::size_t block_bytes_;
  std::array<Phase, 2> phases_;
  std::size_t phase_ = 0;
  std::vector<std::size_t> sent_bytes_;  // of each block
  std::vector<std::size_t> received_bytes_;

  std::vector<std::vector<std::byte>> heap_buffers_;
  std::vector<ringrun::Buffer<std::byte>> library_buffers_;
  std::vector<ringrun::Registration> registrations_;
  std::vector<gpu::DeviceBuffer> device_buffers_;
  Buffer input_;
  Buffer output_;
};

}  // namespace ringrun::detail
