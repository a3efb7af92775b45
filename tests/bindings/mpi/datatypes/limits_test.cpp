// Large, deep and wrong datatypes, and the lives of their handles.
#include "bindings/mpi/datatypes/external32.hpp"
#include "direct_calls.hpp"

namespace ringrun::detail::mpi {
namespace {

std::vector<MPI_Count> first_runs(const OwnedType& type, MPI_Count count = 1) {
  const Runs runs = TypeCursor(*type, count).next(INT64_MAX);
  return {runs.offset_bytes, runs.bytes, runs.repeats, runs.stride_bytes};
}

TEST_CASE("regular layouts become one step, however they were described") {
  using Counts = std::vector<MPI_Count>;
  const int sizes[] = {6, 5, 4};
  const int face[] = {6, 5, 1};
  const int starts[] = {0, 0, 2};
  const OwnedType array(MPI_Type_create_subarray, 3, sizes, face, starts, MPI_ORDER_C, MPI_DOUBLE);
  CHECK(first_runs(array) == Counts{16, 8, 30, 32});
  CHECK(first_runs(array, 10) == Counts{16, 8, 300, 32});
  const int places[] = {3, 7, 11, 15};
  CHECK(first_runs(OwnedType(MPI_Type_create_indexed_block, 4, 2, places, MPI_INT)) ==
        Counts{12, 8, 4, 16});
  CHECK(first_runs(struct_of({0, 8, 12}, {MPI_DOUBLE, MPI_INT, MPI_SHORT}), 5) ==
        Counts{0, 14, 5, 16});
}

TEST_CASE("a type that doubles at each level costs no more than its description") {
  constexpr int kLevels = 30;
  OwnedType type(MPI_Type_contiguous, 1, MPI_CHAR);
  MPI_Aint span_bytes = 1;
  // Both halves share one body, and no step can say how they are spaced.
  for (int level = 0; level < kLevels; ++level) {
    type = struct_of({0, span_bytes + 1, 2 * span_bytes + 2},
                     {type.handle(), MPI_CHAR, type.handle()});
    span_bytes = 3 * span_bytes + 2;
  }
  REQUIRE(type->size == (MPI_Count{2} << kLevels) - 1);
  const auto in_file = with_element_sizes(*type, [](MPI_Datatype) { return 1; });
  for (const Datatype* each : {&*type, in_file.get()}) {
    TypeCursor cursor(*each, 1);
    cursor.seek(each->size - 1);
    CHECK(cursor.next(8).offset_bytes == span_bytes - 1);
    CHECK(cursor.remaining_bytes() == 0);
  }
}

TEST_CASE("a deep type is walked and converted in linear time") {
  constexpr int kLevels = 20'000;
  OwnedType type(MPI_Type_contiguous, 1, MPI_CHAR);
  for (int level = 1; level <= kLevels; ++level) {
    type = struct_of({0, 2 * level}, {type.handle(), level % 2 == 0 ? MPI_CHAR : MPI_BYTE});
  }
  const auto in_file = with_element_sizes(*type, [](MPI_Datatype) { return 1; });
  for (const Datatype* each : {&*type, in_file.get()}) {
    TypeCursor cursor(*each, 1);
    int level = 0;
    while (cursor.remaining_bytes() > 0 && cursor.next(1).offset_bytes == 2 * level) ++level;
    CHECK(level == kLevels + 1);
  }
  std::vector<std::byte> spread(2 * kLevels + 1);
  std::vector<std::byte> external(kLevels + 1);
  spread.back() = std::byte{7};
  pack_external32(buffer_of(spread.data(), 1, type.handle()), external.data());
  CHECK(external.back() == std::byte{7});
}

TEST_CASE("a wrong constructor's call is refused") {
  MPI_Datatype made = MPI_DATATYPE_NULL;
  constexpr MPI_Count kHuge = MPI_Count{1} << 62;
  CHECK(ERROR_OF(api::Type_contiguous(-1, MPI_INT, made, false)) == MPI_ERR_COUNT);
  CHECK(ERROR_OF(api::Type_contiguous(kHuge, MPI_INT, made, true)) == MPI_ERR_COUNT);
  CHECK(ERROR_OF(api::Type_create_hvector(3, 1, kHuge, MPI_INT, made, true)) == MPI_ERR_COUNT);
  CHECK(ERROR_OF(api::Type_create_resized(MPI_INT, kHuge, kHuge, made, true)) == MPI_ERR_COUNT);
  CHECK(ERROR_OF(api::Type_dup(MPI_DATATYPE_NULL, made)) == MPI_ERR_TYPE);
  const auto darray = [&made](int size, int rank, int distribution, int argument, int processes) {
    const int length = 10;
    return ERROR_OF(api::Type_create_darray(size, rank, 1, &length, &distribution, &argument,
                                            &processes, MPI_ORDER_C, MPI_INT, made, false));
  };
  CHECK(darray(2, 2, MPI_DISTRIBUTE_BLOCK, 5, 2) == MPI_ERR_RANK);
  CHECK(darray(2, 0, MPI_DISTRIBUTE_BLOCK, 4, 2) == MPI_ERR_ARG);
  CHECK(darray(2, 0, MPI_DISTRIBUTE_CYCLIC, 0, 2) == MPI_ERR_ARG);
  CHECK(darray(2, 0, MPI_DISTRIBUTE_CYCLIC, 1, 3) == MPI_ERR_ARG);
  CHECK(darray(2, 0, 0, 1, 2) == MPI_ERR_ARG);
  CHECK(made == MPI_DATATYPE_NULL);
}

TEST_CASE("decoding refuses what it cannot store") {
  int counts[3] = {};
  int combiner = 0;
  MPI_Datatype element = MPI_DATATYPE_NULL;
  const OwnedType large(MPI_Type_contiguous_c, 2, MPI_INT);
  CHECK(ERROR_OF(api::Type_get_envelope(large.handle(), counts[0], counts[1], counts[2],
                                        combiner)) == MPI_ERR_TYPE);
  const OwnedType vector(MPI_Type_vector, 2, 1, 2, MPI_INT);
  CHECK(ERROR_OF(api::Type_get_contents(vector.handle(), 2, 0, 1, counts, nullptr, &element)) ==
        MPI_ERR_ARG);
  CHECK(ERROR_OF(api::Type_get_contents(MPI_INT, 3, 0, 1, counts, nullptr, &element)) ==
        MPI_ERR_TYPE);
}

TEST_CASE("attributes go with a type's last handle, though other types still use it") {
  int deletions = 0;
  int key = MPI_KEYVAL_INVALID;
  const auto count_deletion = [](MPI_Datatype, int, void*, void* counter) -> int {
    ++*static_cast<int*>(counter);
    return MPI_SUCCESS;
  };
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, count_deletion, &key, &deletions);
  MPI_Datatype inner = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, MPI_INT, &inner);
  MPI_Type_set_attr(inner, key, nullptr);
  const OwnedType outer(MPI_Type_dup, inner);
  MPI_Datatype decoded = MPI_DATATYPE_NULL;
  MPI_Type_get_contents(outer.handle(), 0, 0, 1, nullptr, nullptr, &decoded);
  MPI_Type_free(&decoded);
  CHECK(deletions == 0);
  MPI_Datatype stale = inner;
  MPI_Type_free(&inner);
  CHECK(deletions == 1);
  CHECK(ERROR_OF(api::Type_free(stale)) == MPI_ERR_TYPE);
  MPI_Type_free_keyval(&key);
}

TEST_CASE("Fortran's kinds are predefined types that remember their arguments") {
  MPI_Datatype first = MPI_DATATYPE_NULL;
  MPI_Datatype second = MPI_DATATYPE_NULL;
  api::Type_create_f90_real(7, MPI_UNDEFINED, first);
  api::Type_create_f90_real(7, MPI_UNDEFINED, second);
  CHECK((first == second && type_of(first).size == 8));
  std::vector<int> arguments(2);
  api::Type_get_contents(first, 2, 0, 0, arguments.data(), nullptr, nullptr);
  CHECK(arguments == std::vector<int>{7, MPI_UNDEFINED});
  CHECK(ERROR_OF(api::Type_free(second)) == MPI_ERR_TYPE);
  api::Type_create_f90_complex(30, 400, first);
  api::Type_create_f90_integer(19, second);
  CHECK((type_of(first).basic == MPI_COMPLEX32 && type_of(second).basic == MPI_INTEGER16));
  CHECK(ERROR_OF(api::Type_create_f90_real(34, 1, first)) == MPI_ERR_ARG);
  CHECK(ERROR_OF(api::Type_create_f90_integer(39, first)) == MPI_ERR_ARG);
  CHECK(ERROR_OF(api::Type_match_size(MPI_TYPECLASS_REAL, 3, first)) == MPI_ERR_ARG);
}

}  // namespace
}  // namespace ringrun::detail::mpi
