#include "collectives/engine/communicator.hpp"

#include <fmt/format.h>

#include <cstring>

namespace ringrun::detail {
namespace {

// A root can run ahead of the other ranks. A periodic barrier keeps the ranks closer together than
// a call log is long, so that a mismatch can always be traced to its call.
constexpr int kMostUnsynchronizedCalls = 32;
static_assert(kMostUnsynchronizedCalls + Board::kFlagBanks + 1 < kHistoryCalls);

[[gnu::noinline]] CallFacts with_element_name(CallFacts facts, const char* name) {
  facts.element_name = name;
  facts.signature = mix_text(facts.signature, name);
  return facts;
}

}  // namespace

Communicator::Communicator(Group group, const EngineSettings& settings, Journal& journal)
    : group_(std::move(group)),
      journal_(journal),
      log_(journal.open(group_.context, group_.world_ranks)),
      planner_(group_, settings) {}

Communicator::~Communicator() { journal_.close(log_); }

// Inlines the whole path of a short call, except for the functions that are marked noinline.
[[gnu::flatten]] void Communicator::submit(Operation& operation, bool may_spin) {
  constexpr int kSpins = 64;
  const bool was_idle = is_idle();
  operations_.push(operation);
  if (!was_idle) return;
  begin(operation.call);
  executor_.allow_spins(may_spin ? kSpins : 0);
  if (advance()) group_.messenger->start(*this);
  executor_.allow_spins(0);
}

bool Communicator::advance() {
  while (executor_.advance()) {
    const Call& call = operations_.front()->call;
    if (phase_ == Phase::synchronizing) {
      run(call, choice_->plan);
    } else if (phase_ == Phase::locating_buffers) {
      const bool is_mapped = map_peers_buffers();
      if (!is_mapped) planner_.note_unmapped_buffers(call);
      run(call, is_mapped ? *choice_->mapped_plan : choice_->plan);
    } else if (phase_ == Phase::running || !averager_.resume()) {
      finish(call);
      operations_.pop().done = true;
      for (; !is_idle() && operations_.front()->task != nullptr; operations_.pop().done = true)
        operations_.front()->task->run();
      group_.messenger->note_movement();
      if (is_idle()) return false;
      begin(operations_.front()->call);
    }
  }
  return true;
}

void Communicator::begin(const Call& call) {
  choice_ = &planner_.choose(call);
  // Frames carry the digest of all calls so far, so the first exchange shows any earlier mismatch.
  digest_ = call.element_name == nullptr
                ? log_.begin(choice_->plan.facts)
                : log_.begin(with_element_name(choice_->plan.facts, call.element_name));
  if (!choice_->plan.synchronizes && ++unsynchronized_calls_ == kMostUnsynchronizedCalls) {
    unsynchronized_calls_ = 0;
    phase_ = Phase::synchronizing;
    executor_.start(planner_.barrier(), nullptr, nullptr, nullptr, digest_);
  } else if (choice_->mapped_plan) {
    locate_buffers(call);
  } else {
    run(call, choice_->plan);
  }
}

[[gnu::noinline]] void Communicator::locate_buffers(const Call& call) {
  const std::size_t block_bytes = call.count * call.element_bytes();
  heap_addresses_.resize(size());
  auto& own = heap_addresses_[rank()];
  exposed_output_ = {call.output, block_bytes * output_blocks(call.collective, size())};
  own = {group_.heap->locate(call.input, block_bytes * input_blocks(call.collective, size())),
         group_.heap->locate(exposed_output_.data(), exposed_output_.size())};
  phase_ = Phase::locating_buffers;
  executor_.start(planner_.exchange_of_heap_addresses(), reinterpret_cast<const std::byte*>(&own),
                  reinterpret_cast<std::byte*>(heap_addresses_.data()), nullptr, digest_);
}

[[gnu::noinline]] bool Communicator::map_peers_buffers() {
  for (const auto& [input, output] : heap_addresses_) {
    if (input.extent.bytes == 0 || output.extent.bytes == 0) return false;
  }
  const auto reach = [this](const HeapAddress& address) {
    return views_.emplace_back(group_.heap->view(address.extent))->data() + address.offset_bytes;
  };
  for (int peer = 0; peer < size(); ++peer) {
    if (peer != rank())
      executor_.set_peer_buffers(peer, reach(heap_addresses_[peer][0]),
                                 reach(heap_addresses_[peer][1]));
  }
  return true;
}

void Communicator::run(const Call& call, const Plan& plan) {
  phase_ = Phase::running;
  latest_algorithm_ = plan.algorithm;
  if (plan.needs_averager) {
    phase_ = Phase::averaging;
    return averager_.start(call, *choice_, digest_);
  }
  if (choice_->imported == nullptr)
    return executor_.start(plan, call.input, call.output, call.reducer, digest_);
  const Call staged = staging_.copy_in(call, *choice_, rank(), size());
  executor_.start(plan, staged.input, staged.output, call.reducer, digest_);
}

void Communicator::finish(const Call& call) {
  if (choice_->imported != nullptr && phase_ == Phase::running)
    staging_.copy_out(call, rank(), size());
  if (call.final_output != nullptr)
    std::memmove(call.final_output, call.output, call.count * call.element_bytes());
  views_.clear();
  log_.end();
}

void Communicator::withdraw_buffers() noexcept {
  if (views_.empty()) return;
  group_.heap->unshare(exposed_output_);
  views_.clear();
}

FreedCommunicator Communicator::as_freed() const noexcept {
  const auto& world_ranks = group_.world_ranks;
  return {.context = group_.context,
          .digest = digest_,
          .previous_world_rank = world_ranks[(rank() + size() - 1) % size()],
          .next_world_rank = world_ranks[(rank() + 1) % size()]};
}

Wait Communicator::describe_wait() const {
  return {.call = fmt::format("{} #{}", name_of(choice_->plan.facts.collective), log_.begun()),
          .context = group_.context,
          .collective = true,
          .peers = executor_.awaited_ranks()};
}

}  // namespace ringrun::detail
