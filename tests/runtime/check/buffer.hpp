#pragma once

#include <ringrun/ringrun.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace ringrun::check {

// Bytes that repeat. With a prime period, data that lands in the wrong place shows.
using Pattern = std::vector<std::uint8_t>;

inline void require(bool condition, const char* problem) {
  if (!condition) throw std::runtime_error(problem);
}

inline void require_ok(ringrun_status status) {
  require(status == RINGRUN_OK, ringrun_error_message());
}

// From `device` on, in the order of test_cuda_kind.
enum class Memory { heap, library, registered, device, pooled, managed, pinned };

// Memory between guard bytes, with a record of what it must hold after the call.
class Buffer {
 public:
  Buffer(ringrun_runtime* runtime, Memory memory, std::size_t bytes, std::size_t misalignment);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::uint8_t* data() const { return given_ + front_bytes_; }
  // As of verify(), where the CPU can read it.
  const std::uint8_t* result() const { return actual_ + front_bytes_; }

  // Writes the pattern, which must then survive the call unless expect() says otherwise.
  void fill(std::size_t offset, std::size_t bytes, const Pattern& pattern);
  void expect(std::size_t offset, std::size_t bytes, const Pattern& pattern);
  // Leaves unchecked all but this range and the guards.
  void check_only(std::size_t offset, std::size_t bytes);

  // Before the call. It only queues the copy to a GPU, which the library must wait for.
  void upload() const;
  void verify() const;

 private:
  void verify_range(std::size_t first, std::size_t end) const;

  ringrun_runtime* runtime_;
  Memory memory_;
  std::size_t bytes_;
  std::size_t front_bytes_;
  std::size_t total_bytes_;
  std::size_t checked_offset_ = 0;
  std::size_t checked_bytes_;
  std::uint8_t* actual_ = nullptr;
  std::uint8_t* given_ = nullptr;  // to the library: the same, unless it is CUDA's memory
  std::unique_ptr<std::uint8_t[]> expected_;
};

}  // namespace ringrun::check
