// The life of a datatype, and what a program can ask about it or attach to it.
#include <algorithm>
#include <mutex>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/datatypes/api.hpp"
#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {
namespace {

// No program frees a predefined type, so its attributes are deleted when MPI ends.
std::mutex attributed_types_mutex;
auto& attributed_predefined_types = *new std::vector<MPI_Datatype>;

void delete_predefined_types_attributes() {
  std::unique_lock lock(attributed_types_mutex);
  const auto handles = std::exchange(attributed_predefined_types, {});
  lock.unlock();
  for (const MPI_Datatype handle : handles) type_of(handle).attributes.remove_all(handle);
}

void set_type_attribute(MPI_Datatype handle, int keyval, AttributeValue value) {
  Datatype& type = type_of(handle);
  type.attributes.set(handle, keyval, value);
  if (!type.is_predefined()) return;
  const std::lock_guard lock(attributed_types_mutex);
  auto& handles = attributed_predefined_types;
  if (handles.empty()) at_finalize(delete_predefined_types_attributes);
  if (std::ranges::find(handles, handle) == handles.end()) handles.push_back(handle);
}

}  // namespace

void api::Type_commit(MPI_Datatype& datatype) {
  Datatype& type = type_of(datatype);
  if (!type.committed) type.committed = true;  // other threads may be reading a committed one
}

void api::Type_free(MPI_Datatype& datatype) {
  Datatype& type = type_of(datatype);
  if (type.is_predefined()) fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
  // Decoding gives further handles to the same object. The attributes go with the last of them.
  MPI_Count handles = type.handles.load(std::memory_order_relaxed);
  do {
    if (handles == 0) fail(MPI_ERR_TYPE, "the datatype has been freed already");
    if (handles == 1) type.attributes.remove_all(datatype);
  } while (!type.handles.compare_exchange_weak(handles, handles - 1, std::memory_order_relaxed));
  free_handle<Datatype>(datatype, MPI_DATATYPE_NULL);
}

void api::Type_size(MPI_Datatype datatype, MPI_Count& size) { size = type_of(datatype).size; }

void api::Type_get_extent(MPI_Datatype datatype, MPI_Count& lb, MPI_Count& extent) {
  lb = type_of(datatype).lower_bound;
  extent = type_of(datatype).extent;
}

void api::Type_get_true_extent(MPI_Datatype datatype, MPI_Count& lb, MPI_Count& extent) {
  lb = type_of(datatype).true_lower_bound;
  extent = type_of(datatype).true_extent;
}

void api::Type_extent(MPI_Datatype datatype, MPI_Aint& extent) {
  extent = type_of(datatype).extent;
}

void api::Type_lb(MPI_Datatype datatype, MPI_Aint& displacement) {
  displacement = type_of(datatype).lower_bound;
}

void api::Type_ub(MPI_Datatype datatype, MPI_Aint& displacement) {
  displacement = type_of(datatype).lower_bound + type_of(datatype).extent;
}

void api::Type_set_name(MPI_Datatype datatype, const char* name) { type_of(datatype).name = name; }

void api::Type_get_name(MPI_Datatype datatype, char* name, int& resultlen) {
  const bool is_null = datatype == MPI_DATATYPE_NULL;
  resultlen =
      store_text(name, MPI_MAX_OBJECT_NAME, is_null ? "MPI_DATATYPE_NULL" : type_of(datatype).name);
}

void api::Type_set_attr(MPI_Datatype datatype, int keyval, void* value) {
  set_type_attribute(datatype, keyval, AttributeValue(value));
}

void api::Type_set_attr_x(MPI_Datatype datatype, int keyval, MPI_Aint value, int form) {
  set_type_attribute(datatype, keyval, {value, form});
}

void api::Type_get_attr(MPI_Datatype datatype, int keyval, void*& value, int& flag) {
  store_attribute(type_of(datatype).attributes.find(keyval), value, flag);
}

void api::Type_get_attr_x(MPI_Datatype datatype, int keyval, MPI_Aint& value, int& flag) {
  store_attribute(type_of(datatype).attributes.find(keyval), value, flag);
}

void api::Type_delete_attr(MPI_Datatype datatype, int keyval) {
  type_of(datatype).attributes.remove(datatype, keyval);
}

void api::Get_address(const void* location, MPI_Aint& address) {
  address = reinterpret_cast<MPI_Aint>(location);
}

MPI_Aint api::Aint_add(MPI_Aint base, MPI_Aint disp) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(base) + disp);
}

MPI_Aint api::Aint_diff(MPI_Aint addr1, MPI_Aint addr2) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(addr1) - addr2);
}

}  // namespace ringrun::detail::mpi
