// RDMA reads and writes of memory that a peer has exposed. Its processor takes no part in them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ringrun::detail {

struct RemoteMemory {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};

inline constexpr std::size_t kMaxRails = 8;  // the ports that one rank uses

// Memory has a key for each of its owner's rails.
using RemoteKeys = std::array<std::uint32_t, kMaxRails>;

struct ExposedMemory {
  std::uint64_t address = 0;
  RemoteKeys keys{};
};

// They share the peer's link, and its errors. The transport's poll() ends them, in order. After a
// path has failed, a write that has not ended may land a second time.
class RemoteAccess {
 public:
  // Each begins to move the first part of `bytes`, which is not 0, and returns that part's length,
  // or 0 for now. `data` need not be registered, and is in use until the part has ended.
  virtual std::size_t write(const std::byte* data, std::size_t bytes,
                            const ExposedMemory& destination) = 0;
  virtual std::size_t read(std::byte* data, std::size_t bytes, const ExposedMemory& source) = 0;

  // Stands for all the parts that have begun so far.
  virtual std::uint64_t ticket() const noexcept = 0;
  // Whether the peer's device has acknowledged those writes, and those reads are in their places.
  // A write is sure to be in the peer's memory only once a later read or frame has arrived.
  virtual bool has_ended(std::uint64_t ticket) const noexcept = 0;

 protected:
  ~RemoteAccess() = default;
};

}  // namespace ringrun::detail
