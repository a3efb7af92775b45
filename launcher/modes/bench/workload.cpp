#include "launcher/modes/bench/workload.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "gpu/pipeline.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kPatternElements = 509;  // a prime, so that misplaced data shows
constexpr int kMostContributors = 40;          // each adds at most 3, so every type holds the sum

// Appends a small whole number, which every type holds exactly.
void append_element(std::vector<std::byte>& bytes, DataType type, unsigned value) {
  const auto single = std::bit_cast<std::uint32_t>(float(value));
  const auto append = [&bytes](auto element) {
    const auto raw = std::as_bytes(std::span(&element, 1));
    bytes.insert(bytes.end(), raw.begin(), raw.end());
  };
  switch (type) {
    case DataType::f16: return append(std::uint16_t(value == 0 ? 0 : (single >> 13) - (112 << 10)));
    case DataType::bf16: return append(std::uint16_t(single >> 16));
    case DataType::f32: return append(single);
    case DataType::f64: return append(double(value));
    case DataType::i8:
    case DataType::u8: return append(std::uint8_t(value));
    case DataType::i16:
    case DataType::u16: return append(std::uint16_t(value));
    case DataType::i32:
    case DataType::u32: return append(std::uint32_t(value));
    default: return append(std::uint64_t(value));
  }
}

unsigned scrambled(std::uint64_t rank, std::uint64_t block, std::uint64_t index) {
  std::uint64_t bits = ((rank << 42) + (block << 21) + index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 32) * 0xBF58476D1CE4E5B9;
  return unsigned(bits >> 40);
}

}  // namespace

Workload::Workload(const ringrun::Runtime& runtime, const BenchSettings& settings,
                   gpu::Context* gpu, Collective collective, std::uint64_t requested_bytes)
    : collective_(collective),
      type_(find_named<DataType>(kDataTypeNames, settings.type).value_or(DataType::f64)),
      op_(find_named<ReduceOp>(kReduceOpNames, settings.op).value_or(ReduceOp::sum)),
      rank_(runtime.world().rank()),
      ranks_(runtime.world().size()),
      root_(settings.root),
      input_blocks_(input_blocks(collective, ranks_)),
      output_blocks_(output_blocks(collective, ranks_)),
      count_(std::max<std::size_t>(
          requested_bytes / bytes_of(type_) / std::max(input_blocks_, output_blocks_),
          requested_bytes > 0 ? 1 : 0)),
      block_bytes_(count_ * bytes_of(type_)),
      phases_{make_phase(0), make_phase(1)} {
  input_ = output_ = allocate(runtime, settings.memory, gpu);
  if (!settings.in_place && collective != Collective::broadcast) {
    output_ = allocate(runtime, settings.memory, gpu);
  } else if (input_blocks_ != output_blocks_) {
    Buffer& own_block = input_blocks_ < output_blocks_ ? input_ : output_;
    own_block.on_host += rank_ * block_bytes_;
    own_block.given += rank_ * block_bytes_;
  }
}

Workload::Buffer Workload::allocate(const ringrun::Runtime& runtime, const std::string& memory,
                                    gpu::Context* gpu) {
  const std::size_t size = std::max<std::size_t>(bytes(), 1);
  if (memory == "library") {
    std::byte* data = library_buffers_.emplace_back(runtime.allocate<std::byte>(size)).data();
    return {data, data};
  }
  std::vector<std::byte>& buffer = heap_buffers_.emplace_back(size);
  if (memory == "registered") registrations_.push_back(runtime.register_memory(buffer));
  return {buffer.data(),
          gpu != nullptr ? device_buffers_.emplace_back(*gpu, size).data() : buffer.data()};
}

// The reduction of what these ranks put in this block; for one rank, its input.
Workload::Pattern Workload::combined(int first_rank, int end_rank, int block, int phase) const {
  const unsigned stride = (ranks_ + kMostContributors - 1) / kMostContributors;
  const auto input = [&](int rank, std::size_t index) -> unsigned {
    const unsigned random = scrambled(rank, block, index);
    if (!reduces(collective_)) return 2 * (random % 60) + phase;
    // Each value is greater in the second phase, and so is each result.
    const bool contributes = op_ != ReduceOp::sum || (rank + index) % stride == 0;
    return contributes ? 1 + random % 2 + phase : 0;
  };
  Pattern pattern;
  for (std::size_t index = 0; index < std::min(count_, kPatternElements); ++index) {
    unsigned total = input(first_rank, index);
    for (int rank = first_rank + 1; rank < end_rank; ++rank) {
      const unsigned value = input(rank, index);
      total = op_ == ReduceOp::sum   ? total + value
              : op_ == ReduceOp::min ? std::min(total, value)
                                     : std::max(total, value);
    }
    append_element(pattern, type_, total);
  }
  return pattern;
}

Workload::Phase Workload::make_phase(int phase) const {
  using enum Collective;
  const bool only_root_sends = collective_ == broadcast || collective_ == scatter;
  const bool only_root_receives = collective_ == reduce || collective_ == gather;
  Phase result;
  for (int block = 0; block < input_blocks_ && (rank_ == root_ || !only_root_sends); ++block) {
    result.inputs.push_back(combined(rank_, rank_ + 1, block, phase));
  }
  if ((only_root_receives && rank_ != root_) || (collective_ == exclusive_scan && rank_ == 0)) {
    return result;
  }
  const int sent_block = input_blocks_ > 1 ? rank_ : 0;
  const int reduced_ranks = collective_ == scan             ? rank_ + 1
                            : collective_ == exclusive_scan ? rank_
                                                            : ranks_;
  for (int block = 0; block < output_blocks_; ++block) {
    const int sender = only_root_sends ? root_ : block;
    result.outputs.push_back(
        combined(sender, reduces(collective_) ? reduced_ranks : sender + 1, sent_block, phase));
  }
  return result;
}

void Workload::refill() {
  phase_ = 1 - phase_;
  std::byte* block = input_.on_host;
  for (const Pattern& pattern : phases_[phase_].inputs) {
    for (std::size_t at = 0; at < block_bytes_; at += pattern.size()) {
      std::memcpy(block + at, pattern.data(), std::min(pattern.size(), block_bytes_ - at));
    }
    block += block_bytes_;
  }
  gpu::copy_and_wait(input_.given, input_.on_host, phases_[phase_].inputs.size() * block_bytes_);
}

bool Workload::is_right() const {
  gpu::copy_and_wait(output_.on_host, output_.given, phases_[phase_].outputs.size() * block_bytes_);
  const std::byte* block = output_.on_host;
  for (const Pattern& pattern : phases_[phase_].outputs) {
    for (std::size_t at = 0; at < block_bytes_; at += pattern.size()) {
      const std::size_t length = std::min(pattern.size(), block_bytes_ - at);
      if (std::memcmp(block + at, pattern.data(), length) != 0) return false;
    }
    block += block_bytes_;
  }
  return true;
}

void Workload::call(ringrun_comm* comm) const {
  const auto type = ringrun_type(type_);
  const auto op = ringrun_op(op_);
  const std::byte* input = input_.given;
  std::byte* output = output_.given;
  const auto start = [&]() -> ringrun_status {
    using enum Collective;
    switch (collective_) {
      case all_reduce: return ringrun_all_reduce(comm, input, output, count_, type, op, nullptr);
      case reduce_scatter:
        return ringrun_reduce_scatter(comm, input, output, count_, type, op, nullptr);
      case all_gather: return ringrun_all_gather(comm, input, output, block_bytes_, nullptr);
      case broadcast: return ringrun_broadcast(comm, output, block_bytes_, root_, nullptr);
      case reduce: return ringrun_reduce(comm, input, output, count_, type, op, root_, nullptr);
      case gather: return ringrun_gather(comm, input, output, block_bytes_, root_, nullptr);
      case scatter: return ringrun_scatter(comm, input, output, block_bytes_, root_, nullptr);
      case all_to_all: return ringrun_all_to_all(comm, input, output, block_bytes_, nullptr);
      case scan: return ringrun_scan(comm, input, output, count_, type, op, nullptr);
      case exclusive_scan:
        return ringrun_exclusive_scan(comm, input, output, count_, type, op, nullptr);
      case barrier: break;
    }
    return ringrun_barrier(comm, nullptr);
  };
  impl::check(start());
}

}  // namespace ringrun::detail
