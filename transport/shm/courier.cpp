#include "transport/shm/courier.hpp"

#include <algorithm>
#include <cstring>

#include "base/library_thread.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostParcels = 128;
constexpr std::size_t kMostPileBytes = 256 << 10;
// A full inbox is tried again after a pause that doubles, since its owner may compute for hours.
constexpr std::chrono::microseconds kShortestPause{250};
constexpr std::chrono::microseconds kLongestPause{8000};

}  // namespace

Courier::Parcel::Parcel(std::size_t content)
    : cells_(std::make_unique<Cell[]>(1 + round_up(Cell::data_bytes(content), sizeof(Cell)) /
                                              sizeof(Cell))) {
  cell().content = static_cast<std::uint16_t>(content);
}

std::byte* Courier::Parcel::payload() const noexcept {
  return Cell::data_bytes(cell().content) == 0 ? cell().payload
                                               : reinterpret_cast<std::byte*>(&cells_[1]);
}

Courier::Courier(const Segment& segment, int local_rank, std::function<void(int)> wake)
    : segment_(segment),
      local_rank_(local_rank),
      wake_(std::move(wake)),
      thread_(start_library_thread(&Courier::run, this)) {}

Courier::~Courier() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

bool Courier::has_parcels_for(int receiver) {
  const std::lock_guard lock(mutex_);
  return piles_.contains(receiver);
}

bool Courier::has_room_for(int receiver) {
  const std::lock_guard lock(mutex_);
  const auto found = piles_.find(receiver);
  return found == piles_.end() ||
         (found->second.parcels.size() < kMostParcels && found->second.data_bytes < kMostPileBytes);
}

void Courier::take(int receiver, Parcel parcel) {
  const std::lock_guard lock(mutex_);
  if (piles_.empty()) has_work_.notify_one();
  Pile& pile = piles_[receiver];
  pile.data_bytes += Cell::data_bytes(parcel.cell().content);
  pile.parcels.push_back(std::move(parcel));
}

void Courier::drop_parcels_for(int receiver) {
  const std::lock_guard lock(mutex_);
  piles_.erase(receiver);
}

// Returns whether any parcel went.
bool Courier::deliver(int receiver, Pile& pile) {
  Inbox& inbox = segment_.inbox_of(receiver);
  const std::size_t parcels_before = pile.parcels.size();
  for (; !pile.parcels.empty(); pile.parcels.pop_front()) {
    const Parcel& parcel = pile.parcels.front();
    const std::uint16_t content = parcel.cell().content;
    const int unit = inbox.claim(local_rank_, content);
    if (unit == Inbox::kNoUnit) break;
    const std::size_t data_bytes = Cell::data_bytes(content);
    std::memcpy(inbox.payload_of(unit, content), parcel.payload(),
                data_bytes == 0 ? Cell::kInlineBytes : data_bytes);
    inbox.post(unit, local_rank_, content, parcel.cell().header);
    pile.data_bytes -= data_bytes;
  }
  return pile.parcels.size() < parcels_before;
}

void Courier::run() noexcept {
  ::pthread_setname_np(::pthread_self(), "ringrun-courier");
  std::unique_lock lock(mutex_);
  for (std::chrono::microseconds pause = kShortestPause; !is_stopping_;) {
    pause = std::min(2 * pause, kLongestPause);
    for (auto next = piles_.begin(); next != piles_.end();) {
      const auto current = next++;
      auto& [receiver, pile] = *current;
      if (!deliver(receiver, pile)) continue;
      pause = kShortestPause;
      wake_(receiver);
      wake_(local_rank_);
      if (pile.parcels.empty()) piles_.erase(current);
    }
    if (piles_.empty()) {
      has_work_.wait(lock);
    } else {
      has_work_.wait_for(lock, pause);
    }
  }
}

}  // namespace ringrun::detail
