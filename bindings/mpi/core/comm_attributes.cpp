// The attributes of communicators, with the predefined ones.
#include <climits>

#include "bindings/mpi/core/api.hpp"
#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/core/error_codes.hpp"

namespace ringrun::detail::mpi {
namespace {

const int* predefined_attribute(int key) {
  static constexpr int kTagBound = INT_MAX;
  static constexpr int kEveryRank = MPI_ANY_SOURCE;
  static constexpr int kNoHost = MPI_PROC_NULL;
  static constexpr int kFalse = 0;
  switch (key) {
    case MPI_TAG_UB: return &kTagBound;
    case MPI_IO: return &kEveryRank;
    case MPI_HOST: return &kNoHost;
    case MPI_LASTUSEDCODE: return &last_used_error_code();
    case MPI_WTIME_IS_GLOBAL: return &kFalse;
    case MPI_APPNUM: return &environment.program_number;
    case MPI_UNIVERSE_SIZE: return &environment.universe_size;
    default: return nullptr;
  }
}

}  // namespace

void api::Comm_set_attr(MPI_Comm comm, int keyval, void* value) {
  comm_of(comm).attributes.set(comm, keyval, AttributeValue(value));
}

void api::Comm_set_attr_x(MPI_Comm comm, int keyval, MPI_Aint value, int form) {
  comm_of(comm).attributes.set(comm, keyval, {value, form});
}

void api::Comm_get_attr(MPI_Comm comm, int keyval, void*& value, int& flag) {
  const Attributes& attributes = comm_of(comm).attributes;
  const int* predefined = predefined_attribute(keyval);
  if (predefined == nullptr) return store_attribute(attributes.find(keyval), value, flag);
  value = const_cast<int*>(predefined);
  flag = 1;
}

void api::Comm_get_attr_x(MPI_Comm comm, int keyval, MPI_Aint& value, int& flag) {
  const Attributes& attributes = comm_of(comm).attributes;
  const int* predefined = predefined_attribute(keyval);
  if (predefined == nullptr) return store_attribute(attributes.find(keyval), value, flag);
  value = *predefined;
  flag = 1;
}

void api::Comm_delete_attr(MPI_Comm comm, int keyval) {
  comm_of(comm).attributes.remove(comm, keyval);
}

}  // namespace ringrun::detail::mpi
