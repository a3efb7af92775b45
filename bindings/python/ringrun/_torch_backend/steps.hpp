// PyTorch's calls as calls of the library. Each function checks its arguments and starts nothing.
#pragma once

#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "block.hpp"
#include "elements.hpp"

namespace ringrun::pytorch {

// One call of the library. A call that works in place has only an input.
struct Step {
  using Call = std::function<int(ringrun_comm*, void* input, void* output, ringrun_request**)>;

  Block input;
  Block output;
  // The dtype that ranks must agree on, beyond what the library compares. Bytes add nothing.
  c10::ScalarType named_dtype = c10::kByte;
  Call call;
};

// A rank's place in its group.
struct Place {
  int rank;
  int size;

  int checked(std::int64_t peer) const {
    TORCH_CHECK_VALUE(peer >= 0 && peer < size, "there is no rank ", peer, " in a group of ", size);
    return int(peer);
  }
};

using Sizes = std::vector<std::size_t>;

// Plain bytes and empty tensors fit any dtype.
inline c10::ScalarType common_dtype(const Block& input, const Block& output) {
  const auto fits_any = [](const Block& block) {
    return block.dtype() == c10::kByte || block.bytes() == 0;
  };
  TORCH_CHECK_TYPE(input.dtype() == output.dtype() || fits_any(input) || fits_any(output),
                   "the input and the output have different types, ", name_of(input.dtype()),
                   " and ", name_of(output.dtype()));
  if (fits_any(input) && !fits_any(output)) return output.dtype();
  return input.exists() ? input.dtype() : output.dtype();
}

inline Step moving(Block input, Block output, Step::Call call) {
  const c10::ScalarType dtype = common_dtype(input, output);
  return {std::move(input), std::move(output), dtype, std::move(call)};
}

inline void check_bytes(const char* what, std::size_t bytes, std::size_t expected_bytes) {
  TORCH_CHECK_VALUE(bytes == expected_bytes, what, " has ", bytes, " bytes, but must have ",
                    expected_bytes);
}

inline void check_length(const Place& place, at::TensorList list) {
  TORCH_CHECK_VALUE(std::ssize(list) == place.size, "expected a tensor for each of ", place.size,
                    " ranks, but the list has ", list.size());
}

// The bytes of each rank's part of a list with a tensor for each rank.
inline Sizes list_parts(const Place& place, at::TensorList list) {
  check_length(place, list);
  Sizes parts;
  for (const at::Tensor& tensor : list) parts.push_back(tensor.nbytes());
  return parts;
}

// The same for a list, or for a single tensor that has equal parts.
inline Sizes parts_of(const Place& place, const Block& whole) {
  if (whole.tensors().size() > 1) return list_parts(place, whole.tensors());
  TORCH_CHECK_VALUE(whole.tensors()[0].numel() % place.size == 0, "a tensor of shape ",
                    whole.tensors()[0].sizes(), " has no ", place.size, " equal parts");
  return Sizes(std::size_t(place.size), whole.bytes() / place.size);
}

// The same for a tensor that is split along its first dimension: equally, if there are no `rows`.
inline Sizes row_parts(const Place& place, const at::Tensor& tensor, std::vector<int64_t> rows) {
  const std::int64_t length = tensor.dim() > 0 ? tensor.size(0) : 1;
  if (rows.empty()) rows.assign(place.size, length / place.size);
  TORCH_CHECK_VALUE(std::ssize(rows) == place.size && std::ranges::min(rows) >= 0 &&
                        std::reduce(rows.begin(), rows.end()) == length,
                    "cannot split a tensor of shape ", tensor.sizes(), " among ", place.size,
                    " ranks as ", c10::IntArrayRef(rows), " rows");
  Sizes parts;
  for (const std::int64_t count : rows)
    parts.push_back(count == 0 ? 0 : tensor.nbytes() / length * count);
  return parts;
}

inline bool are_equal(const Sizes& parts) {
  return std::ranges::count(parts, parts[0]) == std::ssize(parts);
}

inline Step all_reduce_step(const at::Tensor& tensor, const c10d::ReduceOp& op) {
  const Reduction how(tensor.scalar_type(), op);
  Block data(tensor, Access::update);
  const std::size_t count = data.bytes() / how.value_bytes;
  return {std::move(data),
          {},
          how.named_dtype,
          [count, type = how.type, op = how.op](auto* comm, void* in, void*, auto** request) {
            return ringrun_all_reduce(comm, in, in, count, type, op, request);
          }};
}

inline Step reduce_step(const Place& place, const at::Tensor& tensor, const c10d::ReduceOp& op,
                        int root) {
  const Reduction how(tensor.scalar_type(), op);
  Block data(tensor, place.rank == root ? Access::update : Access::read);
  const std::size_t count = data.bytes() / how.value_bytes;
  return {std::move(data), {}, how.named_dtype, [=](auto* comm, void* in, void*, auto** request) {
            return ringrun_reduce(comm, in, in, count, how.type, how.op, root, request);
          }};
}

inline Step reduce_scatter_step(const Place& place, const at::Tensor& result, at::TensorList whole,
                                const c10d::ReduceOp& op) {
  Block input(whole, Access::read), output(result, Access::write);
  const Reduction how(common_dtype(input, output), op);
  Sizes counts = parts_of(place, input);
  check_bytes("the output", output.bytes(), counts[place.rank]);
  for (std::size_t& count : counts) count /= how.value_bytes;
  return {std::move(input), std::move(output), how.named_dtype,
          [how, counts = std::move(counts)](auto* comm, void* in, void* out, auto** request) {
            if (are_equal(counts))
              return ringrun_reduce_scatter(comm, in, out, counts[0], how.type, how.op, request);
            return ringrun_reduce_scatter_v(comm, in, out, counts.data(), how.type, how.op,
                                            request);
          }};
}

inline Step barrier_step() {
  return moving({}, {}, [](auto* comm, void*, void*, auto** request) {
    return ringrun_barrier(comm, request);
  });
}

// It involves no other rank, and ends when the group's earlier collectives have.
inline Step fence_step() {
  return moving({}, {}, [](auto* comm, void*, void*, auto** request) {
    return ringrun_private_copy(comm, nullptr, 0, nullptr, 0, request);
  });
}

inline Step broadcast_step(const Place& place, const at::Tensor& tensor, int root) {
  Block data(tensor, place.rank == root ? Access::read : Access::write);
  const std::size_t bytes = data.bytes();
  return moving(std::move(data), {}, [=](auto* comm, void* in, void*, auto** request) {
    return ringrun_broadcast(comm, in, bytes, root, request);
  });
}

inline Step all_gather_step(const Place& place, at::TensorList whole, const at::Tensor& own) {
  Block input(own, Access::read), output(whole, Access::write);
  const c10::ScalarType dtype = common_dtype(input, output);
  Sizes parts = parts_of(place, output);
  check_bytes("the input", input.bytes(), parts[place.rank]);
  return {std::move(input), std::move(output), dtype,
          [parts = std::move(parts)](auto* comm, void* in, void* out, auto** request) {
            if (are_equal(parts)) return ringrun_all_gather(comm, in, out, parts[0], request);
            return ringrun_all_gather_v(comm, in, out, parts.data(), nullptr, request);
          }};
}

// The buffer of a gather or scatter that only the root has.
inline Block roots_block(const Place& place, at::TensorList whole, Access access,
                         std::size_t part_bytes) {
  Block block(whole, access);
  for (const std::size_t bytes : parts_of(place, block))
    check_bytes("each rank's part", bytes, part_bytes);
  return block;
}

inline Step gather_step(const Place& place, at::TensorList whole, const at::Tensor& own, int root) {
  Block input(own, Access::read);
  const std::size_t bytes = input.bytes();
  return moving(std::move(input),
                place.rank == root ? roots_block(place, whole, Access::write, bytes) : Block(),
                [=](auto* comm, void* in, void* out, auto** request) {
                  return ringrun_gather(comm, in, out, bytes, root, request);
                });
}

inline Step scatter_step(const Place& place, const at::Tensor& own, at::TensorList whole,
                         int root) {
  Block output(own, Access::write);
  const std::size_t bytes = output.bytes();
  return moving(place.rank == root ? roots_block(place, whole, Access::read, bytes) : Block(),
                std::move(output), [=](auto* comm, void* in, void* out, auto** request) {
                  return ringrun_scatter(comm, in, out, bytes, root, request);
                });
}

// Always the uneven form: a rank whose own parts are equal cannot know that all are.
inline Step all_to_all_step(const Place& place, Block output, Sizes received, Block input,
                            Sizes sent) {
  check_bytes("this rank's own part of the output", received[place.rank], sent[place.rank]);
  input.stage_if_it_overlaps(output);
  return moving(std::move(input), std::move(output),
                [sent = std::move(sent), received = std::move(received)](
                    auto* comm, void* in, void* out, auto** request) {
                  return ringrun_all_to_all_v(comm, in, sent.data(), nullptr, out, received.data(),
                                              nullptr, request);
                });
}

inline Step send_step(const at::Tensor& tensor, int destination, int tag) {
  Block data(tensor, Access::read);
  const std::size_t bytes = data.bytes();
  return moving(std::move(data), {}, [=](auto* comm, void* in, void*, auto** request) {
    return ringrun_send(comm, in, bytes, destination, tag, request);
  });
}

inline Step recv_step(const at::Tensor& tensor, int source, int tag) {
  Block data(tensor, Access::update);  // a short message leaves the rest as it is
  const std::size_t bytes = data.bytes();
  return moving(std::move(data), {}, [=](auto* comm, void* in, void*, auto** request) {
    return ringrun_recv(comm, in, bytes, source, tag, nullptr, request);
  });
}

}  // namespace ringrun::pytorch
