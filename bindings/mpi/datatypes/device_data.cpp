#include "bindings/mpi/datatypes/device_data.hpp"

#include <algorithm>

namespace ringrun::detail::mpi {

[[gnu::noinline]] gpu::Allocation Buffer::find_allocation() const {
  if (bytes == 0) return {};
  if (is_one_run()) return gpu::ask_driver_about(first_byte());
  const MPI_Count reach_bytes = static_cast<MPI_Count>(count - 1) * type->extent;
  const std::byte* const lowest = displace(first_byte(), std::min<MPI_Count>(reach_bytes, 0));
  const std::byte* const highest =
      displace(first_byte(), std::max<MPI_Count>(reach_bytes, 0) + type->true_extent - 1);
  const gpu::Allocation low = gpu::ask_driver_about(lowest);
  if (low && number_of(highest) - number_of(low.base) < low.bytes) return low;

  // A type may join several allocations. The CPU reaches managed ones, and any host memory between.
  const gpu::Allocation high = gpu::ask_driver_about(highest);
  if ((!low || low.is_managed) && (!high || high.is_managed)) return {};
  if (low.context != high.context) {
    fail(MPI_ERR_BUFFER,
         "the datatype joins memory on a GPU with memory elsewhere; use a call for each");
  }
  return low;
}

DeviceData::DeviceData(const Buffer& buffer, const gpu::Allocation& allocation,
                       std::size_t start_bytes, std::size_t bytes, gpu::Event program_work)
    : DevicePacker(allocation, displace(buffer.first_byte(), static_cast<MPI_Count>(start_bytes)),
                   buffer.is_one_run() ? nullptr : static_cast<gpu::Layout*>(this), bytes,
                   std::move(program_work)),
      origin_(buffer.origin),
      start_bytes_(start_bytes),
      cursor_(*buffer.type, static_cast<MPI_Count>(buffer.count)) {}

[[gnu::noinline]] std::unique_ptr<DeviceData> DeviceData::of_part(const Buffer& buffer,
                                                                  std::size_t start_bytes,
                                                                  std::size_t bytes) {
  const gpu::Allocation allocation = buffer.allocation();
  if (!allocation) return nullptr;
  return std::make_unique<DeviceData>(buffer, allocation, start_bytes, bytes,
                                      default_stream_of(*allocation.context));
}

gpu::Runs DeviceData::runs_at(std::size_t offset_bytes, std::size_t most_bytes) {
  const auto position_bytes = static_cast<MPI_Count>(start_bytes_ + offset_bytes);
  if (cursor_.position_bytes() != position_bytes) cursor_.seek(position_bytes);
  return on_device(origin_, cursor_.next(static_cast<MPI_Count>(most_bytes)));
}

}  // namespace ringrun::detail::mpi
