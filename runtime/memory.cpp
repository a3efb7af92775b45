// Memory that moves with no copy. Pinning it for RDMA only saves copies, so the library's own
// allocations go without where the locked-memory limit is too low.
#include "runtime/log.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail {

void* Runtime::allocate(std::size_t bytes) {
  if (is_forked_copy()) refuse_forked_copy();
  const std::lock_guard lock(*loop_);
  void* memory = heap().allocate(bytes);
  try {
    if (wiring_.verbs() != nullptr && bytes > 0) wiring_.verbs()->register_memory(memory, bytes);
  } catch (const Error& error) {
    log_verbose(std::string("an allocation will move by copy: ") + error.what());
  }
  return memory;
}

void Runtime::free(void* memory) {
  const std::lock_guard lock(*loop_);
  if (!heap().owns(memory)) {
    throw Error(Fault::invalid_argument,
                "ringrun_free was given memory that ringrun_alloc did not return",
                "free each allocation once, by its first byte");
  }
  for (bool more = wiring_.verbs() != nullptr; more;)
    more = wiring_.verbs()->deregister_memory(memory);
  registrations_.erase(memory);
  heap().free(memory);
}

void Runtime::register_memory(void* memory, std::size_t bytes) {
  if (is_forked_copy()) refuse_forked_copy();
  const std::lock_guard lock(*loop_);
  if (wiring_.verbs() != nullptr && bytes > 0) wiring_.verbs()->register_memory(memory, bytes);
  registrations_.emplace(memory, bytes);
}

void Runtime::deregister_memory(void* memory) {
  const std::lock_guard lock(*loop_);
  const auto [first, end] = registrations_.equal_range(memory);
  if (first == end) {
    throw Error(Fault::invalid_argument,
                "ringrun_deregister was given memory that is not registered",
                "pass the pointer that was given to ringrun_register");
  }
  const auto latest = std::prev(end);
  if (wiring_.verbs() != nullptr && latest->second > 0) wiring_.verbs()->deregister_memory(memory);
  registrations_.erase(latest);
}

}  // namespace ringrun::detail
