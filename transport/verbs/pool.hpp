// The pinned memory that all links of a rank share. Each part has a rule by which a peer that
// stalls or dies cannot keep the others waiting. Once it is made, only the owner's thread changes
// it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "base/mapping.hpp"
#include "transport/verbs/device.hpp"
#include "transport/verbs/geometry.hpp"
#include "transport/verbs/queue_pair.hpp"
#include "transport/verbs/rails.hpp"

namespace ringrun::detail {

class VerbsLink;

// Blocks of one size, which are pinned for every rail.
class Slab {
 public:
  Slab(const Rails& rails, std::size_t blocks, std::size_t block_bytes, Access access);

  std::byte* block(std::uint32_t index) const noexcept {
    return memory_.data() + index * block_bytes_;
  }
  ibv_sge span(std::uint32_t index, std::size_t offset_bytes, std::size_t bytes) const noexcept {
    return regions_.span(index * block_bytes_ + offset_bytes, bytes);
  }
  const Regions& regions() const noexcept { return regions_; }
  ExposedMemory exposed() const noexcept { return {regions_.address(), regions_.remote_keys()}; }

 private:
  std::size_t block_bytes_;
  Mapping memory_;
  Regions regions_;
};

// A slot is in use until the peer's device has taken its message, which can be hours if the peer
// has no receive left. So the last slots go only to links that hold none.
class SendSlots : public Slab {
 public:
  SendSlots(const Rails& rails, const PoolPlan& plan);

  std::optional<std::uint32_t> take(bool holds_some) noexcept {
    if (free_count_ <= (holds_some ? kept_count_ : 0)) return {};
    return free_[--free_count_];
  }
  void give_back(std::uint32_t slot) noexcept { free_[free_count_++] = slot; }

 private:
  std::vector<std::uint32_t> free_;  // a stack, so that the slots in use stay in the cache
  std::uint32_t free_count_;
  std::uint32_t kept_count_;
};

// Receive buffers, which are posted except while they hold a frame that is unread. Such frames may
// not have them all, or the one that the rank waits for could never arrive.
class ReceiveQueue {
 public:
  ReceiveQueue(Device& device, const PoolPlan& plan);
  // For a device with no shared queue. It serves one leg, whose queue pair is given to start().
  ReceiveQueue(Device& device, const PoolPlan& plan, std::uint32_t link);

  ibv_srq* shared() const noexcept { return shared_.get(); }
  void start(QueuePair& pair);
  void stop() noexcept { pair_ = nullptr; }  // its frames can still be read

  std::byte* block(std::uint32_t buffer) const noexcept {
    return memory_.data() + buffer * buffer_bytes_;
  }
  void post(std::uint32_t buffer);
  // Whether a buffer that has just been filled may stay out until release().
  bool try_hold() noexcept {
    if (holds_left_ == 0) return false;
    --holds_left_;
    return true;
  }
  void release(std::uint32_t buffer) {
    ++holds_left_;
    post(buffer);
  }

 private:
  void post_all();

  Device& device_;
  std::size_t buffer_bytes_;
  Mapping memory_;
  MemoryRegion region_;
  std::uint32_t buffers_;
  std::uint32_t message_bytes_;
  std::uint32_t link_;
  std::uint32_t holds_left_;
  QueuePair* pair_ = nullptr;
  VerbsOwner<ibv_srq> shared_;
};

// An area is a window of staging slots, which one peer at a time may write. The first links are
// born with one each. Later ones borrow those that fall idle, and never wait for that.
class StagingAreas : public Slab {
 public:
  StagingAreas(const Rails& rails, const PoolPlan& plan);

  void note_holder(std::uint32_t area, VerbsLink& link) noexcept { areas_[area].holder = &link; }
  // Time here counts the long frames that have arrived.
  std::uint64_t tick() noexcept { return ++now_; }
  void note_use(std::uint32_t area) noexcept { areas_[area].latest_use = tick(); }

  std::optional<std::uint32_t> lend(VerbsLink& link) noexcept;
  // The link to recall an area from, or null. One that fails to answer is not chosen again.
  VerbsLink* choose_idle_since(std::uint64_t time) noexcept;
  void take_back(std::uint32_t area) noexcept;

 private:
  struct Area {
    VerbsLink* holder = nullptr;  // null too once it is recalled
    std::uint64_t latest_use = 0;
  };

  std::vector<Area> areas_;
  std::vector<std::uint32_t> free_;
  std::uint64_t now_ = 0;
};

struct Pool {
  Pool(const Rails& rails, const PoolPlan& planned);

  const PoolPlan plan;
  SendSlots send_slots;
  StagingAreas areas;
  std::deque<ReceiveQueue> shared_receives;  // one for each rail, or none
};

}  // namespace ringrun::detail
