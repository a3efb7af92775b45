// The predefined datatypes. Fortran's have the sizes that its compilers use by default.
#include <bit>
#include <type_traits>

#include "bindings/mpi/datatypes/builder.hpp"
#include "collectives/mpi_names.hpp"

namespace ringrun::detail::mpi {
namespace {

class TypeTable {
 public:
  std::array<Datatype*, kPredefinedTypeSlots> types{};

  Datatype& number(MPI_Datatype handle, const char* name, Family family, MPI_Count bytes,
                   NativeElement native = {}) {
    auto* type = new Datatype;
    type->size = type->extent = type->true_extent = type->external32_bytes = bytes;
    const bool is_complex = family == Family::complex || family == Family::long_double_complex;
    type->alignment = is_complex ? bytes / 2 : bytes;
    type->basic_elements = 1;
    type->family = family;
    type->native = native;
    set_layout(*type, {.bytes = bytes});
    install(handle, name, *type);
    return *type;
  }

  template <typename Number>
  Datatype& integer(MPI_Datatype handle, const char* name) {
    // The C API lists its integers by width, each signed one before its unsigned twin.
    const int type = RINGRUN_I8 + 2 * std::countr_zero(sizeof(Number)) + std::is_unsigned_v<Number>;
    return number(handle, name,
                  std::is_signed_v<Number> ? Family::signed_integer : Family::unsigned_integer,
                  sizeof(Number), {type, arithmetic_ | bitwise_ | logical_});
  }

  void logical(MPI_Datatype handle, const char* name, ringrun_type type, MPI_Count bytes) {
    number(handle, name, Family::logical, bytes, {type, logical_});
  }

  void real(MPI_Datatype handle, const char* name, ringrun_type type, MPI_Count bytes) {
    number(handle, name, Family::real, bytes, {type, arithmetic_});
  }

  // A complex sum is a real sum of twice as many elements.
  void complex(MPI_Datatype handle, const char* name, ringrun_type half, MPI_Count half_bytes) {
    number(handle, name, Family::complex, 2 * half_bytes, {half, operator_bit(MPI_SUM), 2});
  }

  void pair(MPI_Datatype handle, const char* name, MPI_Datatype value, MPI_Datatype index) {
    install(handle, name, *make_pair_type(*at(value), *at(index)));
  }

  void marker(MPI_Datatype handle, const char* name, bool Datatype::*has_marker) {
    auto* type = new Datatype;
    type->*has_marker = true;
    install(handle, name, *type);
  }

 private:
  Datatype*& at(MPI_Datatype handle) {
    return types[number_of(handle) - number_of(MPI_DATATYPE_NULL)];
  }

  void install(MPI_Datatype handle, const char* name, Datatype& type) {
    type.make_predefined();
    type.committed = true;
    type.basic = handle;
    type.name = name;
    type.native.mpi_type = find_mpi_type(name);
    at(handle) = &type;
  }

  std::uint32_t arithmetic_ = operator_bit(MPI_SUM) | operator_bit(MPI_PROD) |
                              operator_bit(MPI_MIN) | operator_bit(MPI_MAX);
  std::uint32_t bitwise_ = operator_bit(MPI_BAND) | operator_bit(MPI_BOR) | operator_bit(MPI_BXOR);
  std::uint32_t logical_ = operator_bit(MPI_LAND) | operator_bit(MPI_LOR) | operator_bit(MPI_LXOR);
};

#define NAMED(handle) handle, #handle

void add_c_types(TypeTable& table) {
  table.integer<MPI_Aint>(NAMED(MPI_AINT));
  table.integer<MPI_Count>(NAMED(MPI_COUNT));
  table.integer<MPI_Offset>(NAMED(MPI_OFFSET));
  table.integer<char>(NAMED(MPI_CHAR));
  table.integer<signed char>(NAMED(MPI_SIGNED_CHAR));
  table.integer<unsigned char>(NAMED(MPI_UNSIGNED_CHAR));
  table.integer<unsigned char>(NAMED(MPI_BYTE));
  table.integer<short>(NAMED(MPI_SHORT));
  table.integer<unsigned short>(NAMED(MPI_UNSIGNED_SHORT));
  table.integer<int>(NAMED(MPI_INT));
  table.integer<unsigned>(NAMED(MPI_UNSIGNED));
  table.integer<long>(NAMED(MPI_LONG)).external32_bytes = 4;
  table.integer<unsigned long>(NAMED(MPI_UNSIGNED_LONG)).external32_bytes = 4;
  table.integer<long long>(NAMED(MPI_LONG_LONG_INT));
  table.integer<unsigned long long>(NAMED(MPI_UNSIGNED_LONG_LONG));
  table.integer<std::int8_t>(NAMED(MPI_INT8_T));
  table.integer<std::uint8_t>(NAMED(MPI_UINT8_T));
  table.integer<std::int16_t>(NAMED(MPI_INT16_T));
  table.integer<std::uint16_t>(NAMED(MPI_UINT16_T));
  table.integer<std::int32_t>(NAMED(MPI_INT32_T));
  table.integer<std::uint32_t>(NAMED(MPI_UINT32_T));
  table.integer<std::int64_t>(NAMED(MPI_INT64_T));
  table.integer<std::uint64_t>(NAMED(MPI_UINT64_T));
  table.logical(NAMED(MPI_C_BOOL), RINGRUN_U8, 1);
  table.logical(NAMED(MPI_CXX_BOOL), RINGRUN_U8, 1);
  table.real(NAMED(MPI_FLOAT), RINGRUN_F32, 4);
  table.real(NAMED(MPI_DOUBLE), RINGRUN_F64, 8);
  table.complex(NAMED(MPI_C_COMPLEX), RINGRUN_F32, 4);
  table.complex(NAMED(MPI_CXX_FLOAT_COMPLEX), RINGRUN_F32, 4);
  table.complex(NAMED(MPI_C_DOUBLE_COMPLEX), RINGRUN_F64, 8);
  table.complex(NAMED(MPI_CXX_DOUBLE_COMPLEX), RINGRUN_F64, 8);
  table.number(NAMED(MPI_LONG_DOUBLE), Family::long_double, sizeof(long double));
  table.number(NAMED(MPI_C_LONG_DOUBLE_COMPLEX), Family::long_double_complex,
               2 * sizeof(long double));
  table.number(NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), Family::long_double_complex,
               2 * sizeof(long double));
  table.number(NAMED(MPI_WCHAR), Family::opaque, sizeof(wchar_t)).external32_bytes = 2;
  table.number(NAMED(MPI_PACKED), Family::opaque, 1);
  table.marker(MPIX_LB, "MPI_LB", &Datatype::has_lower_marker);
  table.marker(MPIX_UB, "MPI_UB", &Datatype::has_upper_marker);
  table.pair(NAMED(MPI_FLOAT_INT), MPI_FLOAT, MPI_INT);
  table.pair(NAMED(MPI_DOUBLE_INT), MPI_DOUBLE, MPI_INT);
  table.pair(NAMED(MPI_LONG_DOUBLE_INT), MPI_LONG_DOUBLE, MPI_INT);
  table.pair(NAMED(MPI_SHORT_INT), MPI_SHORT, MPI_INT);
  table.pair(NAMED(MPI_2INT), MPI_INT, MPI_INT);
  table.pair(NAMED(MPI_LONG_INT), MPI_LONG, MPI_INT);
}

void add_fortran_types(TypeTable& table) {
  table.integer<std::int32_t>(NAMED(MPI_INTEGER));
  table.integer<std::int8_t>(NAMED(MPI_INTEGER1));
  table.integer<std::int16_t>(NAMED(MPI_INTEGER2));
  table.integer<std::int32_t>(NAMED(MPI_INTEGER4));
  table.integer<std::int64_t>(NAMED(MPI_INTEGER8));
  table.logical(NAMED(MPI_LOGICAL), RINGRUN_U32, 4);
  table.logical(NAMED(MPI_LOGICAL1), RINGRUN_U8, 1);
  table.logical(NAMED(MPI_LOGICAL2), RINGRUN_U16, 2);
  table.logical(NAMED(MPI_LOGICAL4), RINGRUN_U32, 4);
  table.logical(NAMED(MPI_LOGICAL8), RINGRUN_U64, 8);
  table.real(NAMED(MPI_REAL), RINGRUN_F32, 4);
  table.real(NAMED(MPI_DOUBLE_PRECISION), RINGRUN_F64, 8);
  table.real(NAMED(MPI_REAL2), RINGRUN_F16, 2);
  table.real(NAMED(MPI_REAL4), RINGRUN_F32, 4);
  table.real(NAMED(MPI_REAL8), RINGRUN_F64, 8);
  table.complex(NAMED(MPI_COMPLEX), RINGRUN_F32, 4);
  table.complex(NAMED(MPI_DOUBLE_COMPLEX), RINGRUN_F64, 8);
  table.complex(NAMED(MPI_COMPLEX4), RINGRUN_F16, 2);
  table.complex(NAMED(MPI_COMPLEX8), RINGRUN_F32, 4);
  table.complex(NAMED(MPI_COMPLEX16), RINGRUN_F64, 8);
  table.integer<unsigned char>(NAMED(MPI_CHARACTER));
  table.number(NAMED(MPI_LOGICAL16), Family::logical, 16);
  table.number(NAMED(MPI_INTEGER16), Family::signed_integer, 16);
  table.number(NAMED(MPI_REAL16), Family::real, 16);
  table.number(NAMED(MPI_COMPLEX32), Family::complex, 32);
  table.pair(NAMED(MPI_2REAL), MPI_REAL, MPI_REAL);
  table.pair(NAMED(MPI_2DOUBLE_PRECISION), MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION);
  table.pair(NAMED(MPI_2INTEGER), MPI_INTEGER, MPI_INTEGER);
}

#undef NAMED

}  // namespace

const std::array<Datatype*, kPredefinedTypeSlots> predefined_types = [] {
  TypeTable table;
  add_c_types(table);
  add_fortran_types(table);
  return table.types;
}();

}  // namespace ringrun::detail::mpi
