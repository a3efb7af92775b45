// Joining and leaving a job, memory, and operators.
#include <fmt/format.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/text.hpp"
#include "collectives/reduction/device_reducer.hpp"
#include "gpu/memory.hpp"
#include "runtime/api/boundary.hpp"
#include "runtime/operators.hpp"
#include "runtime/private_api.h"

using namespace ringrun::detail;

namespace {

class CallbackStore final : public KeyValueStore {
 public:
  explicit CallbackStore(const ringrun_kv_store& callbacks) : callbacks_(callbacks) {}

  void put(const std::string& key, const std::string& value) override {
    if (callbacks_.put(callbacks_.context, key.c_str(), value.c_str()) != 0) fail("put", key);
  }

  std::string get(const std::string& key) override {
    std::string value(kMostValueBytes, '\0');
    if (callbacks_.get(callbacks_.context, key.c_str(), value.data(), value.size()) != 0)
      fail("get", key);
    value.resize(std::strlen(value.c_str()));
    return value;
  }

 private:
  static constexpr std::size_t kMostValueBytes = 64 * kKiB;

  [[noreturn]] static void fail(const std::string& action, const std::string& key) {
    throw Error(Fault::system,
                fmt::format("the key-value store could not {} {}", action, quote(key)),
                "check that all ranks started and reach the store");
  }

  const ringrun_kv_store& callbacks_;
};

void join(unsigned flags, const StoreBootstrap* bootstrap, ringrun_runtime** runtime) {
  if (TracedCall::is_wanted()) return call_traced("init", {}, join, flags, bootstrap, runtime);
  required(runtime, "init", "place for the runtime") = nullptr;
  if ((flags & ~unsigned{RINGRUN_THREADS | RINGRUN_PROGRESS_THREAD}) != 0) {
    refuse_argument("init", fmt::format("there are no flags {}", flags),
                    "give 0, RINGRUN_THREADS or RINGRUN_PROGRESS_THREAD");
  }
  *runtime = new ringrun_runtime((flags & RINGRUN_THREADS) != 0,
                                 (flags & RINGRUN_PROGRESS_THREAD) != 0, bootstrap);
}

// Skips the exit handlers: they may call the library again, and the process is about to be killed
// in any case.
[[noreturn]] void leave_at_once(int exit_status) {
  std::fflush(nullptr);
  ::_exit(exit_status);
}

}  // namespace

const char* ringrun_version() { return RINGRUN_VERSION_TEXT; }

ringrun_status ringrun_init(unsigned flags, ringrun_runtime** runtime) {
  return guarded([&] { join(flags, nullptr, runtime); });
}

ringrun_status ringrun_init_with_store(unsigned flags, const ringrun_kv_store* store, int rank,
                                       int size, ringrun_runtime** runtime) {
  return guarded([&] {
    constexpr std::string_view kCall = "init_with_store";
    if (store == nullptr || store->put == nullptr || store->get == nullptr)
      refuse_null(kCall, "store or one of its functions");
    if (rank < 0 || rank >= size) {
      refuse_argument(kCall, fmt::format("there is no rank {} in a job of {}", rank, size),
                      "number the ranks from 0");
    }
    CallbackStore adapter(*store);
    const StoreBootstrap bootstrap{&adapter, rank, size};
    join(flags, &bootstrap, runtime);
  });
}

ringrun_status ringrun_finalize(ringrun_runtime* runtime) {
  if (TracedCall::is_wanted()) return call_traced("finalize", {}, ringrun_finalize, runtime);
  return guarded([&] {
    // A forked child must not touch the sockets and memory that it shares with its parent.
    if (required(runtime, "finalize", "runtime").is_forked_copy()) return;
    if (runtime->is_in_operator()) Runtime::refuse_call_in_operator();
    std::unique_ptr<ringrun_runtime>(runtime)->finalize();
  });
}

void ringrun_private_make_finalize_patient(ringrun_runtime* runtime) {
  runtime->journal().make_finalize_patient();
}

// Only on_exit() learns the status. A failing rank that finalized would be blamed for that, and
// might be ended before it has exited.
void ringrun_private_finalize_at_exit(ringrun_runtime* runtime) {
  const auto finalize = [](int exit_status, void* open) {
    if (exit_status != 0 || ringrun_finalize(static_cast<ringrun_runtime*>(open)) == RINGRUN_OK)
      return;
    std::fprintf(stderr, "ringrun.Error: %s\n", ringrun_error_message());
    leave_at_once(1);
  };
  if (::on_exit(finalize, runtime) != 0) finalize(0, runtime);
}

void ringrun_abandon(ringrun_runtime* runtime) {
  if (runtime == nullptr || runtime->is_forked_copy()) return;
  if (!runtime->is_in_operator()) return delete runtime;
  // The engine is further up this stack, so the runtime must stay.
  guarded([&] {
    runtime->session().report(Error(Fault::invalid_argument, "an operator abandoned the job"));
  });
}

void ringrun_abort(ringrun_runtime* runtime, int exit_status) {
  std::fflush(nullptr);
  if (runtime != nullptr && !runtime->is_forked_copy()) runtime->session().abort(exit_status);
  leave_at_once(exit_status);
}

void ringrun_private_fail(ringrun_runtime* runtime, const char* message) {
  std::fflush(nullptr);
  if (runtime == nullptr || runtime->is_forked_copy() || !runtime->session().has_coordinator()) {
    // Init and finalize fail with the verdict, and leave no runtime.
    if (runtime != nullptr || !is_latest_error_printed())
      std::fprintf(stderr, "ringrun: error: %s\n", message);
  } else if (!runtime->wiring().has_failed()) {
    runtime->session().report(Error(Fault::internal, message));
  }
  leave_at_once(1);
}

int ringrun_private_is_in_operator(ringrun_runtime* runtime) {
  return runtime != nullptr && runtime->is_in_operator() ? 1 : 0;
}

ringrun_status ringrun_alloc(ringrun_runtime* runtime, size_t bytes, void** memory) {
  return ringrun_alloc_aligned(runtime, bytes, 1, memory);
}

ringrun_status ringrun_alloc_aligned(ringrun_runtime* runtime, size_t bytes, size_t alignment_bytes,
                                     void** memory) {
  return guarded([&] {
    required(memory, "alloc", "place for the result") = nullptr;
    if (!std::has_single_bit(alignment_bytes)) {
      refuse_argument("alloc_aligned", fmt::format("the alignment is {}", alignment_bytes),
                      "give a power of two");
    }
    *memory = required(runtime, "alloc", "runtime").allocate(bytes, alignment_bytes);
  });
}

ringrun_status ringrun_free(ringrun_runtime* runtime, void* memory) {
  return guarded([&] {
    // Blocks that outlived their runtime are tried first, since `runtime` may then be dangling.
    if (memory == nullptr || SharedHeap::free_orphaned(memory)) return;
    if (runtime != nullptr && runtime->free(memory)) return;
    refuse_argument("free", "the memory is not from ringrun_alloc on this runtime",
                    "free each block once, by its first byte");
  });
}

ringrun_status ringrun_register(ringrun_runtime* runtime, void* memory, size_t bytes) {
  return guarded([&] {
    check_buffer(memory, bytes, "register", "memory");
    required(runtime, "register", "runtime").register_memory(memory, bytes);
  });
}

ringrun_status ringrun_deregister(ringrun_runtime* runtime, void* memory) {
  return guarded([&] {
    if (!required(runtime, "deregister", "runtime").is_forked_copy())
      runtime->deregister_memory(memory);
  });
}

ringrun_status ringrun_op_create(const char* name, ringrun_combine combine, void* context,
                                 size_t element_bytes, int commutative, ringrun_op* op) {
  return guarded([&] {
    if (name == nullptr) refuse_null("op_create", "name");
    if (combine == nullptr) refuse_null("op_create", "function");
    ringrun_op& result = required(op, "op_create", "place for the operator");
    result = create_operator(name, combine, context, element_bytes, commutative != 0);
  });
}

ringrun_status ringrun_op_free(ringrun_op op) {
  return guarded([&] { free_operator(op); });
}

ringrun_status ringrun_reduce_local(const void* left, void* right, size_t count, ringrun_type type,
                                    ringrun_op op) {
  return guarded([&] {
    const Reducer& reducer = find_reducer(type, op);
    check_buffer(left, count, "reduce_local", "left buffer");
    check_buffer(right, count, "reduce_local", "right buffer");
    if (count == 0) return;
    auto* result = static_cast<std::byte*>(right);
    if (gpu::is_device_memory(left) || gpu::is_device_memory(right))
      return reduce_on_device(reducer, static_cast<const std::byte*>(left), result, count);
    const std::byte* sources[]{static_cast<const std::byte*>(left), result};
    reducer.reduce(reducer, sources, 2, &result, 1, count);
  });
}
