// The C API moves contiguous bytes. A contiguous buffer is passed to it directly, and any other as
// a packed copy that lasts as long as the operation.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bindings/mpi/datatypes/datatype.hpp"
#include "gpu/memory.hpp"

namespace ringrun::detail::mpi {

inline const void* checked_address(const void* address, std::size_t bytes) {
  if (number_of(address) <= number_of(MPI_IN_PLACE) && bytes > 0) [[unlikely]] {
    fail(MPI_ERR_BUFFER,
         address == nullptr ? "a buffer is NULL" : "MPI_IN_PLACE is not allowed for this buffer");
  }
  return address;
}

// A buffer as the program describes it. It may be on a GPU.
struct Buffer {
  const void* origin;
  std::size_t count;
  Datatype* type;
  std::size_t bytes;

  bool is_one_run() const { return type->is_one_run(count) || bytes == 0; }
  std::byte* first_byte() const { return displace(origin, type->true_lower_bound); }
  // That of its first byte. It fails if the buffer's ends are in different kinds of memory.
  gpu::Allocation allocation() const {
    if (!gpu::may_have_driver()) [[likely]] {
      return {};
    }
    return find_allocation();
  }
  bool is_on_gpu() const { return bool(allocation()); }
  gpu::Allocation find_allocation() const;

  // `packed` is host memory.
  void pack_into(std::byte* packed) const;
  void unpack_from(const std::byte* packed, std::size_t packed_bytes) const;

  // Block `index` of an array of buffers like this one.
  Buffer block(int index) const {
    const MPI_Count offset_bytes = static_cast<MPI_Count>(count) * type->extent * index;
    return {displace(origin, offset_bytes), count, type, bytes};
  }
  // The whole of such an array.
  Buffer times(int blocks) const {
    const auto total_bytes = checked_product(static_cast<MPI_Count>(bytes), blocks);
    return {origin, count * blocks, type, static_cast<std::size_t>(total_bytes)};
  }
};

inline Buffer raw_bytes(const void* data, std::size_t bytes) {
  return {data, bytes, &type_of(MPI_BYTE), bytes};
}

// Programs pass MPI_DATATYPE_NULL with a count of 0, which does no harm. Any other count fails.
Datatype& stand_in_for_null_type(MPI_Count count);

inline Buffer buffer_of(const void* origin, MPI_Count count, MPI_Datatype datatype) {
  Datatype& type =
      datatype == MPI_DATATYPE_NULL ? stand_in_for_null_type(count) : committed_type_of(datatype);
  const Buffer buffer{origin, static_cast<std::size_t>(count), &type, bytes_of(count, type)};
  checked_address(buffer.first_byte(), buffer.bytes);
  return buffer;
}

// A block for each rank, as the _v calls of the C API take them.
struct RankBlocks {
  std::byte* base = nullptr;
  std::vector<std::size_t> bytes;
  std::vector<std::ptrdiff_t> offsets;
};

class PackStaging {
 public:
  const std::byte* input(const Buffer& buffer) {
    return buffer.is_one_run() ? buffer.first_byte() : packed_copy(buffer);
  }
  std::byte* output(const Buffer& buffer) {
    return buffer.is_one_run() ? buffer.first_byte() : staged_output(buffer);
  }
  const std::byte* packed_copy(const Buffer& buffer);
  std::byte* staged_output(const Buffer& buffer);

  RankBlocks input(std::span<const Buffer> buffers);
  RankBlocks output(std::span<const Buffer> buffers);
  RankBlocks packed_copy(std::span<const Buffer> buffers);
  RankBlocks staged_output(std::span<const Buffer> buffers);

  // Keeps something else alive that the operation uses.
  void hold(std::shared_ptr<const void> object);

  // Unpacks the outputs, or no more than `bytes` of them, and frees all copies.
  void deliver(std::size_t bytes = SIZE_MAX) {
    if (state_ != nullptr) [[unlikely]] {
      unpack_outputs(bytes);
    }
  }
  std::size_t copied_bytes() const { return state_ != nullptr ? state_->copied_bytes : 0; }
  bool has_outputs() const { return state_ != nullptr && !state_->outputs.empty(); }

 private:
  struct Output {
    const std::byte* packed;
    Buffer buffer;
    Ref<Datatype> type;
  };
  struct State {
    std::vector<std::unique_ptr<std::byte[]>> copies;
    std::size_t copied_bytes = 0;
    std::vector<Output> outputs;
    std::vector<std::shared_ptr<const void>> held;
  };
  // Out of line, so that a call without copies inlines a single test.
  struct DeleteState {
    void operator()(State* state) const;
  };

  State& state();
  std::byte* allocate(std::size_t bytes);
  RankBlocks allocate_blocks(std::span<const Buffer> buffers);
  void unpack_outputs(std::size_t bytes);

  std::unique_ptr<State, DeleteState> state_;
};

}  // namespace ringrun::detail::mpi
