#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace ringrun::detail {

std::size_t page_bytes() noexcept;

constexpr std::size_t round_up(std::size_t value, std::size_t unit) noexcept {
  return (value + unit - 1) / unit * unit;
}

// Owns a readable and writable memory mapping. Its pages cost nothing until they are touched.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept { swap(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    Mapping(std::move(other)).swap(*this);
    return *this;
  }
  ~Mapping();

  static Mapping anonymous(std::size_t bytes);
  static Mapping shared(int fd, std::uint64_t offset_bytes, std::size_t bytes);
  // These two give an empty mapping if they fail.
  static Mapping try_anonymous(std::size_t bytes) noexcept;
  static Mapping try_copy_on_write(int fd, std::uint64_t offset_bytes, std::size_t bytes) noexcept;

  std::byte* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return bytes_; }

  // Moves the pages of a mapping of the same size to this one's addresses. Returns whether it did.
  bool take_pages_of(Mapping other) noexcept;

 private:
  Mapping(std::size_t bytes, int flags, int fd, std::uint64_t offset_bytes) noexcept;
  static Mapping checked(Mapping mapping, std::size_t bytes);
  void swap(Mapping& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
  }

  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace ringrun::detail
