// What datatypes and operators do only in a job.
#include <cstdint>
#include <vector>

#include "../expect.hpp"

namespace {

void pairs_without_a_name_reduce() {
  struct {
    double value;
    std::int64_t index;
  } best[2] = {{rank * 1.0, rank}, {7, (std::int64_t{1} << 40) - rank}};
  MPI_Datatype pair = MPI_DATATYPE_NULL;
  MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT64_T, &pair);
  MPI_Allreduce(MPI_IN_PLACE, best, 2, pair, MPI_MAXLOC, world);
  EXPECT(best[0].index == size - 1 && best[1].index == (std::int64_t{1} << 40) - (size - 1));
}

void fortrans_kinds_reduce() {
  MPI_Datatype kind = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_integer(30, &kind);
  __int128_t sum = UINT64_MAX;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, kind, MPI_SUM, world);
  EXPECT(sum == __int128_t{UINT64_MAX} * size);
}

struct Modulus {
  int value = 7;
  bool is_destroyed = false;
};

// On elements of three ints, of which the middle one is a gap.
void add_modulo(void* left, void* right, MPI_Count count, MPI_Datatype /*type*/, void* state) {
  const auto& modulus = *static_cast<Modulus*>(state);
  EXPECT(!modulus.is_destroyed);
  for (MPI_Count index = 0; index < 3 * count; ++index) {
    int& sum = static_cast<int*>(right)[index];
    if (index % 3 != 1) sum = (sum + static_cast<int*>(left)[index]) % modulus.value;
  }
}

void an_operators_state_lasts_until_its_last_operation_ends() {
  Modulus modulus;
  MPI_Op op = MPI_OP_NULL;
  const auto destroy = [](void* state) { static_cast<Modulus*>(state)->is_destroyed = true; };
  MPIX_Op_create_x(add_modulo, destroy, 1, &modulus, &op);
  MPI_Datatype type = every_other_int(2);
  std::vector<int> sums(3 * 500, 5);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, sums.data(), 500, type, op, world, &request);
  MPI_Op_free(&op);
  MPI_Type_free(&type);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(modulus.is_destroyed);
  EXPECT(sums.front() == 5 * size % 7 && sums[1] == 5 && sums.back() == sums.front());
}

void no_type_is_needed_for_no_data() {
  for (int round = 0; round < 2; ++round) {
    MPI_Sendrecv(nullptr, 0, MPI_DATATYPE_NULL, next_rank(), 0, nullptr, 0, MPI_DATATYPE_NULL,
                 previous_rank(), 0, world, MPI_STATUS_IGNORE);
  }
}

int deleted_attributes = 0;

void set_an_attribute_on_a_predefined_type() {
  int key = MPI_KEYVAL_INVALID;
  const auto count_deletion = [](MPI_Datatype type, int, void*, void*) -> int {
    deleted_attributes += type == MPI_INT;
    return MPI_SUCCESS;
  };
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, count_deletion, &key, nullptr);
  MPI_Type_set_attr(MPI_INT, key, nullptr);
  MPI_Type_free_keyval(&key);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  pairs_without_a_name_reduce();
  fortrans_kinds_reduce();
  an_operators_state_lasts_until_its_last_operation_ends();
  no_type_is_needed_for_no_data();
  set_an_attribute_on_a_predefined_type();
  MPI_Finalize();
  if (deleted_attributes != 1) return 1;
  if (rank == 0) std::puts("passed");
}
