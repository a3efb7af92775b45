#include "transport/messaging/parcel.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

namespace ringrun::detail {
namespace {

constexpr std::size_t kSmallestParcelBytes = 64;
constexpr std::size_t kMostSpareBytes = 4 << 20;

constexpr std::size_t allocation_bytes(unsigned size_class) {
  return sizeof(Parcel) + (std::size_t{1} << size_class);
}

}  // namespace

ParcelPool::~ParcelPool() {
  for (Parcel* parcel : spare_) {
    while (parcel != nullptr) ::operator delete(std::exchange(parcel, parcel->next));
  }
}

Parcel& ParcelPool::take(const FrameHeader& header, std::size_t capacity_bytes) {
  const unsigned size_class = std::bit_width(std::max(capacity_bytes, kSmallestParcelBytes) - 1);
  void* memory = spare_[size_class];
  if (memory != nullptr) {
    spare_[size_class] = spare_[size_class]->next;
    spare_bytes_ -= allocation_bytes(size_class);
  } else {
    memory = ::operator new(allocation_bytes(size_class));
  }
  return *new (memory) Parcel{.header = header, .size_class = size_class};
}

void ParcelPool::give_back(Parcel& parcel) noexcept {
  const std::size_t bytes = allocation_bytes(parcel.size_class);
  if (spare_bytes_ + bytes > kMostSpareBytes) {
    ::operator delete(&parcel);
    return;
  }
  spare_bytes_ += bytes;
  parcel.next = std::exchange(spare_[parcel.size_class], &parcel);
}

void ParcelPool::give_back(Queue<Parcel>& parcels) noexcept {
  while (!parcels.empty()) give_back(parcels.pop());
}

}  // namespace ringrun::detail
