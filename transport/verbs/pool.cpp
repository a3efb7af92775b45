#include "transport/verbs/pool.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "transport/verbs/work_id.hpp"

namespace ringrun::detail {

Slab::Slab(const Rails& rails, std::size_t blocks, std::size_t block_bytes, Access access)
    : block_bytes_(block_bytes) {
  if (blocks == 0) return;
  memory_ = Mapping::anonymous(round_up(blocks * block_bytes, page_bytes()));
  regions_ = Regions(rails, memory_.data(), memory_.size(), access);
}

SendSlots::SendSlots(const Rails& rails, const PoolPlan& plan)
    : Slab(rails, plan.send_slots, plan.geometry.slot_bytes(), Access::local),
      free_(plan.send_slots),
      free_count_(plan.send_slots),
      kept_count_(std::min(plan.send_slots / 2, plan.links - 1)) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

// An eighth stays posted. That is under the 3 in W + 3 which a peer's frames never hold, so a queue
// with room for every peer's window never makes a link copy a frame aside.
ReceiveQueue::ReceiveQueue(Device& device, const PoolPlan& plan, std::uint32_t link)
    : device_(device),
      buffer_bytes_(plan.geometry.buffer_bytes()),
      memory_(Mapping::anonymous(round_up(plan.receives * buffer_bytes_, page_bytes()))),
      region_(device, memory_.data(), memory_.size(), Access::local),
      buffers_(plan.receives),
      message_bytes_(sizeof(FrameHeader) + plan.geometry.eager_bytes),
      link_(link),
      holds_left_(buffers_ - std::max(buffers_ / 8, 1U)) {}

ReceiveQueue::ReceiveQueue(Device& device, const PoolPlan& plan)
    : ReceiveQueue(device, plan, WorkId::kAnyLink) {
  ibv_srq_init_attr attributes{.attr = {.max_wr = buffers_, .max_sge = 1}};
  shared_ = {device.api().create_srq(device.domain(), attributes), {&device.api()}};
  if (!shared_) device.throw_refusal("make a shared receive queue", errno);
  post_all();
}

void ReceiveQueue::start(QueuePair& pair) {
  pair_ = &pair;
  post_all();
}

void ReceiveQueue::post_all() {
  for (std::uint32_t buffer = 0; buffer < buffers_; ++buffer) post(buffer);
}

void ReceiveQueue::post(std::uint32_t buffer) {
  const std::uint64_t id = WorkId{link_, true, buffer}.pack();
  ibv_sge room = region_.span(buffer * buffer_bytes_ + kSlotHeaderOffset, message_bytes_);
  if (pair_ != nullptr) {
    try {
      pair_->post_receive(id, room);
    } catch (const Error&) {
      if (!device_.is_lost()) throw;
    }
    return;
  }
  if (!shared_) return;
  ibv_recv_wr work{.wr_id = id, .sg_list = &room, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  const int error = ibv_post_srq_recv(shared_.get(), &work, &refused);
  if (error != 0 && !device_.is_lost()) {
    throw_system_error("post a receive on " + device_.port().device, "see this host's kernel log",
                       std::abs(error));
  }
}

StagingAreas::StagingAreas(const Rails& rails, const PoolPlan& plan)
    : Slab(rails, plan.areas, plan.geometry.area_bytes(), Access::remote_write),
      areas_(plan.areas) {
  free_.reserve(plan.areas);
}

std::optional<std::uint32_t> StagingAreas::lend(VerbsLink& link) noexcept {
  if (free_.empty()) return {};
  const std::uint32_t area = free_.back();
  free_.pop_back();
  areas_[area] = {&link, tick()};
  return area;
}

VerbsLink* StagingAreas::choose_idle_since(std::uint64_t time) noexcept {
  Area* idlest = nullptr;
  for (Area& area : areas_) {
    if (area.holder == nullptr || area.latest_use >= time) continue;
    idlest = &area;
    time = area.latest_use;
  }
  return idlest == nullptr ? nullptr : std::exchange(idlest->holder, nullptr);
}

void StagingAreas::take_back(std::uint32_t area) noexcept {
  areas_[area].holder = nullptr;
  free_.push_back(area);
}

Pool::Pool(const Rails& rails, const PoolPlan& planned)
    : plan(planned), send_slots(rails, plan), areas(rails, plan) {
  if (!plan.shares_receives) return;
  for (const Rail& rail : rails) shared_receives.emplace_back(*rail.device, plan);
}

}  // namespace ringrun::detail
