// A buffer on a GPU, of any datatype. MPI has no streams, so its calls follow the work that is
// queued on the default stream of the buffer's GPU.
#pragma once

#include "bindings/mpi/datatypes/cursor.hpp"
#include "transport/messaging/device_packer.hpp"

namespace ringrun::detail::mpi {

inline gpu::Event default_stream_of(gpu::Context& context) {
  return gpu::Event::after_program(context, nullptr);
}

// Some bytes of a buffer's packed form. It does not retain the datatype.
class DeviceData final : private gpu::Layout, public DevicePacker {
 public:
  DeviceData(const Buffer& buffer, const gpu::Allocation& allocation, std::size_t start_bytes,
             std::size_t bytes, gpu::Event program_work);

  // Null for host memory.
  static std::unique_ptr<DeviceData> of(const Buffer& buffer) {
    return gpu::may_have_driver() ? of_part(buffer, 0, buffer.bytes) : nullptr;
  }
  static std::unique_ptr<DeviceData> of_part(const Buffer& buffer, std::size_t start_bytes,
                                             std::size_t bytes);

 private:
  gpu::Runs runs_at(std::size_t offset_bytes, std::size_t most_bytes) override;

  const void* origin_;
  std::size_t start_bytes_;
  TypeCursor cursor_;
};

inline gpu::Runs on_device(const void* origin, const Runs& runs) {
  return {displace(origin, runs.offset_bytes), static_cast<std::size_t>(runs.bytes),
          static_cast<std::size_t>(runs.repeats), runs.stride_bytes};
}

}  // namespace ringrun::detail::mpi
