// The CUDA driver, found at run time. The library never loads it: a process that has not loaded it
// has no device memory. Any thread may use everything in gpu/.
#pragma once

#include <atomic>
#include <string>

#include "gpu/cuda_abi.hpp"

struct link_map;

namespace ringrun::detail::gpu {

// Points to a word that is null for as long as the driver is surely not loaded. See driver.cpp.
extern __attribute__((visibility("hidden"))) std::atomic<link_map* const*> loader_watch;

// All that a call on host memory pays in a process without the driver.
inline bool may_have_driver() noexcept {
  return __atomic_load_n(loader_watch.load(std::memory_order_relaxed), __ATOMIC_RELAXED) != nullptr;
}

// Null unless the process has loaded the driver.
const cu::Driver* driver_if_loaded() noexcept;

// For callers that hold device memory, which proves that it is loaded.
const cu::Driver& driver() noexcept;

// Asks the loader each time. For a library whose calls are slow anyway: only one copy of this layer
// in a process can move the marker, so such a library must leave it alone.
bool is_driver_loaded() noexcept;

// Whether this host has the driver. Loads it, but does not start it.
bool can_load_driver() noexcept;

// For a program that wants a GPU of its own: loads and starts the driver, and returns the number of
// GPUs. Throws Fault::unsupported, with the reason, if there is none.
int start_driver();

// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)"
std::string describe(cu::Result result);

}  // namespace ringrun::detail::gpu
