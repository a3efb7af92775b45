#include "launcher/modes/bench/workload.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/pipeline.hpp"
#include "launcher/modes/bench/reference.hpp"

namespace ringrun::detail {

Workload::Workload(const ringrun::Runtime& runtime, const BenchSettings& settings,
                   gpu::Context* gpu, const BenchCall& call, std::uint64_t requested_bytes)
    : what_(call),
      type_(settings.data_type()),
      rank_(runtime.world().rank()),
      ranks_(runtime.world().size()),
      root_(settings.root),
      input_blocks_(
          call.exchange == Exchange::send_receive ? 1 : input_blocks(call.collective, ranks_)),
      output_blocks_(
          call.exchange == Exchange::send_receive ? 1 : output_blocks(call.collective, ranks_)),
      count_(std::max<std::size_t>(
          requested_bytes / bytes_of(type_) / std::max(input_blocks_, output_blocks_),
          requested_bytes > 0 ? 1 : 0)),
      block_bytes_(count_ * bytes_of(type_)),
      phases_{make_phase(0), make_phase(1)} {
  for (const Block& block : phases_[0].inputs) sent_bytes_.push_back(block.bytes);
  for (const Block& block : phases_[0].outputs) received_bytes_.push_back(block.bytes);
  input_ = output_ = allocate(runtime, settings.memory, gpu);
  const bool is_in_place = settings.in_place && call.exchange == Exchange::none;
  if (!is_in_place && call.collective != Collective::broadcast) {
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

// In an all-to-all-v, blocks grow evenly with the distance round the ring, and a rank's own has
// the mean size. So every rank sends and receives as much as in an all-to-all.
std::size_t Workload::count_between(int sender, int receiver) const {
  if (what_.exchange != Exchange::all_to_all_v || sender == receiver) return count_;
  const auto up_to = [this](std::size_t steps) { return count_ * steps * (steps + 1) / ranks_; };
  const int distance = (receiver - sender + ranks_) % ranks_;
  return up_to(distance) - up_to(distance - 1);
}

Workload::Phase Workload::make_phase(int phase) const {
  using enum Collective;
  const Collective collective = what_.collective;
  const Reference reference{type_, what_.op, ranks_, phase};
  const auto block_of = [&](int first_rank, int end_rank, int block) {
    const std::size_t count = count_between(first_rank, block);
    return Block{reference.pattern(first_rank, end_rank, block, count), count * bytes_of(type_)};
  };
  const bool only_root_sends = collective == broadcast || collective == scatter;
  const bool only_root_receives = collective == reduce || collective == gather;
  Phase result;
  for (int block = 0; block < input_blocks_ && (rank_ == root_ || !only_root_sends); ++block) {
    result.inputs.push_back(block_of(rank_, rank_ + 1, block));
  }
  if ((only_root_receives && rank_ != root_) || (collective == exclusive_scan && rank_ == 0)) {
    return result;
  }
  const int sent_block = input_blocks_ > 1 ? rank_ : 0;
  const int reduced_ranks = collective == scan             ? rank_ + 1
                            : collective == exclusive_scan ? rank_
                                                           : ranks_;
  for (int block = 0; block < output_blocks_; ++block) {
    int sender = only_root_sends ? root_ : block;
    if (what_.exchange == Exchange::send_receive) sender = (rank_ + ranks_ - 1) % ranks_;
    result.outputs.push_back(block_of(sender, what_.op ? reduced_ranks : sender + 1, sent_block));
  }
  return result;
}

void Workload::refill() {
  phase_ = 1 - phase_;
  std::byte* start = input_.on_host;
  for (const auto& [pattern, block_bytes] : phases_[phase_].inputs) {
    for (std::size_t at = 0; at < block_bytes; at += pattern.size()) {
      std::memcpy(start + at, pattern.data(), std::min(pattern.size(), block_bytes - at));
    }
    start += block_bytes;
  }
  gpu::copy_and_wait(input_.given, input_.on_host, phases_[phase_].inputs.size() * block_bytes_);
}

bool Workload::is_right() const {
  gpu::copy_and_wait(output_.on_host, output_.given, phases_[phase_].outputs.size() * block_bytes_);
  const std::byte* start = output_.on_host;
  for (const auto& [pattern, block_bytes] : phases_[phase_].outputs) {
    for (std::size_t at = 0; at < block_bytes; at += pattern.size()) {
      const std::size_t length = std::min(pattern.size(), block_bytes - at);
      if (std::memcmp(start + at, pattern.data(), length) != 0) return false;
    }
    start += block_bytes;
  }
  return true;
}

void Workload::send_and_receive(ringrun_comm* comm) const {
  ringrun_request* receive = nullptr;
  impl::check(ringrun_recv(comm, output_.given, block_bytes_, (rank_ + ranks_ - 1) % ranks_, 0,
                           nullptr, &receive));
  impl::check(ringrun_send(comm, input_.given, block_bytes_, (rank_ + 1) % ranks_, 0, nullptr));
  impl::check(ringrun_wait(receive, nullptr));
}

void Workload::call(ringrun_comm* comm) const {
  if (what_.exchange == Exchange::send_receive) return send_and_receive(comm);
  const auto type = ringrun_type(type_);
  const auto op = ringrun_op(what_.op.value_or(ReduceOp::sum));
  const std::byte* input = input_.given;
  std::byte* output = output_.given;
  const auto start = [&]() -> ringrun_status {
    using enum Collective;
    if (what_.exchange == Exchange::all_to_all_v) {
      return ringrun_all_to_all_v(comm, input, sent_bytes_.data(), nullptr, output,
                                  received_bytes_.data(), nullptr, nullptr);
    }
    switch (what_.collective) {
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
