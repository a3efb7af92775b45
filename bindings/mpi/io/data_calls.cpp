#include "bindings/mpi/io/data_calls.hpp"

#include <fmt/format.h>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/io/file_error.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::io {
namespace {

// Checks the arguments, and moves the individual pointer. The shared one is claimed later.
void prepare_access(File& file, const DataCall& call, std::optional<Access>& access) {
  const Buffer buffer = buffer_of(call.buffer, call.count, call.datatype);
  file.check_allows(call.direction);
  if (call.start.pointer != Start::Pointer::shared) file.check_seekable();
  access.emplace(file.storage, file.settings(), call.direction, buffer, call.datatype);
  if (call.start.pointer == Start::Pointer::none) {
    access->place(access->settings->view.position_after(call.start.etypes));
  } else if (call.start.pointer == Start::Pointer::individual) {
    MPI_Count position = file.position.load(std::memory_order_relaxed);
    do {
      access->place(position);
    } while (!file.position.compare_exchange_weak(position, position + access->bytes,
                                                  std::memory_order_relaxed));
  }
}

bool involves_others(const File& file, const DataCall& call) {
  return call.participants == Participants::all && file.comm->size > 1;
}

Task perform_rest(Access& access, DiskRunner& disk) {
  if (access.remaining_bytes() == 0) co_return;
  DiskJob job(disk, access.storage, [&access] { access.transfer_alone(); });
  co_await job;
}

Task perform_shared(File& file, Access& access, DiskRunner& disk) {
  MPI_Count position = 0;
  co_await file.shared_pointer.claim(access.bytes, position);
  access.place(position);
  co_await perform_rest(access, disk);
}

Task perform_ordered(File& file, Access& access, DiskRunner& disk) {
  Turn collective_turn(file.collective_turns);
  MPI_Count position = 0;
  {
    Turn pointer_turn(file.shared_pointer.turns());
    co_await collective_turn;
    co_await pointer_turn;
    co_await file.shared_pointer.claim_in_order(access.bytes, position);
  }
  access.place(position);
  co_await perform_rest(access, disk);
}

Task perform_collective(File& file, Access& access, DiskRunner& disk) {
  Turn turn(file.collective_turns);
  co_await turn;
  bool goes_on = true;
  co_await file.two_phase.transfer(access, disk, goes_on);
  if (goes_on) co_await perform_rest(access, disk);
}

Task perform(File& file, const DataCall& call, Access& access, DiskRunner& disk) {
  const bool is_shared = call.start.pointer == Start::Pointer::shared;
  if (involves_others(file, call)) {
    return is_shared ? perform_ordered(file, access, disk) : perform_collective(file, access, disk);
  }
  return is_shared ? perform_shared(file, access, disk) : perform_rest(access, disk);
}

ringrun_envelope envelope_of(const Access& access) {
  ringrun_envelope envelope = kEmptyEnvelope;
  envelope.bytes = access.data.memory_bytes_done();
  return envelope;
}

// What a non-blocking call keeps.
struct BackgroundCall {
  Ref<File> file;
  DataCall call;
  std::optional<Access> access;
  std::optional<ProgressHold> progress;  // so that its messages move while the program computes
};

Task perform_in_background(std::unique_ptr<BackgroundCall> state, Request& request) {
  File& file = *state->file;
  ++file.operations;
  std::optional<MpiError> failure;
  try {
    co_await perform(file, state->call, *state->access, file.disk_thread);
    request.envelope = envelope_of(*state->access);
  } catch (const std::exception& error) {
    failure = file.own_error(error);
  }
  --file.operations;
  state->progress.reset();
  if (failure) throw MpiError(*failure);
}

void start_in_background(File& file, const DataCall& call, Request& request) {
  refuse_in_operator();
  auto state = std::make_unique<BackgroundCall>();
  state->file = Ref(file);
  state->call = call;
  prepare_access(file, call, state->access);
  const bool is_shared = call.start.pointer == Start::Pointer::shared;
  if (involves_others(file, call) || (is_shared && file.shared_pointer.needs_messages())) {
    state->progress.emplace(*running_runtime());
  }
  request.error_target = file.handle();
  request.start(perform_in_background(std::move(state), request));
}

}  // namespace

void run_blocking(const DataCall& call, MPI_Status* status) {
  File& file = file_of(call.handle);
  const bool is_collective = involves_others(file, call);
  std::optional<Access> access;
  std::optional<MpiError> refusal;
  keep_failure(refusal, [&] { prepare_access(file, call, access); });
  store_status(status, kEmptyEnvelope);
  if (refusal && is_collective) {
    // It takes part with no data, so that the others end their calls.
    const Buffer nothing = buffer_of(nullptr, 0, MPI_BYTE);
    access.emplace(file.storage, file.settings(), call.direction, nothing, MPI_BYTE);
  }
  if (is_collective || (!refusal && call.start.pointer == Start::Pointer::shared)) {
    CallingThread disk;
    disk.run(perform(file, call, *access, disk));
  } else if (!refusal) {
    access->transfer_alone();
  }
  if (refusal) throw MpiError(*refusal);
  store_status(status, envelope_of(*access));
}

void begin_nonblocking(const DataCall& call, MPI_Request& request) {
  File& file = file_of(call.handle);
  publish_request(*file.comm, request,
                  [&](Request& begun) { start_in_background(file, call, begun); });
}

void begin_split(const DataCall& call) {
  File& file = file_of(call.handle);
  if (file.split_request) {
    fail(MPI_ERR_IO, fmt::format("a split collective on {} is still active; call its _end first",
                                 quote_path(file.name)));
  }
  auto request = std::make_unique<Request>(*file.comm);
  start_in_background(file, call, *request);
  file.split_request = std::move(request);
  file.split_direction = call.direction;
}

void end_split(File& file, Direction direction, MPI_Status* status) {
  if (!file.split_request || direction != file.split_direction) {
    fail(MPI_ERR_IO,
         fmt::format("no split collective {} of {} has begun",
                     direction == Direction::read ? "read" : "write", quote_path(file.name)));
  }
  refuse_in_operator();
  const std::unique_ptr<Request> request = std::move(file.split_request);
  request->wait();
  store_status(status, request->envelope);
  if (request->failure) throw MpiError(*request->failure);
}

}  // namespace ringrun::detail::mpi::io
