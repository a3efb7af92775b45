// Unexpected messages: those that arrived before their receive or their collective.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "transport/link.hpp"
#include "transport/messaging/queue.hpp"
#include "transport/messaging/tag_queue.hpp"

namespace ringrun::detail {

class TaggedEndpoint;

struct alignas(16) UnexpectedMessage {
  UnexpectedMessage* next = nullptr;
  FrameHeader header{};
  std::size_t bytes = 0;                      // that have arrived
  std::size_t bytes_taken = 0;                // by a stream's reader
  TaggedEndpoint* origin = nullptr;           // of a tagged message
  ListPlace<UnexpectedMessage> among_source;  // likewise; its order is its number on the link
  ListPlace<UnexpectedMessage> among_all;
  unsigned size_class = 0;

  std::byte* data() noexcept { return reinterpret_cast<std::byte*>(this + 1); }
};

// Keeps a few used buffers of each power of two, so that steady traffic allocates nothing.
class UnexpectedPool {
 public:
  UnexpectedPool() = default;
  UnexpectedPool(const UnexpectedPool&) = delete;
  UnexpectedPool& operator=(const UnexpectedPool&) = delete;
  ~UnexpectedPool();

  UnexpectedMessage& take(const FrameHeader& header, std::size_t capacity_bytes);
  void give_back(UnexpectedMessage& unexpected) noexcept;
  void give_back(Queue<UnexpectedMessage>& messages) noexcept;

  // What all peers together may borrow beyond their budgets for tagged messages.
  bool lend(std::size_t bytes) noexcept {
    if (bytes > lendable_bytes_) return false;
    lendable_bytes_ -= bytes;
    return true;
  }
  void repay(std::size_t bytes) noexcept { lendable_bytes_ += bytes; }

 private:
  std::size_t lendable_bytes_ = std::size_t{256} << 20;
  std::array<UnexpectedMessage*, 64>
      spare_{};  // stacks, since the last one used is still in the cache
  std::size_t spare_bytes_ = 0;
};

}  // namespace ringrun::detail
