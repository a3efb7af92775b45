#include "bindings/mpi/requests/status.hpp"

#include "bindings/mpi/datatypes/staging.hpp"
#include "bindings/mpi/requests/api.hpp"

namespace ringrun::detail::mpi {
namespace {

StatusDetails details_of(const MPI_Status& status) {
  StatusDetails details{};
  std::memcpy(&details, status.MPI_internal, sizeof details);
  return details;
}

void set_details(MPI_Status& status, const StatusDetails& details) {
  std::memcpy(status.MPI_internal, &details, sizeof details);
}

// The inverse of basic_elements_in().
MPI_Count bytes_in(MPI_Count basic_elements, const Datatype& whole) {
  MPI_Count bytes = 0;
  for (const Datatype* type = &whole; basic_elements > 0 && type->size > 0;) {
    bytes = checked_sum(bytes, checked_product(basic_elements / type->basic_elements, type->size));
    basic_elements %= type->basic_elements;
    for (const Member& member : type->members) {
      const MPI_Count member_elements = basic_elements_in(member.bytes, *member.type);
      if (basic_elements < member_elements) {
        type = member.type.get();
        break;
      }
      basic_elements -= member_elements;
      bytes = checked_sum(bytes, member.bytes);
    }
  }
  return bytes;
}

}  // namespace

void api::Get_count(const MPI_Status& status, MPI_Datatype datatype, MPI_Count& count) {
  const MPI_Count bytes = details_of(status).bytes;
  const MPI_Count size = type_of(datatype).size;
  if (size == 0) {
    count = bytes == 0 ? 0 : MPI_UNDEFINED;
  } else {
    count = bytes % size == 0 ? bytes / size : MPI_Count{MPI_UNDEFINED};
  }
}

void api::Get_elements(const MPI_Status& status, MPI_Datatype datatype, MPI_Count& count) {
  count = basic_elements_in(details_of(status).bytes, type_of(datatype));
}

void api::Status_set_elements(MPI_Status& status, MPI_Datatype datatype, MPI_Count count) {
  checked_count(count);
  set_details(status, {bytes_in(count, type_of(datatype)), details_of(status).cancelled});
}

void api::Test_cancelled(const MPI_Status& status, int& flag) {
  flag = details_of(status).cancelled;
}

void api::Status_set_cancelled(MPI_Status& status, int flag) {
  set_details(status, {details_of(status).bytes, flag != 0 ? 1 : 0});
}

void api::Status_get_error(const MPI_Status& status, int& error) { error = status.MPI_ERROR; }
void api::Status_get_source(const MPI_Status& status, int& source) { source = status.MPI_SOURCE; }
void api::Status_get_tag(const MPI_Status& status, int& tag) { tag = status.MPI_TAG; }
void api::Status_set_error(MPI_Status& status, int error) { status.MPI_ERROR = error; }
void api::Status_set_source(MPI_Status& status, int source) { status.MPI_SOURCE = source; }
void api::Status_set_tag(MPI_Status& status, int tag) { status.MPI_TAG = tag; }

}  // namespace ringrun::detail::mpi
