#include "bindings/mpi/requests/request.hpp"

#include <array>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/receipt.hpp"
#include "runtime/messages.hpp"

namespace ringrun::detail::mpi {
namespace {

// Used only while one thread calls at a time.
struct SpareRequests {
  std::array<void*, 256> memory;
  std::size_t count;
} spare_requests;

bool one_thread_calls() { return environment.thread_level != MPI_THREAD_MULTIPLE; }

bool is_message(const ringrun_request& native) {
  return native.comm == nullptr && native.message.composite == nullptr &&
         native.message.own_act == nullptr;
}

[[gnu::noinline]] std::unique_ptr<MpiError> failure_for(Interruption why) {
  return std::make_unique<MpiError>(as_mpi_error(why.error()));
}

// Takes the rest of a message whose buffer is gone.
class Discarder final : public MessagePacker {
 public:
  void pack(std::size_t, std::byte*, std::size_t) override {}
  void unpack(std::size_t, const std::byte*, std::size_t) override {}
} discarder;

}  // namespace

void RequestExtension::cancel(Request& request) { request.cancel(); }

void RequestExtension::report(Request& request, MPI_Status* status, bool /*is_last*/) {
  store_status(status, request.envelope);
}

void RequestExtension::dispose(std::unique_ptr<Request> request) { detach(std::move(request)); }

void* Request::operator new(std::size_t bytes) {
  if (one_thread_calls() && spare_requests.count > 0) {
    return spare_requests.memory[--spare_requests.count];
  }
  return ::operator new(bytes);
}

void Request::operator delete(void* memory) {
  if (one_thread_calls() && spare_requests.count < spare_requests.memory.size()) {
    spare_requests.memory[spare_requests.count++] = memory;
  } else {
    ::operator delete(memory);
  }
}

void Request::start(Task work) {
  task = std::make_unique<TaskRun>(std::move(work));
  native = task->start();
}

ringrun_request* Request::unfinished() const {
  if (native == nullptr) return nullptr;
  if (!native->is_done()) return native->transfer.is_pending() ? nullptr : native;
  return extension != nullptr ? extension->unfinished() : nullptr;
}

bool Request::drive(bool blocks) {
  Runtime& runtime = *native->runtime;
  std::size_t delivered_bytes = 0;
  try {
    bool is_done = false;
    runtime.with_engine([&] {
      const auto can_end = [this] { return unfinished() == nullptr; };
      // A survivor's message for a pending receive may be in its link.
      if (native != nullptr && native->transfer.is_pending()) [[unlikely]] {
        runtime.loop().step();
      }
      is_done = can_end();
      if (!is_done && blocks) {
        wait_until(runtime.loop(), runtime.journal(), can_end,
                   [&] { return describe_wait(*unfinished(), runtime.journal()); });
      } else if (!is_done) {
        runtime.loop().step();
      }
      is_done = is_done || can_end();
      if (!blocks) {
        note_test(runtime, is_done,
                  [this] { return describe_wait(*unfinished(), native->runtime->journal()); });
      }
      // Another thread's MPI_Cancel may have taken the operation away.
      if (is_done && native != nullptr && native->is_done()) delivered_bytes = collect();
    });
    if (!is_done || is_pending()) return is_done;
  } catch (const Error& error) {
    if (is_in_operator()) throw;
    // The job has failed. The operation is freed with the runtime.
    failure = std::make_unique<MpiError>(as_mpi_error(error));
    native = nullptr;
    task.reset();
  }
  end(delivered_bytes);
  return true;
}

// Takes what an operation that is done has to tell, and returns how much of `staging` it filled.
std::size_t Request::collect() {
  ringrun_request& ended = *std::exchange(native, nullptr);
  std::size_t delivered_bytes = SIZE_MAX;
  if (const Interruption why = ended.interruption()) [[unlikely]] {
    failure = failure_for(why);
    delivered_bytes = 0;
  } else if (is_message(ended)) {
    const TaggedRequest& transfer = ended.transfer;
    if (transfer.cancelled) {
      envelope = kCancelledEnvelope;
      delivered_bytes = 0;
    } else if (!ended.message.is_send) {
      envelope = envelope_of(transfer);
      delivered_bytes = envelope.bytes;
      if (needs_examining(transfer)) [[unlikely]] {
        failure = examine(transfer, *comm, packing ? type_if_scattered(packing->buffer) : nullptr);
      }
    }
  }
  ended.runtime->requests().give_back(ended);
  return delivered_bytes;
}

void Request::end(std::size_t delivered_bytes) {
  if (task != nullptr) {
    try {
      const std::unique_ptr<TaskRun> ended = std::move(task);
      ended->rethrow();
    } catch (const std::exception& error) {
      failure = std::make_unique<MpiError>(as_mpi_error(error));
      delivered_bytes = 0;
    }
  }
  staging.deliver(delivered_bytes);
  packing.reset();
}

std::shared_ptr<Request> Request::continue_from_copy() {
  TaggedRequest& send = native->transfer;
  auto successor = std::make_shared<Request>();
  const Buffer buffer = packing ? packing->buffer : raw_bytes(send.data, send.bytes);
  send.data = const_cast<std::byte*>(successor->staging.packed_copy(buffer));
  send.packer = nullptr;
  successor->native = std::exchange(native, nullptr);
  packing.reset();
  return successor;
}

void Request::cancel() {
  std::shared_ptr<Request> successor;
  Runtime& runtime = *running_runtime();
  runtime.with_engine([&] {
    if (native == nullptr || !is_message(*native)) return;
    TaggedRequest& transfer = native->transfer;
    const int peer = native->message.peer;
    runtime.messenger().note_movement();  // for a thread that waits for it
    if (!native->message.is_send) return runtime.messenger().matcher().cancel(transfer);
    retract_send(runtime, transfer, peer);
    // A buffered send has no communicator. It has its copy already, and nobody waits for it.
    if (transfer.done || transfer.cancelled || !comm) return;
    if (!runtime.messenger().peer(peer).tagged().is_reading(transfer))
      successor = continue_from_copy();
  });
  if (successor != nullptr) keep_until_done(std::move(successor));
}

[[gnu::noinline]] void Request::abandon() noexcept {
  if (environment.runtime == nullptr) return;
  Runtime& runtime = *environment.runtime;
  {
    const std::lock_guard lock(runtime.loop());
    if (native->is_done()) return runtime.requests().give_back(*native);
    if (!is_message(*native)) return;
  }
  try {
    std::shared_ptr<Request> successor;
    runtime.with_engine([&] {
      if (native->message.is_send) {
        successor = continue_from_copy();
      } else {
        runtime.messenger().matcher().cancel(native->transfer);
        native->transfer.packer = &discarder;
        successor = std::make_shared<Request>();
        successor->native = native;
      }
    });
    keep_until_done(std::move(successor));
  } catch (const std::exception&) {
    // The job has failed, so nothing touches the buffer any more.
  }
}

MpiError Request::pending_error() const {
  return {MPIX_ERR_PROC_FAILED_PENDING,
          "a member of the communicator was lost, so the receive from any source may never end; "
          "call MPIX_Comm_ack_failed to wait on"};
}

MpiError Request::for_own_handler(MpiError error) const {
  if (error.target()) return error;
  return std::move(error).for_handler_of(error_target.value_or(comm->handle()),
                                         std::make_shared<Ref<Comm>>(comm));
}

}  // namespace ringrun::detail::mpi
