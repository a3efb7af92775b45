// What all functions of the C API share: checking arguments, and letting no exception out.
#pragma once

#include <ringrun/ringrun.h>

#include <string_view>

#include "runtime/messages.hpp"
#include "runtime/trace/traced_call.hpp"

namespace ringrun::detail {

// Keeps the exception in flight as this thread's latest error.
ringrun_status note_current_error() noexcept;
bool is_latest_error_printed() noexcept;

template <typename Body>
ringrun_status guarded(Body body) noexcept {
  try {
    body();
    return RINGRUN_OK;
  } catch (...) {
    return note_current_error();
  }
}

// These throw Fault::invalid_argument. `call` is the function's name without its prefix.
[[noreturn]] void refuse_argument(std::string_view call, std::string_view problem,
                                  std::string_view remedy);
[[noreturn]] void refuse_null(std::string_view call, std::string_view what);
[[noreturn]] void refuse_rank(std::string_view call, std::string_view what, int rank, int size);

template <typename Value>
Value& required(Value* pointer, std::string_view call, std::string_view what) {
  if (pointer == nullptr) refuse_null(call, what);
  return *pointer;
}

inline void check_buffer(const void* buffer, std::size_t bytes, std::string_view call,
                         std::string_view what) {
  if (buffer == nullptr && bytes > 0) refuse_null(call, what);
}

inline void check_rank(const ringrun_comm& comm, int rank, std::string_view call,
                       std::string_view what) {
  if (rank < 0 || rank >= comm.engine.size()) refuse_rank(call, what, rank, comm.engine.size());
}

inline void check_tag(int tag, std::string_view call) {
  if (tag < 0) refuse_argument(call, "the tag is negative", "give 0 or more");
}

// For callers that hold the engine's lock.
void run_to_end(ringrun_comm& comm, Operation& operation);
// Collective over `members`, which are ranks of the parent. Its messages go in that space.
ringrun_comm& form_subset(ringrun_comm& parent, std::vector<int> members, int tag,
                          MessageSpace space);

// For a message that is done.
void store_envelope(const MessageWait& message, ringrun_envelope* envelope);
[[noreturn]] void throw_truncated(const TaggedRequest& transfer);

}  // namespace ringrun::detail
