#include "runtime/api/boundary.hpp"
#include "runtime/api/submission.hpp"
#include "runtime/operators.hpp"

using namespace ringrun::detail;

namespace {

const std::byte* as_input(const void* pointer) { return static_cast<const std::byte*>(pointer); }
std::byte* as_output(void* pointer) { return static_cast<std::byte*>(pointer); }

template <typename Function, typename... Arguments>
[[gnu::cold, gnu::noinline]] ringrun_status trace_collective(const Call& call, bool is_uneven,
                                                             Function function,
                                                             Arguments... arguments) {
  TracedArguments shown;
  if (!is_uneven && call.collective != Collective::barrier)
    (reduces(call.collective) ? shown.count : shown.bytes) = static_cast<std::int64_t>(call.count);
  if (has_root(call.collective)) shown.root = call.root;
  std::array<char, 32> name{};
  const std::size_t length = name_of(call.collective).copy(name.data(), name.size() - 3);
  if (is_uneven) std::string_view("_v").copy(name.data() + length, 2);
  return call_traced(name.data(), shown, function, arguments...);
}

ringrun_status reduce_even(ringrun_comm* comm, Operation&& operation, ringrun_type type,
                           ringrun_op op, ringrun_request** request) {
  if (TracedCall::is_wanted())
    return trace_collective(operation.call, false, reduce_even, comm, operation, type, op, request);
  return guarded([&] {
    operation.call.reducer = &find_reducer(type, op);
    submit_even(comm, operation, request);
  });
}

ringrun_status move_even(ringrun_comm* comm, Operation&& operation, ringrun_request** request) {
  if (TracedCall::is_wanted())
    return trace_collective(operation.call, false, move_even, comm, operation, request);
  return guarded([&] { submit_even(comm, operation, request); });
}

ringrun_status move_uneven(ringrun_comm* comm, const Operation& operation,
                           const BlockArrays& inputs, const BlockArrays& outputs,
                           ringrun_request** request) {
  if (TracedCall::is_wanted())
    return trace_collective(operation.call, true, move_uneven, comm, operation, inputs, outputs,
                            request);
  return guarded([&] { submit_uneven(comm, operation, inputs, outputs, request); });
}

}  // namespace

ringrun_status ringrun_all_reduce(ringrun_comm* comm, const void* input, void* output, size_t count,
                                  ringrun_type type, ringrun_op op, ringrun_request** request) {
  return reduce_even(comm, {{Collective::all_reduce, 0, as_input(input), as_output(output), count}},
                     type, op, request);
}

ringrun_status ringrun_reduce(ringrun_comm* comm, const void* input, void* output, size_t count,
                              ringrun_type type, ringrun_op op, int root,
                              ringrun_request** request) {
  return reduce_even(comm, {{Collective::reduce, root, as_input(input), as_output(output), count}},
                     type, op, request);
}

ringrun_status ringrun_reduce_scatter(ringrun_comm* comm, const void* input, void* output,
                                      size_t count, ringrun_type type, ringrun_op op,
                                      ringrun_request** request) {
  return reduce_even(comm,
                     {{Collective::reduce_scatter, 0, as_input(input), as_output(output), count}},
                     type, op, request);
}

ringrun_status ringrun_reduce_scatter_v(ringrun_comm* comm, const void* input, void* output,
                                        const size_t* counts, ringrun_type type, ringrun_op op,
                                        ringrun_request** request) {
  if (TracedCall::is_wanted())
    return call_traced("reduce_scatter_v", {}, ringrun_reduce_scatter_v, comm, input, output,
                       counts, type, op, request);
  return guarded([&] {
    submit_uneven(comm,
                  {{Collective::reduce_scatter, 0, as_input(input), as_output(output), 0,
                    &find_reducer(type, op)}},
                  {counts}, {}, request);
  });
}

ringrun_status ringrun_scan(ringrun_comm* comm, const void* input, void* output, size_t count,
                            ringrun_type type, ringrun_op op, ringrun_request** request) {
  return reduce_even(comm, {{Collective::scan, 0, as_input(input), as_output(output), count}}, type,
                     op, request);
}

ringrun_status ringrun_exclusive_scan(ringrun_comm* comm, const void* input, void* output,
                                      size_t count, ringrun_type type, ringrun_op op,
                                      ringrun_request** request) {
  return reduce_even(comm,
                     {{Collective::exclusive_scan, 0, as_input(input), as_output(output), count}},
                     type, op, request);
}

ringrun_status ringrun_barrier(ringrun_comm* comm, ringrun_request** request) {
  return move_even(comm, {{Collective::barrier}}, request);
}

ringrun_status ringrun_broadcast(ringrun_comm* comm, void* data, size_t bytes, int root,
                                 ringrun_request** request) {
  return move_even(comm, {{Collective::broadcast, root, as_input(data), as_output(data), bytes}},
                   request);
}

ringrun_status ringrun_all_gather(ringrun_comm* comm, const void* input, void* output, size_t bytes,
                                  ringrun_request** request) {
  return move_even(comm, {{Collective::all_gather, 0, as_input(input), as_output(output), bytes}},
                   request);
}

ringrun_status ringrun_all_gather_v(ringrun_comm* comm, const void* input, void* output,
                                    const size_t* output_bytes, const ptrdiff_t* output_offsets,
                                    ringrun_request** request) {
  return move_uneven(comm, {{Collective::all_gather, 0, as_input(input), as_output(output)}}, {},
                     {output_bytes, output_offsets}, request);
}

ringrun_status ringrun_gather(ringrun_comm* comm, const void* input, void* output, size_t bytes,
                              int root, ringrun_request** request) {
  return move_even(comm, {{Collective::gather, root, as_input(input), as_output(output), bytes}},
                   request);
}

ringrun_status ringrun_gather_v(ringrun_comm* comm, const void* input, size_t input_bytes,
                                void* output, const size_t* output_bytes,
                                const ptrdiff_t* output_offsets, int root,
                                ringrun_request** request) {
  return move_uneven(comm,
                     {{Collective::gather, root, as_input(input), as_output(output), input_bytes}},
                     {}, {output_bytes, output_offsets}, request);
}

ringrun_status ringrun_scatter(ringrun_comm* comm, const void* input, void* output, size_t bytes,
                               int root, ringrun_request** request) {
  return move_even(comm, {{Collective::scatter, root, as_input(input), as_output(output), bytes}},
                   request);
}

ringrun_status ringrun_scatter_v(ringrun_comm* comm, const void* input, const size_t* input_bytes,
                                 const ptrdiff_t* input_offsets, void* output, size_t output_bytes,
                                 int root, ringrun_request** request) {
  return move_uneven(
      comm, {{Collective::scatter, root, as_input(input), as_output(output), output_bytes}},
      {input_bytes, input_offsets}, {}, request);
}

ringrun_status ringrun_all_to_all(ringrun_comm* comm, const void* input, void* output, size_t bytes,
                                  ringrun_request** request) {
  return move_even(comm, {{Collective::all_to_all, 0, as_input(input), as_output(output), bytes}},
                   request);
}

ringrun_status ringrun_all_to_all_v(ringrun_comm* comm, const void* input,
                                    const size_t* input_bytes, const ptrdiff_t* input_offsets,
                                    void* output, const size_t* output_bytes,
                                    const ptrdiff_t* output_offsets, ringrun_request** request) {
  return move_uneven(comm, {{Collective::all_to_all, 0, as_input(input), as_output(output)}},
                     {input_bytes, input_offsets}, {output_bytes, output_offsets}, request);
}
