// What the Python package needs for typed and strided arrays.
#include <algorithm>

#include "runtime/api/boundary.hpp"
#include "runtime/array_copy.hpp"
#include "runtime/operators.hpp"

using namespace ringrun::detail;

namespace {

// Returns false if the communicator is idle, in which case the caller copies at once.
bool queue_copy(ringrun_comm& comm, ArrayCopy& copy, ringrun_request** request) {
  bool is_queued = false;
  comm.runtime.with_engine([&] {
    is_queued = !comm.engine.is_idle();
    if (!is_queued) return;
    if (request == nullptr) {
      Operation operation{.call = {}, .task = &copy};
      return run_to_end(comm, operation);
    }
    ringrun_request& pending = comm.runtime.requests().take(comm.runtime);
    pending.comm = &comm;
    pending.task = std::make_unique<ArrayCopy>(std::move(copy));
    pending.operation = {.call = {}, .task = pending.task.get()};
    comm.engine.submit(pending.operation, false);
    comm.runtime.note_new_request();
    *request = &pending;
  });
  return is_queued;
}

}  // namespace

ringrun_status ringrun_private_name_elements(ringrun_comm* comm, const char* name) {
  return guarded([&] {
    required(comm, "private_name_elements", "communicator").element_name =
        name != nullptr ? interned_name(name) : nullptr;
  });
}

ringrun_status ringrun_private_copy(ringrun_comm* comm, const ringrun_private_array* arrays,
                                    size_t count, void* packed, int unpacks,
                                    ringrun_request** request) {
  return guarded([&] {
    const std::span all(arrays, count);
    for (const ringrun_private_array& array : all) {
      const bool is_empty = std::ranges::count(std::span(array.axes, array.dimensions), 0,
                                               &ringrun_private_axis::length) > 0;
      check_buffer(array.data, is_empty ? 0 : array.item_bytes, "private_copy", "array's data");
    }
    if (request != nullptr) *request = nullptr;
    ArrayCopy copy(all, static_cast<std::byte*>(packed), unpacks != 0);
    // Without the engine's lock, so that other communicators advance meanwhile.
    if (comm == nullptr || !queue_copy(*comm, copy, request)) copy.run();
  });
}
