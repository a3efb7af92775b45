// A collective within one group, with checked arguments, as the engine runs it.
#pragma once

#include <vector>

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/messages/transfers.hpp"
#include "bindings/mpi/operators/op.hpp"
#include "runtime/api/submission.hpp"
#include "runtime/operators.hpp"

namespace ringrun::detail::mpi {

inline Buffer no_buffer() { return raw_bytes(nullptr, 0); }

// What is not a buffer. Ranks compare only sizes in bytes of data that is moved, since their
// datatypes may differ.
struct CallShape {
  Collective collective;
  int root = 0;
  const Reducer* reducer = nullptr;
  MpiType mpi_type{};  // ranks whose types differ, with no effect on the result, get a warning

  static CallShape reducing(Collective collective, const Reduction& reduction, int root = 0) {
    return {collective, root, &find_reducer(reduction.type, reduction.op), reduction.mpi_type};
  }
  Call call(std::size_t count) const {
    return {.collective = collective,
            .root = root,
            .count = count,
            .reducer = reducer,
            .spelling = {.mpi_type = mpi_type}};
  }
};

// All blocks have one size. A rank of a broadcast has only one of the buffers, and so has the root
// of a scatter in place.
struct EvenCall {
  CallShape shape;
  std::size_t count;  // the engine's elements in a block
  Buffer input;
  Buffer output;
};

// Each side has no block, one, or one for each rank.
struct UnevenCall {
  CallShape shape;
  std::vector<Buffer> inputs;
  std::vector<Buffer> outputs;
  bool in_place = false;
};

// Gives `call` its addresses, where the engine cannot use some buffer as it is.
void stage_buffers(Call& call, Buffer input, Buffer output, const Comm& comm, PackStaging& staging);

// `staging` lasts as long as the operation. Without a `request`, these return when that is done.
[[gnu::always_inline]] inline void begin_call(const EvenCall& even, const Comm& comm,
                                              PackStaging& staging, ringrun_request** request) {
  Operation operation{even.shape.call(even.count)};
  Call& call = operation.call;
  const bool scatters_in_place = even.shape.collective == Collective::reduce_scatter &&
                                 even.input.origin == even.output.origin;
  if (even.input.is_one_run() && even.output.is_one_run() && !scatters_in_place) [[likely]] {
    call.input = even.input.first_byte();
    call.output = even.output.first_byte();
  } else {
    stage_buffers(call, even.input, even.output, comm, staging);
  }
  if (even.shape.collective == Collective::broadcast) {
    call.input = call.output = even.input.bytes > 0 ? displace(call.input, 0) : call.output;
  } else if (even.shape.collective == Collective::scatter && even.output.bytes == 0) {
    call.output = displace(call.input, static_cast<MPI_Count>(even.count * even.shape.root));
  }
  submit_even(comm.native, operation, request);
}

void begin_call(const UnevenCall& uneven, const Comm& comm, PackStaging& staging,
                ringrun_request** request);

}  // namespace ringrun::detail::mpi
