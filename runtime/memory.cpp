// Allocation and registration of memory for zero-copy transfers. Registration only saves copies,
// so an allocation stays unregistered if the locked-memory limit is too low.
#include <fmt/format.h>

#include "base/log.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail {
namespace {

// Shorter blocks are quick to copy, and a device has only so many registrations.
constexpr std::size_t kLeastRegisteredBytes = 4096;

}  // namespace

// A forked child must not take the engine's lock: a thread of its parent may have held it.
void* Runtime::allocate(std::size_t bytes, std::size_t alignment_bytes) {
  if (is_forked_copy()) return heap().allocate(bytes, alignment_bytes);
  const std::lock_guard lock(*loop_);
  void* memory = heap().allocate(bytes, alignment_bytes);
  if (wiring_.verbs() == nullptr || bytes < kLeastRegisteredBytes) return memory;
  try {
    wiring_.verbs()->register_memory(memory, bytes);
    heap().note_registration(memory);
  } catch (const Error& error) {
    log_verbose(fmt::format("an allocation will move by copy: {}", error.what()));
  }
  return memory;
}

bool Runtime::free(void* memory) {
  if (!heap().owns(memory)) return false;
  std::unique_lock lock(*loop_, std::defer_lock);
  if (!is_forked_copy()) {
    lock.lock();
    for (bool more = wiring_.verbs() != nullptr; more;)
      more = wiring_.verbs()->deregister_memory(memory);
    registrations_.erase(memory);
  }
  heap().free(memory);
  return true;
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
