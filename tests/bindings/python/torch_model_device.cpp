// Gives a PyTorch without CUDA the device "privateuseone", whose memory, streams and events are
// those of the CUDA driver's model. Its tensors can be made, viewed and copied.
#include <ATen/EmptyTensor.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <array>

extern "C" {
int cuInit(unsigned);
int cuDevicePrimaryCtxRetain(void**, int);
int cuCtxSetCurrent(void*);
int cuMemAlloc_v2(void**, std::size_t);
int cuMemcpyAsync(void*, const void*, std::size_t, void* stream);
int cuStreamCreateWithPriority(void**, unsigned, int);
int cuStreamSynchronize(void*);
int cuStreamWaitEvent(void*, void*, unsigned);
int cuEventCreate(void**, unsigned);
int cuEventRecord(void*, void*);
}

namespace {

constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;
const c10::Device kDevice(kType, 0);

thread_local c10::StreamId current_stream = 0;

template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
  static void* const context = [] {
    void* made = nullptr;
    TORCH_CHECK(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&made, 0) == 0);
    return made;
  }();
  TORCH_CHECK(cuCtxSetCurrent(context) == 0 && function(arguments...) == 0);
}

// None joins the driver's default stream, so only events order them.
void* handle_of(c10::StreamId stream) {
  static const auto streams = [] {
    std::array<void*, 8> made{};
    for (void*& one : made) call(cuStreamCreateWithPriority, &one, 1, 0);
    return made;
  }();
  return streams.at(stream);
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kType; }
  c10::Device exchangeDevice(c10::Device) const override { return kDevice; }
  c10::Device getDevice() const override { return kDevice; }
  void setDevice(c10::Device) const override {}
  void uncheckedSetDevice(c10::Device) const noexcept override {}
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Stream getStream(c10::Device) const override {
    return c10::Stream(c10::Stream::UNSAFE, kDevice, current_stream);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device, bool) const override {
    static std::atomic<int> taken = 0;
    return c10::Stream(c10::Stream::UNSAFE, kDevice, 1 + taken++ % 7);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return c10::Stream(c10::Stream::UNSAFE, kDevice, std::exchange(current_stream, stream.id()));
  }
  void* getStreamNativeHandle(c10::Stream stream) const override { return handle_of(stream.id()); }
  void synchronizeStream(const c10::Stream& stream) const override {
    call(cuStreamSynchronize, handle_of(stream.id()));
  }
  void record(void** event, const c10::Stream& stream, c10::DeviceIndex,
              c10::EventFlag) const override {
    if (*event == nullptr) call(cuEventCreate, event, 2);
    call(cuEventRecord, *event, handle_of(stream.id()));
  }
  void block(void* event, const c10::Stream& stream) const override {
    call(cuStreamWaitEvent, handle_of(stream.id()), event, 0);
  }
};

// It never frees, since that would wait for all streams, and so hide a missing wait.
struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    void* memory = nullptr;
    if (bytes > 0) call(cuMemAlloc_v2, &memory, bytes);
    return {memory, kDevice};
  }
  void copy_data(void*, const void*, std::size_t) const override { TORCH_CHECK(false); }
} allocator;

at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                 std::optional<c10::Layout>, std::optional<c10::Device>, std::optional<bool>,
                 std::optional<c10::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator,
                                   c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                   c10::dtype_or_default(dtype), format);
}

std::int64_t offset_bytes(const at::Tensor& tensor, std::int64_t index) {
  std::int64_t offset = 0;
  for (std::int64_t axis = tensor.dim() - 1; axis >= 0; index /= tensor.size(axis--))
    offset += index % tensor.size(axis) * tensor.stride(axis);
  return offset * tensor.element_size();
}

at::Tensor copy(const at::Tensor& from, const at::Tensor& to, bool) {
  TORCH_CHECK(from.sizes() == to.sizes() && from.dtype() == to.dtype());
  for (std::int64_t index = 0; index < to.numel(); ++index) {
    call(cuMemcpyAsync, static_cast<char*>(to.data_ptr()) + offset_bytes(to, index),
         static_cast<const char*>(from.const_data_ptr()) + offset_bytes(from, index), to.itemsize(),
         handle_of(current_stream));
  }
  if (to.is_cpu()) call(cuStreamSynchronize, handle_of(current_stream));
  return to;
}

}  // namespace

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("_copy_from", copy);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
}
