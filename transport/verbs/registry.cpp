#include "transport/verbs/registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"

namespace ringrun::detail {

std::size_t Registry::checked_pinned_bytes(const void* data, std::size_t bytes,
                                           std::size_t rails) const {
  const std::size_t pinned_bytes =
      rails * round_up(reinterpret_cast<std::uintptr_t>(data) % page_bytes() + bytes, page_bytes());
  if (has_room_for(pinned_bytes)) return pinned_bytes;
  throw Error(Fault::out_of_memory,
              fmt::format("cannot register {}: only {} is left of the locked-memory limit of {}",
                          format_bytes(bytes), format_bytes(*allowance_bytes_ - pinned_bytes_),
                          format_bytes(api().locked_limit_bytes().value_or(0))),
              kLockedMemoryRemedy);
}

void Registry::add(const void* data, std::size_t bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(data);
  const std::size_t given_bytes = bytes;
  Entry entry;
  if (const gpu::Allocation allocation = gpu::locate(data)) {
    entry.gpu_lease = gpu_regions_.lease(allocation, true);
    bytes = 0;  // nothing is pinned on the host
  } else if (api().hides_pinned_pages_from_children()) {
    // Only whole pages are pinned, so that a child keeps whatever else lies on the others.
    const std::size_t skipped_bytes = std::min(round_up(start, page_bytes()) - start, bytes);
    data = static_cast<const std::byte*>(data) + skipped_bytes;
    bytes = (bytes - skipped_bytes) / page_bytes() * page_bytes();
  }
  // What would fit on one rail is not refused. It moves by copy if it does not fit on all.
  if (bytes > 0 && has_room_for(rails_.size() * checked_pinned_bytes(data, bytes, 1))) {
    entry.pinned_bytes = checked_pinned_bytes(data, bytes, rails_.size());
    try {
      entry.region = Regions(rails_, data, bytes, Access::remote_write);
    } catch (const Error& error) {
      if (error.fault() != Fault::invalid_argument) throw;
      // Read-only memory, such as a mapped file, can still be sent from.
      entry.region = Regions(rails_, data, bytes, Access::source);
      entry.writable = false;
    }
  }
  pinned_bytes_ += entry.pinned_bytes;
  longest_bytes_ = std::max(longest_bytes_, given_bytes);
  entries_.emplace(start, std::move(entry));
}

bool Registry::remove(const void* data) noexcept {
  auto [first, last] = entries_.equal_range(reinterpret_cast<std::uintptr_t>(data));
  if (first == last) return false;
  --last;
  pinned_bytes_ -= last->second.pinned_bytes;
  const bool was_on_gpu = last->second.gpu_lease != nullptr;
  entries_.erase(last);
  if (was_on_gpu) gpu_regions_.sweep();
  if (entries_.empty()) longest_bytes_ = 0;
  return true;
}

RemoteKeys Registry::expose(void* data, std::size_t bytes) {
  const std::size_t pinned_bytes = checked_pinned_bytes(data, bytes, rails_.size());
  Regions region(rails_, data, bytes, Access::window);
  const RemoteKeys keys = region.remote_keys();
  exposed_.emplace(keys, Entry{std::move(region), pinned_bytes});
  pinned_bytes_ += pinned_bytes;
  return keys;
}

void Registry::withdraw(const RemoteKeys& keys) noexcept {
  if (const auto entry = exposed_.extract(keys)) pinned_bytes_ -= entry.mapped().pinned_bytes;
}

const Regions* Registry::find(const std::byte* data, std::size_t bytes,
                              bool to_write) const noexcept {
  const auto start = reinterpret_cast<std::uintptr_t>(data);
  for (auto place = entries_.upper_bound(start); place != entries_.begin();) {
    const auto& [first_byte, entry] = *--place;
    const std::size_t reach_bytes = start - first_byte + bytes;
    if (reach_bytes > longest_bytes_) break;
    const Regions& region = entry.region;
    if (region && start >= region.address() && start - region.address() + bytes <= region.size() &&
        (entry.writable || !to_write)) {
      return &region;
    }
  }
  return gpu_regions_.find(data, bytes);
}

}  // namespace ringrun::detail
