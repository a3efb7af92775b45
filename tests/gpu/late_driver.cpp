// Shows when the pointer test takes its short way, while the process loads libraries.
// usage: late_driver SOME_LIBRARY
#include <dlfcn.h>

#include <cstdio>

#include "gpu/memory.hpp"
#include "tests/support/cuda.h"

using namespace ringrun::detail::gpu;

namespace {

void show(const char* moment, const void* pointer) {
  const bool is_on_device = is_device_memory(pointer);
  std::printf("%s: %s, %s\n", moment, is_on_device ? "device" : "host",
              may_have_driver() ? "asks" : "does not ask");
}

}  // namespace

int main(int /*count*/, char** arguments) {
  show("at the start", arguments);
  void* library = ::dlopen(arguments[1], RTLD_NOW);
  show("with a library", arguments);
  ::dlclose(library);
  std::printf("unloaded: %d\n", int(::dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD) == nullptr));
  show("without it", arguments);
  ::dlopen("libcuda.so.1", RTLD_NOW);
  show("with the driver", arguments);
  test_cuda_start(0);
  show("once it has started", test_cuda_alloc(TEST_CUDA_DEVICE, 1));
}
