// A name has 4 bits for the operator, 4 for the index of a pair that has no handle of its own, and
// 8 for the type, or for that pair's value.
#include "bindings/mpi/rma/update.hpp"

#include <algorithm>
#include <bit>

#include "bindings/mpi/datatypes/parameterized_types.hpp"

namespace ringrun::detail::mpi::rma {
namespace {

static_assert(kPredefinedTypeSlots == 256);

const std::array<MPI_Op, 14> kUpdateOperators{
    MPI_SUM, MPI_MIN,  MPI_MAX,  MPI_PROD,   MPI_BAND,   MPI_BOR,     MPI_BXOR,
    MPI_LOR, MPI_LAND, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP};
const std::array<MPI_Datatype, 9> kIndexTypes{MPI_DATATYPE_NULL, MPI_INT8_T,   MPI_INT16_T,
                                              MPI_INT32_T,       MPI_INT64_T,  MPI_UINT8_T,
                                              MPI_UINT16_T,      MPI_UINT32_T, MPI_UINT64_T};

std::uintptr_t slot_of_basic(const Datatype& type) {
  return number_of(type.basic) - number_of(MPI_DATATYPE_NULL);
}

}  // namespace

Update update_of(MPI_Op op, const Datatype& basic) {
  return {op == MPI_NO_OP ? nullptr : accumulator_of(op, basic),
          static_cast<std::size_t>(basic.size)};
}

std::uint16_t name_update(MPI_Op op, const Datatype& basic) {
  const auto op_number =
      static_cast<std::size_t>(std::ranges::find(kUpdateOperators, op) - kUpdateOperators.begin());
  std::size_t index_number = 0;
  std::size_t slot = slot_of_basic(basic);
  if (slot >= kPredefinedTypeSlots) {
    const Datatype& index = type_of(basic.members.back().type->basic);
    index_number = (index.family == Family::signed_integer ? 1 : 5) +
                   std::countr_zero(static_cast<unsigned>(index.size));
    slot = slot_of_basic(*basic.members.front().type);
  }
  return static_cast<std::uint16_t>(op_number << 12 | index_number << 8 | slot);
}

Update update_named(std::uint16_t name) {
  Datatype& type =
      type_of(reinterpret_cast<MPI_Datatype>(number_of(MPI_DATATYPE_NULL) + name % 256));
  const MPI_Datatype index = kIndexTypes.at(name >> 8 & 15);
  return update_of(kUpdateOperators.at(name >> 12),
                   index == MPI_DATATYPE_NULL ? type : *value_index_type(type, type_of(index)));
}

}  // namespace ringrun::detail::mpi::rma
