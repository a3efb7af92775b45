#include "bindings/mpi/datatypes/parameterized_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <map>
#include <mutex>
#include <tuple>

#include "bindings/mpi/datatypes/api.hpp"
#include "bindings/mpi/datatypes/builder.hpp"

namespace ringrun::detail::mpi {
namespace {

// Equal arguments must give the same handle. `make` returns the type with its recipe.
template <typename Make>
Datatype& remembered_type(int combiner, MPI_Count first, MPI_Count second, Make make) {
  static std::mutex mutex;
  static auto& types = *new std::map<std::tuple<int, MPI_Count, MPI_Count>, Ref<Datatype>>;
  const std::lock_guard lock(mutex);
  Ref<Datatype>& type = types[{combiner, first, second}];
  if (!type) {
    type = make();
    type->make_predefined();
    type->committed = true;
    type->depth = 0;
  }
  return *type;
}

MPI_Datatype fortran_kind(int combiner, const std::vector<MPI_Count>& arguments,
                          MPI_Datatype named) {
  return publish_type(remembered_type(combiner, arguments.front(), arguments.back(), [&] {
    auto type = TypeBuilder().add(type_of(named)).finish();
    type->recipe = {.combiner = combiner, .arguments = arguments};
    return type;
  }));
}

struct RealKind {
  int digits;          // decimal
  int exponent_range;  // decimal, both ways
  MPI_Datatype real;
  MPI_Datatype complex;
};

// The least precise kind that will do, as SELECTED_REAL_KIND chooses. x86 has its 80-bit one.
RealKind select_real_kind(int digits, int exponent_range) {
  if (digits == MPI_UNDEFINED && exponent_range == MPI_UNDEFINED) {
    fail(MPI_ERR_ARG, "p and r cannot both be MPI_UNDEFINED");
  }
  const RealKind kinds[] = {
    {6, 37, MPI_REAL4, MPI_COMPLEX8},
    {15, 307, MPI_REAL8, MPI_COMPLEX16},
#if LDBL_MANT_DIG == 64
    {18, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
#endif
    {33, 4931, MPI_REAL16, MPI_COMPLEX32},
  };
  for (const RealKind& kind : kinds) {
    if (digits <= kind.digits && exponent_range <= kind.exponent_range) return kind;
  }
  fail(MPI_ERR_ARG, "no real kind has more than 33 digits, or an exponent range over 4931");
}

bool is_integer_type(const Datatype& type) {
  return type.family == Family::signed_integer || type.family == Family::unsigned_integer;
}

Datatype* find_named_pair(const Datatype& value, const Datatype& index) {
  const auto* found = std::ranges::find_if(predefined_types, [&](const Datatype* type) {
    return type != nullptr && type->family == Family::pair &&
           type->members.front().type.get() == &value && type->members.back().type.get() == &index;
  });
  return found != predefined_types.end() ? *found : nullptr;
}

}  // namespace

Datatype* value_index_type(Datatype& value, Datatype& index) {
  if (Datatype* named = find_named_pair(value, index)) return named;
  const bool is_ordered = (is_integer_type(value) && value.size <= 8) ||
                          (value.family == Family::real && (value.size == 4 || value.size == 8)) ||
                          value.family == Family::long_double;
  if (!is_ordered || !is_integer_type(index) || index.size > 8) return nullptr;
  return &remembered_type(
      MPI_COMBINER_VALUE_INDEX, number_of(value.basic), number_of(index.basic), [&] {
        auto pair = make_pair_type(value, index);
        pair->basic = handle_of<MPI_Datatype>(*pair);
        pair->recipe = {.combiner = MPI_COMBINER_VALUE_INDEX, .types = {Ref(value), Ref(index)}};
        return pair;
      });
}

void api::Type_get_value_index(MPI_Datatype value_type, MPI_Datatype index_type,
                               MPI_Datatype& pair_type) {
  Datatype* pair = value_index_type(type_of(value_type), type_of(index_type));
  pair_type = pair != nullptr ? publish_type(*pair) : MPI_DATATYPE_NULL;
}

void api::Type_create_f90_real(int p, int r, MPI_Datatype& newtype) {
  newtype = fortran_kind(MPI_COMBINER_F90_REAL, {p, r}, select_real_kind(p, r).real);
}

void api::Type_create_f90_complex(int p, int r, MPI_Datatype& newtype) {
  newtype = fortran_kind(MPI_COMBINER_F90_COMPLEX, {p, r}, select_real_kind(p, r).complex);
}

void api::Type_create_f90_integer(int r, MPI_Datatype& newtype) {
  const std::pair<int, MPI_Datatype> kinds[] = {{2, MPI_INTEGER1},
                                                {4, MPI_INTEGER2},
                                                {9, MPI_INTEGER4},
                                                {18, MPI_INTEGER8},
                                                {38, MPI_INTEGER16}};
  const auto* kind = std::ranges::find_if(kinds, [r](const auto& each) { return r <= each.first; });
  if (kind == std::end(kinds)) fail_value(MPI_ERR_ARG, "r", r, "no integer has over 38 digits");
  newtype = fortran_kind(MPI_COMBINER_F90_INTEGER, {r}, kind->second);
}

void api::Type_match_size(int typeclass, int size, MPI_Datatype& datatype) {
  const auto choose = [size](const char* what, std::initializer_list<MPI_Datatype> handles) {
    for (const MPI_Datatype handle : handles) {
      if (type_of(handle).size == size) return handle;
    }
    fail(MPI_ERR_ARG, fmt::format("no {} type has a size of {} bytes", what, size));
  };
  if (typeclass == MPI_TYPECLASS_INTEGER) {
    datatype =
        choose("integer", {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16});
  } else if (typeclass == MPI_TYPECLASS_REAL) {
    datatype = choose("real", {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16});
  } else if (typeclass == MPI_TYPECLASS_COMPLEX) {
    datatype = choose("complex", {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32});
  } else if (typeclass == MPIX_TYPECLASS_LOGICAL) {
    datatype =
        choose("logical", {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8, MPI_LOGICAL16});
  } else {
    fail_value(MPI_ERR_ARG, "the type class", typeclass, "must be an MPI_TYPECLASS_ constant");
  }
}

}  // namespace ringrun::detail::mpi
