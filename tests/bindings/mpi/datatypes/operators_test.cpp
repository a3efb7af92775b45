#include <cmath>
#include <complex>
#include <cstring>
#include <numeric>

#include "bindings/mpi/datatypes/quad.hpp"
#include "bindings/mpi/operators/accumulate.hpp"
#include "bindings/mpi/operators/api.hpp"
#include "direct_calls.hpp"

namespace ringrun::detail::mpi {
namespace {

// On the second of two elements, at an odd address.
template <typename Value>
bool gives(MPI_Op op, MPI_Datatype type, Value left, Value right, Value expected) {
  std::byte in[1 + 2 * sizeof(Value)]{};
  std::byte inout[1 + 2 * sizeof(Value)]{};
  std::memcpy(in + 1 + sizeof(Value), &left, sizeof left);
  std::memcpy(inout + 1 + sizeof(Value), &right, sizeof right);
  accumulator_of(op, type_of(type))(in + 1, inout + 1, 2);
  std::memcpy(&right, inout + 1 + sizeof(Value), sizeof right);
  return right == expected;
}

template <typename Value>
void check_ordered(MPI_Datatype type) {
  CAPTURE(type_of(type).name);
  CHECK((gives<Value>(MPI_SUM, type, 6, 3, 9) && gives<Value>(MPI_PROD, type, 6, 3, 18)));
  const bool is_signed = Value(-1) < Value(1);
  CHECK(gives<Value>(MPI_MIN, type, -1, 1, is_signed ? -1 : 1));
  CHECK(gives<Value>(MPI_MAX, type, -1, 1, is_signed ? 1 : -1));
  CHECK((gives<Value>(MPI_REPLACE, type, 6, 3, 6) && gives<Value>(MPI_NO_OP, type, 6, 3, 3)));
}

template <typename Value>
void check_logical(MPI_Datatype type) {
  CHECK((gives<Value>(MPI_LAND, type, 4, 2, 1) && gives<Value>(MPI_LAND, type, 4, 0, 0)));
  CHECK((gives<Value>(MPI_LOR, type, 0, 2, 1) && gives<Value>(MPI_LXOR, type, 4, 2, 0)));
}

template <typename Value>
void check_integer(MPI_Datatype type) {
  check_ordered<Value>(type);
  check_logical<Value>(type);
  CHECK((gives<Value>(MPI_BAND, type, 6, 3, 2) && gives<Value>(MPI_BOR, type, 6, 3, 7) &&
         gives<Value>(MPI_BXOR, type, 6, 3, 5)));
}

template <typename Half>
void check_complex(MPI_Datatype type) {
  using Value = std::array<Half, 2>;
  CHECK(gives<Value>(MPI_SUM, type, {1, 2}, {3, 4}, {4, 6}));
  CHECK(gives<Value>(MPI_PROD, type, {1, 2}, {3, 4}, {-5, 10}));
}

TEST_CASE("accumulators work on every family of types") {
  check_integer<std::int8_t>(MPI_INTEGER1);
  check_integer<unsigned>(MPI_UNSIGNED);
  check_integer<MPI_Offset>(MPI_OFFSET);
  check_integer<__int128_t>(MPI_INTEGER16);
  CHECK(gives<__int128_t>(MPI_SUM, MPI_INTEGER16, UINT64_MAX, 1, __int128_t{1} << 64));
  check_logical<std::uint16_t>(MPI_LOGICAL2);
  check_logical<__int128_t>(MPI_LOGICAL16);
  check_ordered<float>(MPI_REAL);
  check_ordered<long double>(MPI_LONG_DOUBLE);
  check_ordered<Quad>(MPI_REAL16);
  CHECK(gives<Quad>(MPI_MAX, MPI_REAL16, Quad(1) + 0x1p-100, 1, Quad(1) + 0x1p-100));
  check_complex<float>(MPI_COMPLEX);
  check_complex<double>(MPI_C_DOUBLE_COMPLEX);
  check_complex<long double>(MPI_CXX_LONG_DOUBLE_COMPLEX);
  check_complex<Quad>(MPI_COMPLEX32);
  // (1 + 2i)(3 + 4i) in 16-bit floats.
  CHECK(gives<std::array<std::uint16_t, 2>>(MPI_PROD, MPI_COMPLEX4, {0x3c00, 0x4000},
                                            {0x4200, 0x4400}, {0xc500, 0x4900}));
  CHECK(gives<std::array<float, 2>>(MPI_MAXLOC, MPI_2REAL, {5, 1}, {5, 2}, {5, 1}));
}

TEST_CASE("an operator that a type does not have is an error") {
  const std::pair<MPI_Op, MPI_Datatype> undefined[] = {
      {MPI_BAND, MPI_DOUBLE}, {MPI_MAX, MPI_COMPLEX}, {MPI_SUM, MPI_LOGICAL16},
      {MPI_SUM, MPI_2INT},    {MPI_MINLOC, MPI_INT},  {MPI_SUM, MPI_PACKED},
      {MPI_OP_NULL, MPI_INT}, {MPI_LAND, MPI_REAL16}};
  for (const auto& each : undefined) {
    CHECK(ERROR_OF(accumulator_of(each.first, type_of(each.second))) == MPI_ERR_OP);
  }
  int numbers[2] = {};
  CHECK(ERROR_OF(api::Reduce_local(numbers, numbers + 1, 1, MPI_INT, MPI_REPLACE)) == MPI_ERR_OP);
  CHECK(ERROR_OF(api::Reduce_local(numbers, numbers, 1, MPI_INT, MPI_SUM)) == MPI_ERR_BUFFER);
}

TEST_CASE("any number and any integer make a pair") {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  api::Type_get_value_index(MPI_DOUBLE, MPI_INT, type);
  CHECK(type == MPI_DOUBLE_INT);
  api::Type_get_value_index(MPI_COMPLEX, MPI_INT, type);
  CHECK(type == MPI_DATATYPE_NULL);
  api::Type_get_value_index(MPI_FLOAT, MPI_UINT64_T, type);
  CHECK(type_of(type).basic == type);

  // More than one piece, whose size is no multiple of a pair's.
  using Pairs = std::vector<std::pair<float, std::uint64_t>>;
  Pairs in, inout, expected;
  for (int index = 0; index < 1000; ++index) {
    in.emplace_back(index % 3, index % 2 == 0 ? UINT64_MAX : 0);
    inout.emplace_back(1, index);
    expected.push_back(std::min(in.back(), inout.back()));
  }
  api::Reduce_local(in.data(), inout.data(), 1000, type, MPI_MINLOC);
  CHECK((inout == expected));
}

TEST_CASE("a local reduction leaves the gaps of a derived type alone") {
  const OwnedType type(MPI_Type_vector, 1500, 1, 2, MPI_INT);
  std::vector<int> in(2999);
  std::iota(in.begin(), in.end(), 0);
  std::vector<int> inout(in.size(), 5);
  std::vector<int> expected = inout;
  for (std::size_t index = 0; index < in.size(); index += 2) expected[index] += in[index];
  api::Reduce_local(in.data(), inout.data(), 1, type.handle(), MPI_SUM);
  CHECK((inout == expected));
}

TEST_CASE("an operator that counts in ints gets a larger reduction in parts") {
  static MPI_Count elements = 0;
  const auto count_elements = [](void*, void*, int* count, MPI_Datatype*) { elements += *count; };
  MPI_Op op = MPI_OP_NULL;
  api::Op_create(count_elements, 1, op);
  const OwnedType stacked(MPI_Type_create_resized, MPI_CHAR, 0, 0);
  char bytes[2] = {};
  api::Reduce_local(bytes, bytes + 1, 5'000'000'000, stacked.handle(), op);
  CHECK(elements == 5'000'000'000);
  api::Op_free(op);
}

}  // namespace
}  // namespace ringrun::detail::mpi
