#include "tests/support/cuda.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "gpu/cuda_abi.hpp"

namespace {

namespace cu = ringrun::detail::cu;

void* cuda_symbol(const char* name) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library != nullptr) return ::dlsym(library, name);
  std::fprintf(stderr, "cannot load libcuda.so.1\n");
  std::_Exit(1);
}

template <typename... Arguments>
void call_cuda(const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<cu::Result (*)(Arguments...)>(cuda_symbol(name));
  const cu::Result result = function != nullptr ? function(arguments...) : cu::kNotSupported;
  if (result == cu::kSuccess) return;
  std::fprintf(stderr, "%s failed with %d\n", name, result);
  std::_Exit(1);
}

cu::Stream as_stream(void* stream) { return static_cast<cu::Stream>(stream); }

}  // namespace

void test_cuda_start(int number) {
  int gpus = 0;
  cu::Context context = nullptr;
  call_cuda("cuInit", 0U);
  call_cuda("cuDeviceGetCount", &gpus);
  call_cuda("cuDevicePrimaryCtxRetain", &context, number % gpus);
  call_cuda("cuCtxSetCurrent", context);
}

void test_cuda_reset() {
  int ordinal = 0;
  call_cuda("cuCtxGetDevice", &ordinal);
  call_cuda("cuDevicePrimaryCtxReset_v2", ordinal);
}

void* test_cuda_alloc(test_cuda_kind kind, size_t bytes) {
  constexpr unsigned kAttachGlobal = 1;
  if (bytes == 0) bytes = 1;
  void* memory = nullptr;
  cu::Address address = 0;
  if (kind == TEST_CUDA_PINNED) call_cuda("cuMemHostAlloc", &memory, bytes, 0U);
  if (kind == TEST_CUDA_DEVICE) call_cuda("cuMemAlloc_v2", &address, bytes);
  if (kind == TEST_CUDA_MANAGED) call_cuda("cuMemAllocManaged", &address, bytes, kAttachGlobal);
  if (kind == TEST_CUDA_POOLED) {
    call_cuda("cuMemAllocAsync", &address, bytes, cu::Stream{});
    test_cuda_finish(nullptr);
  }
  return memory != nullptr ? memory : cu::pointer_to(address);
}

void test_cuda_free(void* memory) {
  int attribute = cu::kPointerMemoryType;
  int type = 0;
  void* place = &type;
  call_cuda("cuPointerGetAttributes", 1U, &attribute, &place, cu::address_of(memory));
  if (type == cu::kHostMemory) return call_cuda("cuMemFreeHost", memory);
  call_cuda("cuMemFree_v2", cu::address_of(memory));
}

void test_cuda_copy(void* to, const void* from, size_t bytes) {
  test_cuda_copy_async(to, from, bytes, nullptr);
  test_cuda_finish(nullptr);
}

void* test_cuda_stream() {
  cu::Stream stream = nullptr;
  call_cuda("cuStreamCreateWithPriority", &stream, unsigned{cu::kStreamNonBlocking}, 0);
  return stream;
}

void test_cuda_copy_async(void* to, const void* from, size_t bytes, void* stream) {
  if (bytes == 0) return;
  call_cuda("cuMemcpyAsync", cu::address_of(to), cu::address_of(from), bytes, as_stream(stream));
}

void test_cuda_fill_async(void* to, int byte, size_t bytes, void* stream) {
  call_cuda("cuMemsetD8Async", cu::address_of(to), static_cast<unsigned char>(byte), bytes,
            as_stream(stream));
}

void test_cuda_finish(void* stream) { call_cuda("cuStreamSynchronize", as_stream(stream)); }

volatile unsigned* test_cuda_hold(void* stream) {
  auto* word = static_cast<unsigned*>(test_cuda_alloc(TEST_CUDA_PINNED, sizeof(unsigned)));
  *word = 0;
  call_cuda("cuStreamWaitValue32_v2", as_stream(stream), cu::address_of(word), 1U, 0U);
  return word;
}

void test_cuda_begin_capture(void* stream) {
  constexpr int kGlobalMode = 0;
  call_cuda("cuStreamBeginCapture_v2", as_stream(stream), kGlobalMode);
}

void test_cuda_end_capture(void* stream) {
  void* graph = nullptr;
  call_cuda("cuStreamEndCapture", as_stream(stream), &graph);
}

int test_cuda_is_model() { return cuda_symbol("cudaModelFail") != nullptr ? 1 : 0; }

void test_cuda_fail(const char* function, int nth, int result) {
  call_cuda("cudaModelFail", function, nth, result);
}

long long test_cuda_count(const char* name) {
  return reinterpret_cast<long long (*)(const char*)>(cuda_symbol("cudaModelCount"))(name);
}
