// A rail is a port that a rank uses. This chooses them, and registers memory on all of them.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "transport/verbs/device.hpp"
#include "transport/verbs/remote_access.hpp"
#include "transport/verbs/sysfs.hpp"

namespace ringrun::detail {

using DeedLog = std::function<void(const std::string& what_the_rank_does)>;  // may be empty

struct Rail {
  std::unique_ptr<Device> device;
  int place;     // in its host's list of ports. Hosts are usually cabled alike
  bool is_near;  // or else it is a spare
};

// The one for short frames comes first. The rail with the lowest place is the same for all ranks of
// a host, so that any two ranks can meet there if rails are isolated from one another.
using Rails = std::vector<Rail>;

// Of `ports`, which are equally good, those nearest to the rank and a spare; or all that the
// settings name. One that cannot be opened is left out, unless it is named or the last.
Rails open_rails(std::span<const RdmaPort> ports, const VerbsSettings& settings,
                 const Whereabouts& rank, VerbsApi& api, const DeedLog& log);
// Drops the last ones, but not the one with the lowest place.
void keep_rails(Rails& rails, std::size_t count);
// "mlx5_2 port 1, mlx5_3 port 1, mlx5_0 port 1 (spare)"
std::string describe_rails(const Rails& rails);

// The same memory, pinned for each rail that has not failed. See MemoryRegion.
class Regions {
 public:
  Regions() = default;
  Regions(const Rails& rails, const void* data, std::size_t bytes, Access access);
  static Regions on_gpu(const Rails& rails, const gpu::Allocation& allocation, Access access,
                        const DeedLog& log);

  explicit operator bool() const noexcept { return !regions_.empty(); }
  std::byte* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return bytes_; }
  std::uint64_t address() const noexcept { return reinterpret_cast<std::uintptr_t>(data_); }
  std::uint32_t local_key(std::size_t rail) const noexcept { return local_keys_[rail]; }
  const RemoteKeys& remote_keys() const noexcept { return remote_keys_; }

  // With the key of the first rail.
  ibv_sge span(std::size_t offset_bytes, std::size_t bytes) const noexcept {
    return {address() + offset_bytes, static_cast<std::uint32_t>(bytes), local_keys_[0]};
  }

 private:
  void add(std::size_t rail, MemoryRegion region);

  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
  std::array<std::uint32_t, kMaxRails> local_keys_{};
  RemoteKeys remote_keys_{};
  std::vector<MemoryRegion> regions_;
};

}  // namespace ringrun::detail
