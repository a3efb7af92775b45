// MPI's one-sided operations. The usual case has a short path: the same count of one predefined
// type on both sides, in memory that is mapped, in a process without a GPU. Whatever that declines,
// errors too, goes to begin_operation().
#include "bindings/mpi/rma/api.hpp"
#include "bindings/mpi/rma/operation.hpp"

namespace ringrun::detail::mpi {
namespace rma {
namespace {

// The origin's buffer, as the program describes it.
struct OriginBuffer {
  const void* address;
  MPI_Count count;
  MPI_Datatype datatype;

  Buffer checked() const { return buffer_of(address, count, datatype); }
};

struct ShortAccess {
  std::byte* place = nullptr;  // null if the short path declines
  std::size_t bytes = 0;
  const Datatype* type = nullptr;
  Control* control = nullptr;
};

bool is_address(const void* buffer) { return number_of(buffer) > number_of(MPI_IN_PLACE); }

// Negative numbers turn into huge ones, which fail the tests of the range.
[[gnu::always_inline]] inline ShortAccess find_short_access(const Window& window,
                                                            const OriginBuffer& origin,
                                                            const TargetBuffer& buffer) {
  const std::uintptr_t slot = number_of(buffer.datatype) - number_of(MPI_DATATYPE_NULL);
  const auto count = static_cast<std::uint64_t>(buffer.count);
  if (origin.datatype != buffer.datatype || origin.count != buffer.count ||
      !is_address(origin.address) || slot >= kPredefinedTypeSlots || count - 1 > UINT32_MAX ||
      static_cast<unsigned>(buffer.rank) >= static_cast<unsigned>(window.size) ||
      gpu::may_have_driver()) [[unlikely]] {
    return {};
  }
  const Datatype* const type = predefined_types[slot];
  const Target& target = window.targets[buffer.rank];
  if (type == nullptr || !type->dense || !window.is_open_to(target)) [[unlikely]] {
    return {};
  }
  const std::uint64_t bytes = count * type->size;
  std::uint64_t offset_bytes = 0;
  if (__builtin_mul_overflow(static_cast<std::uint64_t>(buffer.displacement), target.disp_unit,
                             &offset_bytes) ||
      offset_bytes >= target.mapped_bytes || bytes > target.mapped_bytes - offset_bytes)
      [[unlikely]] {
    return {};
  }
  std::byte* const place = target.base + offset_bytes;
  if (place == nullptr) __builtin_unreachable();
  return {place, bytes, type, target.control};
}

[[gnu::noinline]] Pending begin_copy(Window& window, Verb verb, OriginBuffer origin,
                                     TargetBuffer target) {
  if (target.rank == MPI_PROC_NULL) return {};
  const Buffer buffer = origin.checked();
  const bool puts = verb == Verb::put;
  return begin_operation(window, {verb, puts ? &buffer : nullptr, puts ? nullptr : &buffer},
                         target);
}

[[gnu::always_inline]] inline Pending put(Window& window, const OriginBuffer& origin,
                                          const TargetBuffer& target) {
  const ShortAccess access = find_short_access(window, origin, target);
  if (access.place == nullptr) return begin_copy(window, Verb::put, origin, target);
  copy_data(access.place, origin.address, access.bytes);
  return {};
}

[[gnu::always_inline]] inline Pending get(Window& window, const OriginBuffer& origin,
                                          const TargetBuffer& target) {
  const ShortAccess access = find_short_access(window, origin, target);
  if (access.place == nullptr) return begin_copy(window, Verb::get, origin, target);
  copy_data(const_cast<void*>(origin.address), access.place, access.bytes);
  return {};
}

Pending accumulate(Window& window, const OriginBuffer& origin, const TargetBuffer& target,
                   MPI_Op op) {
  constexpr std::size_t kMostShortBytes = 1024;
  if (op == MPI_NO_OP)
    fail(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch the target's value");
  if (const ShortAccess access = find_short_access(window, origin, target);
      access.place != nullptr && access.bytes <= kMostShortBytes) {
    const Accumulator apply = accumulator_of(op, *access.type);
    const UpdateLock lock(*access.control, window.world_rank);
    apply(static_cast<const std::byte*>(origin.address), access.place, target.count);
    return {};
  }
  operator_name(op);  // checks it
  if (target.rank == MPI_PROC_NULL) return {};
  const Buffer source = origin.checked();
  return begin_operation(window, {.verb = Verb::accumulate, .source = &source, .op = op}, target);
}

[[gnu::noinline]] Pending get_accumulate(Window& window, OriginBuffer origin, OriginBuffer result,
                                         TargetBuffer target, MPI_Op op) {
  operator_name(op);  // checks it
  if (target.rank == MPI_PROC_NULL) return {};
  const Buffer previous = result.checked();
  Operation operation{.verb = Verb::get_accumulate, .result = &previous, .op = MPI_NO_OP};
  Buffer source{};
  if (op != MPI_NO_OP) source = origin.checked();
  if (source.bytes > 0) {
    operation.source = &source;
    operation.op = op;
  }
  return begin_operation(window, operation, target);
}

// Signed and unsigned integers add alike.
template <typename Word>
[[gnu::always_inline]] inline void fetch_and_add(const Window& window, const ShortAccess& access,
                                                 const void* operand, void* result) {
  Word addend = 0;
  Word previous = 0;
  std::memcpy(&addend, operand, sizeof addend);
  {
    const UpdateLock lock(*access.control, window.world_rank);
    std::memcpy(&previous, access.place, sizeof previous);
    const Word sum = previous + addend;
    std::memcpy(access.place, &sum, sizeof sum);
  }
  std::memcpy(result, &previous, sizeof previous);
}

[[gnu::noinline]] void fetch_and_apply(const Window& window, ShortAccess access, MPI_Op op,
                                       const void* operand, void* result) {
  const Accumulator apply = op != MPI_NO_OP ? accumulator_of(op, *access.type) : nullptr;
  std::array<std::byte, 32> previous;  // the largest type. `result` may be the operand
  {
    const UpdateLock lock(*access.control, window.world_rank);
    copy_data(previous.data(), access.place, access.bytes);
    if (apply != nullptr) apply(static_cast<const std::byte*>(operand), access.place, 1);
  }
  copy_data(result, previous.data(), access.bytes);
}

void check_comparable(MPI_Datatype datatype) {
  const Datatype& type = type_of(datatype);
  const Family family = type.is_predefined() ? type_of(type.basic).family : Family::pair;
  const bool is_comparable = family == Family::signed_integer ||
                             family == Family::unsigned_integer || family == Family::logical;
  if (!is_comparable) {
    fail(MPI_ERR_TYPE, "the datatype must be a predefined integer, logical or byte type");
  }
}

}  // namespace
}  // namespace rma

void api::Put(const void* origin, MPI_Count count, MPI_Datatype datatype, int rank,
              MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
              MPI_Win win) {
  rma::put(rma::window_of(win), {origin, count, datatype},
           {rank, displacement, target_count, target_type});
}

void api::Rput(const void* origin, MPI_Count count, MPI_Datatype datatype, int rank,
               MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win,
               MPI_Request& request) {
  rma::Window& window = rma::window_of(win);
  const rma::Pending pending =
      rma::put(window, {origin, count, datatype}, {rank, displacement, target_count, target_type});
  publish_pending(window, pending, request);
}

void api::Get(void* origin, MPI_Count count, MPI_Datatype datatype, int rank, MPI_Aint displacement,
              MPI_Count target_count, MPI_Datatype target_type, MPI_Win win) {
  rma::get(rma::window_of(win), {origin, count, datatype},
           {rank, displacement, target_count, target_type});
}

void api::Rget(void* origin, MPI_Count count, MPI_Datatype datatype, int rank,
               MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type, MPI_Win win,
               MPI_Request& request) {
  rma::Window& window = rma::window_of(win);
  const rma::Pending pending =
      rma::get(window, {origin, count, datatype}, {rank, displacement, target_count, target_type});
  publish_pending(window, pending, request);
}

void api::Accumulate(const void* origin, MPI_Count count, MPI_Datatype datatype, int rank,
                     MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                     MPI_Op op, MPI_Win win) {
  rma::accumulate(rma::window_of(win), {origin, count, datatype},
                  {rank, displacement, target_count, target_type}, op);
}

void api::Raccumulate(const void* origin, MPI_Count count, MPI_Datatype datatype, int rank,
                      MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                      MPI_Op op, MPI_Win win, MPI_Request& request) {
  rma::Window& window = rma::window_of(win);
  const rma::Pending pending = rma::accumulate(window, {origin, count, datatype},
                                               {rank, displacement, target_count, target_type}, op);
  publish_pending(window, pending, request);
}

void api::Get_accumulate(const void* origin, MPI_Count count, MPI_Datatype datatype, void* result,
                         MPI_Count result_count, MPI_Datatype result_type, int rank,
                         MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                         MPI_Op op, MPI_Win win) {
  rma::get_accumulate(rma::window_of(win), {origin, count, datatype},
                      {result, result_count, result_type},
                      {rank, displacement, target_count, target_type}, op);
}

void api::Rget_accumulate(const void* origin, MPI_Count count, MPI_Datatype datatype, void* result,
                          MPI_Count result_count, MPI_Datatype result_type, int rank,
                          MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                          MPI_Op op, MPI_Win win, MPI_Request& request) {
  rma::Window& window = rma::window_of(win);
  const rma::Pending pending =
      rma::get_accumulate(window, {origin, count, datatype}, {result, result_count, result_type},
                          {rank, displacement, target_count, target_type}, op);
  publish_pending(window, pending, request);
}

void api::Fetch_and_op(const void* origin, void* result, MPI_Datatype datatype, int rank,
                       MPI_Aint displacement, MPI_Op op, MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  const rma::TargetBuffer target{rank, displacement, 1, datatype};
  const rma::ShortAccess access = rma::find_short_access(window, {result, 1, datatype}, target);
  if (access.place == nullptr || (!rma::is_address(origin) && op != MPI_NO_OP)) [[unlikely]] {
    rma::get_accumulate(window, {origin, 1, datatype}, {result, 1, datatype}, target, op);
    return;
  }
  const NativeElement& native = access.type->native;
  if (op == MPI_SUM && (native.operators & operator_bit(MPI_SUM)) != 0 && native.count == 1) {
    if (native.type == RINGRUN_I64 || native.type == RINGRUN_U64) {
      return rma::fetch_and_add<std::uint64_t>(window, access, origin, result);
    }
    if (native.type == RINGRUN_I32 || native.type == RINGRUN_U32) {
      return rma::fetch_and_add<std::uint32_t>(window, access, origin, result);
    }
  }
  rma::fetch_and_apply(window, access, op, origin, result);
}

void api::Compare_and_swap(const void* origin, const void* expected, void* result,
                           MPI_Datatype datatype, int rank, MPI_Aint displacement, MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  rma::check_comparable(datatype);
  if (rank == MPI_PROC_NULL) return;
  const Buffer source = buffer_of(origin, 1, datatype);
  const Buffer previous = buffer_of(result, 1, datatype);
  checked_address(expected, source.bytes);
  const rma::TargetBuffer target{rank, displacement, 1, datatype};
  const rma::ShortAccess access = rma::find_short_access(window, {origin, 1, datatype}, target);
  if (access.place == nullptr) {
    const Buffer compared = buffer_of(expected, 1, datatype);
    begin_operation(
        window, {rma::Verb::compare_and_swap, &source, &previous, MPI_OP_NULL, &compared}, target);
    return;
  }
  const rma::UpdateLock lock(*access.control, window.world_rank);
  rma::compare_and_swap(access.place, access.bytes, origin, expected, result);
}

}  // namespace ringrun::detail::mpi
