#include "base/mapping.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail {

std::size_t page_bytes() noexcept {
  static const auto bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return bytes;
}

Mapping::Mapping(std::size_t bytes, int flags, int fd, std::uint64_t offset_bytes) noexcept {
  void* address =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd, static_cast<off_t>(offset_bytes));
  if (address == MAP_FAILED) return;
  data_ = static_cast<std::byte*>(address);
  bytes_ = bytes;
}

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, bytes_);
}

bool Mapping::take_pages_of(Mapping other) noexcept {
  if (other.bytes_ != bytes_ ||
      ::mremap(other.data_, bytes_, bytes_, MREMAP_MAYMOVE | MREMAP_FIXED, data_) == MAP_FAILED)
    return false;
  other.data_ = nullptr;
  return true;
}

Mapping Mapping::anonymous(std::size_t bytes) { return checked(try_anonymous(bytes), bytes); }

Mapping Mapping::shared(int fd, std::uint64_t offset_bytes, std::size_t bytes) {
  return checked({bytes, MAP_SHARED, fd, offset_bytes}, bytes);
}

Mapping Mapping::try_anonymous(std::size_t bytes) noexcept {
  return {bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0};
}

Mapping Mapping::try_copy_on_write(int fd, std::uint64_t offset_bytes, std::size_t bytes) noexcept {
  return {bytes, MAP_PRIVATE | MAP_NORESERVE, fd, offset_bytes};
}

Mapping Mapping::checked(Mapping mapping, std::size_t bytes) {
  if (mapping.data_ != nullptr) return mapping;
  const int error_number = errno;
  throw_system_error(fmt::format("map {} of memory", format_bytes(bytes)),
                     "check the free memory and `ulimit -v`", error_number);
}

}  // namespace ringrun::detail
