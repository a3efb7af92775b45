#include <cstdlib>

#include "bindings/mpi/datatypes/cursor.hpp"
#include "bindings/mpi/datatypes/serialization.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringrun::detail::mpi;
  Ref<Datatype> type;
  try {
    type = deserialize(std::as_bytes(std::span(data, size)));
  } catch (const MpiError&) {
    return 0;
  }
  // Whatever is accepted stays within its true bounds, which a window's target relies on.
  TypeCursor cursor(*type, 1);
  for (const MPI_Count start : {MPI_Count{0}, type->size / 3, type->size - 100}) {
    cursor.seek(start);
    for (int round = 0; round < 100 && cursor.remaining_bytes() > 0; ++round) {
      const Runs runs = cursor.next(INT64_MAX);
      for (const MPI_Count run : {MPI_Count{0}, runs.repeats - 1}) {
        const MPI_Count at = runs.offset_bytes + run * runs.stride_bytes - type->true_lower_bound;
        if (runs.bytes < 1 || at < 0 || at + runs.bytes > type->true_extent) std::abort();
      }
    }
  }
  if (type->size <= 4096 && type->true_extent <= 65536) {
    std::vector<std::byte> memory(type->true_extent);
    std::vector<std::byte> packed(type->size);
    const auto origin = number_of(memory.data()) - type->true_lower_bound;
    unpack(packed.data(), packed.size(), reinterpret_cast<void*>(origin), *type);
  }
  const auto form = serialize(*type);
  if (serialize(*deserialize(form)) != form) std::abort();
  return 0;
}
