#include "collectives/engine/communicator.hpp"

#include <algorithm>
#include <cstring>

#include "collectives/call_name.hpp"
#include "collectives/engine/device/device_call.hpp"

namespace ringrun::detail {
namespace {

bool are_in_heap(const std::array<HeapAddress, 2>& buffers) {
  return buffers[0].extent.bytes != 0 && buffers[1].extent.bytes != 0;
}

}  // namespace

Communicator::Communicator(Group group, const EngineSettings& settings, Journal& journal)
    : group_(std::move(group)),
      settings_(settings),
      agreement_(group_, settings, journal),
      planner_(group_, settings, journal),
      ipc_step_(group_.heap != nullptr ? &group_.board->ipc_state(group_.rank).step
                                       : &unread_ipc_step_) {}

// Inlines the whole path of a short call, except for the functions that are marked noinline.
[[gnu::flatten]] void Communicator::submit(Operation& operation, bool may_spin) {
  constexpr int kSpins = 64;
  const char*& function = operation.call.spelling.function;
  if (function == nullptr) function = CallName::current();
  if (!is_idle()) return queue_behind(operation);
  const Call& call = operation.call;
  const int spins = may_spin ? kSpins : 0;
  if (call.uneven != nullptr || call.final_output != nullptr || call.device != nullptr)
    return enqueue(operation, spins);
  choice_ = &planner_.choose(call);
  const Plan& plan = choice_->plan;
  const std::optional<ShortPlan>& short_plan = choice_->short_plan;
  if (!short_plan || !short_plan->open(*group_.board, plan)) return enqueue(operation, spins);

  announce(call);
  short_plan->post(*group_.board, call, agreement_.signature());
  phase_ = Phase::running_short;
  latest_algorithm_ = plan.algorithm;
  if (!short_plan->finish(*group_.board, plan, call, agreement_.signature(), spins))
    return take_over(operation);
  agreement_.end();
  operation.done = true;
}

[[gnu::noinline, gnu::flatten]] void Communicator::enqueue(Operation& operation, int spins) {
  operations_.push(operation);
  begin(operation.call);
  executor_.allow_spins(spins);
  if (advance()) group_.messenger->start(*this);
  executor_.allow_spins(0);
}

// From a short plan that has posted.
[[gnu::noinline]] void Communicator::take_over(Operation& operation) {
  operations_.push(operation);
  run(operation.call, choice_->plan);
  executor_.skip(choice_->short_plan->posting_actions());
  if (advance()) group_.messenger->start(*this);
}

void Communicator::note_outside_call(Collective collective) {
  while (!notes_.empty() && notes_.front().operation.done) notes_.pop_front();
  if (is_idle()) return agreement_.note(collective, CallName::current());
  const Call call{.collective = collective, .spelling{CallName::current()}};
  queue_behind(notes_.emplace_back(agreement_, call).operation);
}

bool Communicator::advance() {
  while (device_ == nullptr ? executor_.advance() : advance_on_device()) {
    const Call& call = operations_.front()->call;
    if (phase_ == Phase::locating_buffers) {
      if (!group_.board->begin_reaching()) return false;  // interrupt() will end the call
      const bool is_mapped = map_peers_buffers();
      if (!is_mapped) group_.board->end_reaching();
      if (!is_mapped) planner_.note_unmapped_buffers(call);
      run(call, is_mapped ? *choice_->mapped_plan : choice_->plan);
    } else if (phase_ == Phase::comparing_counts) {
      resume_sparse_call(call);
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
  if (call.device != nullptr) [[unlikely]] {
    device_ = call.device;
    phase_ = Phase::awaiting_stream;
    return;
  }
  choice_ = &planner_.choose(call);
  announce(call);
  start_plan(call);
}

void Communicator::announce(const Call& call) {
  agreement_.begin(call, choice_->plan);
  // Ranks with device memory wait to hear this. No other reads the line, so the store is cheap.
  ipc_step_->store(ipc_step_word(calls_begun(), IpcStep::declined), std::memory_order_release);
}

void Communicator::start_plan(const Call& call) {
  if (choice_->mapped_plan) {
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
  executor_.start(are_in_heap(own) ? planner_.exchange_of_heap_addresses()
                                   : planner_.refusal_of_heap_addresses(call),
                  reinterpret_cast<const std::byte*>(&own),
                  reinterpret_cast<std::byte*>(heap_addresses_.data()), nullptr);
}

[[gnu::noinline]] bool Communicator::map_peers_buffers() {
  if (!are_in_heap(heap_addresses_[rank()]) || !std::ranges::all_of(heap_addresses_, are_in_heap))
    return false;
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
  if (plan.needs_averager || plan.is_sparse) return start_in_stages(call, plan);
  start_executor(call, plan);
}

void Communicator::start_executor(const Call& call, const Plan& plan) {
  executor_.set_packer(call.packer);
  if (choice_->imported == nullptr && device_ == nullptr)
    return executor_.start(plan, call.input, call.output, call.reducer);
  const Call staged =
      choice_->imported == nullptr ? call : staging_.copy_in(call, *choice_, rank(), size());
  if (device_ != nullptr) return device_->start_plan(plan, staged, group_, executor_);
  executor_.start(plan, staged.input, staged.output, call.reducer);
}

[[gnu::noinline]] void Communicator::start_in_stages(const Call& call, const Plan& plan) {
  phase_ = plan.is_sparse ? Phase::comparing_counts : Phase::averaging;
  if (!plan.is_sparse) return averager_.start(call, *choice_);
  if (!sparse_) sparse_ = std::make_unique<SparseCall>(group_, planner_, executor_, agreement_);
  sparse_->start(call, plan);
}

[[gnu::noinline]] void Communicator::resume_sparse_call(const Call& call) {
  if (sparse_->resume()) return;
  phase_ = Phase::running;
  start_executor(call, choice_->plan);
}

void Communicator::finish(const Call& call) {
  if (choice_->imported != nullptr && phase_ == Phase::running)
    staging_.copy_out(call, rank(), size());
  if (device_ != nullptr) {
    finish_on_device(call);
  } else if (call.final_output != nullptr) {
    std::memmove(call.final_output, call.output, call.count * call.element_bytes());
  }
  if (!views_.empty()) group_.board->end_reaching();
  views_.clear();
  agreement_.end();
}

void Communicator::withdraw_buffers() noexcept {
  if (device_ != nullptr) withdraw_from_device();
  if (views_.empty()) return;
  group_.heap->unshare(exposed_output_);
  views_.clear();
}

void Communicator::abandon() {
  if (interruption()) return;
  may_have_loose_frames_ = true;
  withdraw_buffers();
  if (group_.board) group_.board->end_reaching();
  group_.messenger->abandon(*this, group_.context);
  while (!is_idle()) operations_.pop().done = true;
  operations_.push(barricade_);
}

FreedCommunicator Communicator::as_freed() const noexcept {
  const auto& world_ranks = group_.world_ranks;
  return {.context = group_.context,
          .sequence = agreement_.call_id().sequence,
          .digest = agreement_.digest(),
          .previous_world_rank = world_ranks[(rank() + size() - 1) % size()],
          .next_world_rank = world_ranks[(rank() + 1) % size()]};
}

Wait Communicator::describe_wait() const {
  if (interruption()) return describe_wait_for(ranks_using_buffers());
  return device_ != nullptr ? describe_wait_on_device()
                            : describe_wait_for(executor_.awaited_ranks());
}

Wait Communicator::describe_wait_for(std::vector<int> peers) const {
  return {.call = agreement_.call_name(),
          .context = group_.context,
          .collective = true,
          .peers = std::move(peers),
          .sequence = agreement_.call_id().sequence};
}

}  // namespace ringrun::detail
