#include "gpu/memory.hpp"

#include <algorithm>

#include "base/mapping.hpp"

namespace ringrun::detail::gpu {

Allocation ask_driver_about(const void* pointer) {
  const cu::Driver* cuda = driver_if_loaded();
  if (cuda == nullptr || pointer == nullptr) return {};
  unsigned type = 0;
  unsigned is_managed = 0;
  cu::Context handle = nullptr;
  int ordinal = 0;
  unsigned long long id = 0;
  cu::Address base = 0;
  std::size_t bytes = 0;
  std::array attributes{cu::kPointerMemoryType, cu::kPointerIsManaged, cu::kPointerContext,
                        cu::kPointerOrdinal,    cu::kPointerBufferId,  cu::kPointerRangeStart,
                        cu::kPointerRangeSize};
  std::array<void*, attributes.size()> values{
      &type, &is_managed, static_cast<void*>(&handle), &ordinal, &id, &base, &bytes};
  // This form needs no context, and succeeds for memory that the driver does not know. It fails
  // where the driver has not started, and then there is no device memory.
  if (cuda->pointer_attributes(attributes.size(), attributes.data(), values.data(),
                               cu::address_of(pointer)) != cu::kSuccess ||
      (type != cu::kDeviceMemory && is_managed == 0))
    return {};
  // Memory from a pool or from cuMemMap belongs to a GPU, but to no context.
  Context& context =
      handle != nullptr ? Context::of(handle) : Context::primary(std::max(ordinal, 0));
  return {&context, cu::pointer_to(base), bytes, id, is_managed != 0};
}

DeviceBuffer::DeviceBuffer(Context& context, std::size_t bytes)
    : context_(&context), bytes_(bytes) {
  if (bytes == 0) return;
  const Context::Scope scope(context);
  cu::Address address = 0;
  context.check(driver().allocate(&address, bytes), "allocate memory");
  data_ = cu::pointer_to(address);
}

DeviceBuffer::~DeviceBuffer() {
  if (data_ != nullptr) context_->give_back(driver().free, cu::address_of(data_));
}

std::optional<DmaBuf> export_dma_buf(const Allocation& allocation) {
  if (allocation.is_managed || allocation.context->attribute(cu::kDeviceHasDmaBuf) == 0) return {};
  const Context::Scope scope(*allocation.context);
  const cu::Address base = cu::address_of(allocation.base);
  const cu::Address first = base / page_bytes() * page_bytes();
  const std::size_t bytes = round_up(base + allocation.bytes - first, page_bytes());
  int descriptor = -1;
  if (driver().export_range(&descriptor, first, bytes, cu::kRangeAsDmaBuf, 0) != cu::kSuccess)
    return {};
  // Otherwise the program's cudaMemcpy may return before a NIC can see its bytes. Memory from
  // cuMemMap refuses this.
  const unsigned yes = 1;
  driver().set_pointer_attribute(&yes, cu::kPointerSyncMemops, base);
  return DmaBuf{Descriptor(descriptor), cu::pointer_to(first), bytes};
}

void flush_rdma_writes(Context& context) {
  const Context::Scope scope(context);
  const cu::Result result =
      driver().flush_rdma_writes(cu::kFlushCurrentContext, cu::kFlushToAllDevices);
  // Where there is no such flush, queuing work has the same effect.
  if (result != cu::kNotSupported) context.check(result, "flush a NIC's writes");
}

}  // namespace ringrun::detail::gpu
