// Bytes that have arrived before anybody asked for them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "transport/link.hpp"
#include "transport/messaging/queue.hpp"

namespace ringrun::detail {

class TaggedEndpoint;

struct alignas(16) Parcel {
  Parcel* next = nullptr;
  FrameHeader header{};
  std::size_t bytes = 0;             // that have arrived
  std::size_t bytes_taken = 0;       // by a stream's reader
  TaggedEndpoint* origin = nullptr;  // of a tagged message
  std::uint64_t arrival = 0;         // likewise: its place in line
  unsigned size_class = 0;

  std::byte* data() noexcept { return reinterpret_cast<std::byte*>(this + 1); }
};

// Keeps a few used parcels of each power of two, so that steady traffic allocates nothing.
class ParcelPool {
 public:
  ParcelPool() = default;
  ParcelPool(const ParcelPool&) = delete;
  ParcelPool& operator=(const ParcelPool&) = delete;
  ~ParcelPool();

  Parcel& take(const FrameHeader& header, std::size_t capacity_bytes);
  void give_back(Parcel& parcel) noexcept;
  void give_back(Queue<Parcel>& parcels) noexcept;

 private:
  std::array<Parcel*, 64> spare_{};  // stacks, since the last one used is still in the cache
  std::size_t spare_bytes_ = 0;
};

}  // namespace ringrun::detail
