// Unexpected messages: those that arrived before their receive or their collective.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "transport/link.hpp"
#include "transport/messaging/queue.hpp"

namespace ringrun::detail {

class TaggedEndpoint;

struct alignas(16) UnexpectedMessage {
  UnexpectedMessage* next = nullptr;
  FrameHeader header{};
  std::size_t bytes = 0;             // that have arrived
  std::size_t bytes_taken = 0;       // by a stream's reader
  TaggedEndpoint* origin = nullptr;  // of a tagged message
  std::uint64_t arrival = 0;         // likewise: its order of arrival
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

 private:
  std::array<UnexpectedMessage*, 64>
      spare_{};  // stacks, since the last one used is still in the cache
  std::size_t spare_bytes_ = 0;
};

}  // namespace ringrun::detail
