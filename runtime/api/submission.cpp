#include "runtime/api/submission.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/engine/device/device_call.hpp"
#include "runtime/api/boundary.hpp"

namespace ringrun::detail {
namespace {

ringrun_comm& communicator(ringrun_comm* comm, Collective collective, int root = 0) {
  check_rank(required(comm, name_of(collective), "communicator"), root, name_of(collective),
             "root");
  return *comm;
}

[[noreturn, gnu::noinline]] void refuse_count(std::size_t count, Collective collective) {
  refuse_argument(name_of(collective),
                  fmt::format("a count of {} is more than memory can hold", count),
                  "check for a negative or uninitialized count");
}

std::size_t checked_product(std::size_t count, std::size_t unit_bytes, Collective collective) {
  std::ptrdiff_t bytes = 0;
  if (__builtin_mul_overflow(count, unit_bytes, &bytes)) refuse_count(count, collective);
  return bytes;
}

[[gnu::noinline]] ringrun_request& start_request(ringrun_comm& comm, const Call& call,
                                                 std::shared_ptr<DeviceCall> device = {}) {
  ringrun_runtime& runtime = comm.runtime;
  ringrun_request& pending = runtime.requests().take(runtime);
  pending.comm = &comm;
  pending.operation = {call};
  pending.device = std::move(device);
  if (call.reducer != nullptr) pending.operation.call.reducer = &(pending.reducer = *call.reducer);
  if (call.uneven != nullptr) pending.operation.call.uneven = &(pending.uneven = *call.uneven);
  comm.engine.submit(pending.operation, false);
  runtime.messenger().flush();
  if (!pending.is_done()) runtime.note_new_request();
  return pending;
}

// Returns false, having done nothing, if all of the call's buffers are in host memory.
[[gnu::noinline]] bool submit_if_on_device(ringrun_comm& comm, Operation& operation,
                                           ringrun_request** request) {
  if (comm.runtime.is_forked_copy() || gpu::driver_if_loaded() == nullptr) return false;
  std::shared_ptr<DeviceCall> device;
  try {
    const auto residences =
        locate_on_device(operation.call, comm.engine.rank(), comm.engine.size());
    if (!residences[kInputSide].allocation && !residences[kOutputSide].allocation) return false;
    device = std::make_shared<DeviceCall>(residences, comm.stream);
  } catch (const Error& error) {
    if (error.fault() == Fault::invalid_argument) throw;
    comm.runtime.with_engine([] { throw; });  // a failed GPU fails the job
  }
  operation.call.device = device.get();
  comm.runtime.with_engine([&] {
    if (request == nullptr) return run_to_end(comm, operation);
    *request = &start_request(comm, operation.call, device);
  });
  return true;
}

void submit(ringrun_comm& comm, Operation& operation, ringrun_request** request) {
  operation.call.element_name = comm.element_name;
  if (gpu::may_have_driver() && submit_if_on_device(comm, operation, request)) return;
  comm.runtime.with_engine([&] {
    if (request == nullptr) return run_to_end(comm, operation);
    *request = &start_request(comm, operation.call);
  });
}

// If a reduce-scatter's output equals its input, the call runs in place on this rank's block, and
// the result is moved to the start afterwards.
void reduce_in_own_block(Call& call, std::size_t block_offset_bytes) {
  if (call.output != call.input || block_offset_bytes == 0 || call.count == 0) return;
  call.final_output = call.output;
  call.output += block_offset_bytes;
}

void check_even(ringrun_comm* comm, Call& call, Collective collective) {
  const int rank = communicator(comm, collective, call.root).engine.rank();
  const int ranks = comm->engine.size();
  const std::size_t block_bytes = checked_product(call.count, call.element_bytes(), collective);
  const auto bytes_in = [&](bool exists, int blocks) {
    return exists ? checked_product(block_bytes, blocks, collective) : 0;
  };
  const std::size_t input_bytes = bytes_in(call.has_input(rank), input_blocks(collective, ranks));
  const std::size_t output_bytes =
      bytes_in(call.has_output(rank), output_blocks(collective, ranks));
  check_buffer(call.input, input_bytes, name_of(collective), "input buffer");
  check_buffer(call.output, output_bytes, name_of(collective), "output buffer");
  if (collective == Collective::reduce_scatter) reduce_in_own_block(call, rank * block_bytes);

  const auto input = reinterpret_cast<std::uintptr_t>(call.input);
  const auto output = reinterpret_cast<std::uintptr_t>(call.output);
  if (input < output + output_bytes && output < input + input_bytes && input_bytes > 0 &&
      output_bytes > 0 &&
      input + (output_bytes < input_bytes ? rank * block_bytes : 0) !=
          output + (input_bytes < output_bytes ? rank * block_bytes : 0)) {
    refuse_argument(
        name_of(collective), "the input and the output overlap, but are not in place",
        "pass separate buffers, or point the smaller at this rank's block of the larger");
  }
}

// Returns the bytes of all blocks.
std::size_t read_blocks(const BlockArrays& arrays, const Call& call, int ranks, Blocks& blocks) {
  required(arrays.counts, name_of(call.collective), "array of sizes");
  blocks.counts.assign(arrays.counts, arrays.counts + ranks);
  std::size_t total_bytes = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    blocks.offsets_bytes.push_back(arrays.offsets_bytes != nullptr ? arrays.offsets_bytes[rank]
                                                                   : std::ptrdiff_t(total_bytes));
    total_bytes = checked_product(
        total_bytes + checked_product(arrays.counts[rank], call.element_bytes(), call.collective),
        1, call.collective);
  }
  return total_bytes;
}

}  // namespace

void run_to_end(ringrun_comm& comm, Operation& operation) {
  comm.engine.submit(operation, comm.runtime.loop().spins());
  if (operation.done) return comm.runtime.messenger().flush();
  wait_until(
      comm.runtime.loop(), comm.runtime.journal(), [&operation] { return operation.done; },
      [&comm] { return comm.engine.describe_wait(); });
  operation.interruption.throw_if_any();
}

[[gnu::flatten]] void submit_even(ringrun_comm* comm, Operation& operation,
                                  ringrun_request** request) {
  // With the collective known, most checks fold away. That counts most in a short all-reduce.
  if (operation.call.collective == Collective::all_reduce) {
    check_even(comm, operation.call, Collective::all_reduce);
  } else {
    check_even(comm, operation.call, operation.call.collective);
  }
  submit(*comm, operation, request);
}

void submit_uneven(ringrun_comm* comm, Operation operation, const BlockArrays& inputs,
                   const BlockArrays& outputs, ringrun_request** request) {
  Call& call = operation.call;
  const Collective collective = call.collective;
  const int rank = communicator(comm, collective, call.root).engine.rank();
  const int ranks = comm->engine.size();
  UnevenBlocks uneven;
  call.uneven = &uneven;
  const bool has_input_blocks = call.has_input(rank) && input_blocks(collective, 2) == 2;
  const bool has_output_blocks = call.has_output(rank) && output_blocks(collective, 2) == 2;
  const std::size_t input_bytes =
      has_input_blocks ? read_blocks(inputs, call, ranks, uneven.input) : 0;
  const std::size_t output_bytes =
      has_output_blocks ? read_blocks(outputs, call, ranks, uneven.output) : 0;

  if (has_input_blocks && !has_root(collective)) call.count = uneven.input.counts[rank];
  if (collective == Collective::all_gather) call.count = uneven.output.counts[rank];
  for (const Blocks* blocks : {&uneven.input, &uneven.output}) {
    if (blocks->counts.empty() || blocks->counts[rank] == call.count) continue;
    refuse_argument(name_of(collective),
                    fmt::format("this rank's own block has {} bytes at one end and {} at the other",
                                call.count, blocks->counts[rank]),
                    "give it one size");
  }
  const std::size_t own_bytes = checked_product(call.count, call.element_bytes(), collective);
  if (call.has_input(rank))
    check_buffer(call.input, std::max(input_bytes, own_bytes), name_of(collective), "input buffer");
  if (call.has_output(rank))
    check_buffer(call.output, std::max(output_bytes, own_bytes), name_of(collective),
                 "output buffer");
  if (collective == Collective::reduce_scatter)
    reduce_in_own_block(call, uneven.input.offsets_bytes[rank]);
  submit(*comm, operation, request);
}

}  // namespace ringrun::detail
