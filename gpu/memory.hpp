// What a pointer points to, and memory on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/descriptor.hpp"
#include "gpu/context.hpp"

namespace ringrun::detail::gpu {

// The allocation that a pointer lies in. Managed memory counts as device memory, and pinned memory
// as host memory.
struct Allocation {
  Context* context = nullptr;  // null for host memory
  std::byte* base = nullptr;
  std::size_t bytes = 0;
  std::uint64_t id = 0;  // never used again in this process, unlike the address
  bool is_managed = false;

  explicit operator bool() const noexcept { return context != nullptr; }
};

Allocation ask_driver_about(const void* pointer);

inline Allocation locate(const void* pointer) {
  return may_have_driver() ? ask_driver_about(pointer) : Allocation{};
}

inline bool is_device_memory(const void* pointer) {
  return may_have_driver() && ask_driver_about(pointer);
}

// Owns device memory. Freeing it waits for all of the context's work.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(Context& context, std::size_t bytes);
  DeviceBuffer(DeviceBuffer&& other) noexcept { swap(other); }
  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept {
    DeviceBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~DeviceBuffer();

  std::byte* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return bytes_; }

 private:
  void swap(DeviceBuffer& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
  }

  Context* context_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

// The pages of an allocation, for ibv_reg_dmabuf_mr. Offset 0 of the descriptor is at `base`.
struct DmaBuf {
  Descriptor descriptor;
  std::byte* base = nullptr;
  std::size_t bytes = 0;
};

// Nothing if the GPU, its driver or this kind of memory does not allow it.
std::optional<DmaBuf> export_dma_buf(const Allocation& allocation);

// A NIC's completion may overtake its writes to a GPU. After this, all work of the GPU sees them.
void flush_rdma_writes(Context& context);

}  // namespace ringrun::detail::gpu
