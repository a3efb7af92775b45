#include "transport/messaging/unexpected.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

namespace ringrun::detail {
namespace {

constexpr std::size_t kLeastCapacityBytes = 64;
constexpr std::size_t kMostSpareBytes = 4 << 20;

constexpr std::size_t allocation_bytes(unsigned size_class) {
  return sizeof(UnexpectedMessage) + (std::size_t{1} << size_class);
}

}  // namespace

UnexpectedPool::~UnexpectedPool() {
  for (UnexpectedMessage* unexpected : spare_) {
    while (unexpected != nullptr) ::operator delete(std::exchange(unexpected, unexpected->next));
  }
}

UnexpectedMessage& UnexpectedPool::take(const FrameHeader& header, std::size_t capacity_bytes) {
  const unsigned size_class = std::bit_width(std::max(capacity_bytes, kLeastCapacityBytes) - 1);
  void* memory = spare_[size_class];
  if (memory != nullptr) {
    spare_[size_class] = spare_[size_class]->next;
    spare_bytes_ -= allocation_bytes(size_class);
  } else {
    memory = ::operator new(allocation_bytes(size_class));
  }
  return *new (memory) UnexpectedMessage{.header = header, .size_class = size_class};
}

void UnexpectedPool::give_back(UnexpectedMessage& unexpected) noexcept {
  const std::size_t bytes = allocation_bytes(unexpected.size_class);
  if (spare_bytes_ + bytes > kMostSpareBytes) {
    ::operator delete(&unexpected);
    return;
  }
  spare_bytes_ += bytes;
  unexpected.next = std::exchange(spare_[unexpected.size_class], &unexpected);
}

void UnexpectedPool::give_back(Queue<UnexpectedMessage>& messages) noexcept {
  while (!messages.empty()) give_back(messages.pop());
}

}  // namespace ringrun::detail
