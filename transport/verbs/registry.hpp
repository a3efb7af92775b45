// The memory that the program has registered. This is no cache: an entry lasts from register to
// deregister, so it can never point at pages that were unmapped and replaced.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "transport/verbs/gpu_regions.hpp"
#include "transport/verbs/rails.hpp"

namespace ringrun::detail {

class Registry {
 public:
  // `allowance_bytes` is how much of the locked-memory limit the links can spare.
  Registry(const Rails& rails, std::optional<std::size_t> allowance_bytes, const DeedLog& log)
      : rails_(rails), allowance_bytes_(allowance_bytes), gpu_regions_(rails, log) {}

  void add(const void* data, std::size_t bytes);
  bool remove(const void* data) noexcept;

  // The searches below find the allocation while the result is held. It may be null.
  std::shared_ptr<const void> lease(const gpu::Allocation& allocation) {
    return gpu_regions_.lease(allocation, false);
  }

  // Memory that peers may read and write. It lasts as long as a window, which a message from the
  // same bytes may outlive, so the searches below never give it.
  RemoteKeys expose(void* data, std::size_t bytes);
  void withdraw(const RemoteKeys& keys) noexcept;

  // A region that holds all of these bytes, or null.
  const Regions* find_source(const std::byte* data, std::size_t bytes) const noexcept {
    return entries_.empty() && gpu_regions_.empty() ? nullptr : find(data, bytes, false);
  }
  const Regions* find_destination(const std::byte* data, std::size_t bytes) const noexcept {
    return find(data, bytes, true);
  }

 private:
  struct Entry {
    Regions region;  // none if nothing was to be pinned on the host
    std::size_t pinned_bytes = 0;
    bool writable = true;
    std::shared_ptr<const void> gpu_lease{};
  };

  VerbsApi& api() const noexcept { return rails_.front().device->api(); }
  bool has_room_for(std::size_t pinned_bytes) const noexcept {
    return !allowance_bytes_ || pinned_bytes <= *allowance_bytes_ - pinned_bytes_;
  }
  std::size_t checked_pinned_bytes(const void* data, std::size_t bytes, std::size_t rails) const;
  const Regions* find(const std::byte* data, std::size_t bytes, bool to_write) const noexcept;

  const Rails& rails_;
  std::optional<std::size_t> allowance_bytes_;
  std::multimap<std::uintptr_t, Entry> entries_;  // by first byte, and then by age
  std::map<RemoteKeys, Entry> exposed_;
  GpuRegions gpu_regions_;
  std::size_t pinned_bytes_ = 0;
  std::size_t longest_bytes_ = 0;  // bounds how far back a search must look
};

}  // namespace ringrun::detail
