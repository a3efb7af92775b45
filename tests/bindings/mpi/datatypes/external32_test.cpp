#include "bindings/mpi/datatypes/external32.hpp"

#include <fmt/format.h>

#include <complex>

#include "direct_calls.hpp"

namespace ringrun::detail::mpi {
namespace {

// Also checks that the value comes back.
template <typename Value>
std::string external_hex(Value value, MPI_Datatype type) {
  std::vector<unsigned char> external(64);
  MPI_Count written = 0;
  api::Pack_external("external32", &value, 1, type, external.data(), 64, written);
  MPI_Count size = 0;
  api::Pack_external_size("external32", 1, type, size);
  CHECK(size == written);
  Value again{};
  MPI_Count read = 0;
  api::Unpack_external("external32", external.data(), written, read, &again, 1, type);
  CHECK((again == value && read == written));
  std::string hex;
  for (MPI_Count at = 0; at < written; ++at) hex += fmt::format("{:02x}", external[at]);
  return hex;
}

TEST_CASE("external32 has the standard's sizes and formats") {
  CHECK(external_hex(0x01020304, MPI_INT) == "01020304");
  CHECK(external_hex(-2L, MPI_LONG) == "fffffffe");
  CHECK(external_hex(0xfffffffeUL, MPI_UNSIGNED_LONG) == "fffffffe");
  CHECK(external_hex(MPI_Aint{-2}, MPI_AINT) == "fffffffffffffffe");
  CHECK(external_hex(wchar_t{0xfb01}, MPI_WCHAR) == "fb01");
  CHECK(external_hex(true, MPI_CXX_BOOL) == "01");
  CHECK(external_hex(std::complex<float>(1, -2), MPI_C_FLOAT_COMPLEX) == "3f800000c0000000");
  CHECK(external_hex(-(1 + 0x1p-63L), MPI_LONG_DOUBLE) == "bfff0000000000000002000000000000");
  CHECK(external_hex(std::complex<long double>(1.5, 2), MPI_C_LONG_DOUBLE_COMPLEX) ==
        "3fff8000000000000000000000000000"
        "40000000000000000000000000000000");
  CHECK(external_hex(std::pair(-1L, 7), MPI_LONG_INT) == "ffffffff00000007");
}

TEST_CASE("a value that external32 cannot hold is an error") {
  CHECK(ERROR_OF(external_hex(1L << 31, MPI_LONG)) == MPI_ERR_CONVERSION);
  CHECK(ERROR_OF(external_hex(-(1L << 31) - 1, MPI_LONG)) == MPI_ERR_CONVERSION);
  CHECK(ERROR_OF(external_hex(1UL << 32, MPI_UNSIGNED_LONG)) == MPI_ERR_CONVERSION);
  CHECK(ERROR_OF(external_hex(wchar_t{0x10000}, MPI_WCHAR)) == MPI_ERR_CONVERSION);
  MPI_Count size = 0;
  CHECK(ERROR_OF(api::Pack_external_size("xdr", 1, MPI_INT, size)) == MPI_ERR_UNSUPPORTED_DATAREP);
}

TEST_CASE("in a file, displacements in elements scale and those in bytes do not") {
  const auto in_file = [](const OwnedType& type) {
    return with_element_sizes(*type,
                              [](MPI_Datatype basic) { return external32_size(type_of(basic)); });
  };
  const auto vector = in_file(OwnedType(MPI_Type_vector, 3, 2, 5, MPI_LONG));
  CHECK((vector->size == 24 && vector->extent == 48));
  const auto hvector = in_file(OwnedType(MPI_Type_create_hvector, 3, 2, 40, MPI_LONG));
  CHECK((hvector->size == 24 && hvector->extent == 88));
  const auto fields = in_file(struct_of({0, 8}, {MPI_DOUBLE, MPI_CHAR}));
  CHECK((fields->size == 9 && fields->extent == 9));
}

}  // namespace
}  // namespace ringrun::detail::mpi
