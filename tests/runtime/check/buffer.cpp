#include "tests/runtime/check/buffer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <exception>

#include "tests/support/cuda.h"

namespace ringrun::check {
namespace {

constexpr std::size_t kGuardBytes = 64;
constexpr int kUnwritten = 0xA5;

void repeat_pattern(std::uint8_t* to, std::size_t bytes, const Pattern& pattern) {
  if (bytes == 0) return;
  std::size_t done = std::min(bytes, pattern.size());
  std::memcpy(to, pattern.data(), done);
  for (; done < bytes; done *= 2) std::memcpy(to + done, to, std::min(done, bytes - done));
}

}  // namespace

Buffer::Buffer(ringrun_runtime* runtime, Memory memory, std::size_t bytes, std::size_t misalignment)
    : runtime_(runtime),
      memory_(memory),
      bytes_(bytes),
      front_bytes_(kGuardBytes + misalignment),
      total_bytes_(front_bytes_ + bytes + kGuardBytes),
      checked_bytes_(bytes),
      expected_(new std::uint8_t[total_bytes_]) {
  void* start = nullptr;
  if (memory == Memory::library) {
    require_ok(ringrun_alloc(runtime, total_bytes_, &start));
  } else {
    require(::posix_memalign(&start, kGuardBytes, total_bytes_) == 0, "out of memory");
  }
  if (memory == Memory::registered) require_ok(ringrun_register(runtime, start, total_bytes_));
  actual_ = static_cast<std::uint8_t*>(std::memset(start, kUnwritten, total_bytes_));
  std::memset(expected_.get(), kUnwritten, total_bytes_);
  given_ = actual_;
  if (memory < Memory::device) return;
  const auto kind = test_cuda_kind(int(memory) - int(Memory::device));
  given_ = static_cast<std::uint8_t*>(test_cuda_alloc(kind, total_bytes_));
}

Buffer::~Buffer() {
  if (std::uncaught_exceptions() > 0) return;  // requests may still be using the memory
  if (given_ != actual_) test_cuda_free(given_);
  if (memory_ == Memory::registered) require_ok(ringrun_deregister(runtime_, actual_));
  if (memory_ == Memory::library) {
    require_ok(ringrun_free(runtime_, actual_));
  } else {
    std::free(actual_);
  }
}

void Buffer::fill(std::size_t offset, std::size_t bytes, const Pattern& pattern) {
  repeat_pattern(actual_ + front_bytes_ + offset, bytes, pattern);
  expect(offset, bytes, pattern);
}

void Buffer::expect(std::size_t offset, std::size_t bytes, const Pattern& pattern) {
  repeat_pattern(expected_.get() + front_bytes_ + offset, bytes, pattern);
}

void Buffer::check_only(std::size_t offset, std::size_t bytes) {
  checked_offset_ = offset;
  checked_bytes_ = bytes;
}

void Buffer::upload() const {
  if (given_ == actual_) return;
  test_cuda_copy_async(given_, actual_, total_bytes_, nullptr);
  // Calls on host memory keep no stream order.
  if (memory_ == Memory::pinned) test_cuda_finish(nullptr);
}

void Buffer::verify() const {
  if (given_ != actual_) test_cuda_copy(actual_, given_, total_bytes_);
  verify_range(0, front_bytes_);
  verify_range(front_bytes_ + checked_offset_, front_bytes_ + checked_offset_ + checked_bytes_);
  verify_range(front_bytes_ + bytes_, total_bytes_);
}

void Buffer::verify_range(std::size_t first, std::size_t end) const {
  if (std::memcmp(actual_ + first, expected_.get() + first, end - first) == 0) return;
  while (actual_[first] == expected_[first]) ++first;
  while (actual_[end - 1] == expected_[end - 1]) --end;
  const auto offset = [this](std::size_t at) { return std::ptrdiff_t(at - front_bytes_); };
  throw std::runtime_error(
      fmt::format("wrong bytes from {} to {} of a buffer of {}; the first is {}{}, not {}",
                  offset(first), offset(end - 1), bytes_, actual_[first],
                  actual_[first] == kUnwritten ? " (as before the call)" : "", expected_[first]));
}

}  // namespace ringrun::check
