// Values that programs and libraries cache on communicators, datatypes and windows.
#pragma once

#include <memory>
#include <vector>

#include "bindings/mpi/core/failure.hpp"
#include "bindings/mpi/layers.h"

namespace ringrun::detail::mpi {

// C gets the address of a value that Fortran or the library set, so such a value stays in place.
class AttributeValue {
 public:
  AttributeValue(MPI_Aint value, int form)
      : form_(form), narrow_(static_cast<int>(value)), wide_(value) {}
  explicit AttributeValue(void* pointer)
      : AttributeValue(reinterpret_cast<MPI_Aint>(pointer), MPIX_ATTRIBUTE_POINTER) {}

  void* for_c() {
    if (form_ == MPIX_ATTRIBUTE_INT) return &narrow_;
    return form_ == MPIX_ATTRIBUTE_AINT ? &wide_ : reinterpret_cast<void*>(wide_);
  }
  MPI_Aint for_fortran() const { return wide_; }

 private:
  int form_;
  int narrow_;
  MPI_Aint wide_;
};

// Those of one object. Any thread may use them. `owner` is the object's handle, for the callbacks.
class Attributes {
 public:
  explicit Attributes(Kind owner_kind) : owner_kind_(owner_kind) {}

  void set(void* owner, int key, AttributeValue value);
  // Null if it is not set.
  AttributeValue* find(int key) const;
  void remove(void* owner, int key);
  // Newest first, as before the object is freed.
  void remove_all(void* owner);
  // For a duplicate. If a callback fails, the copies that were made are removed.
  void copy_to(void* owner, Attributes& copies, void* new_owner) const;

 private:
  struct Entry;

  std::shared_ptr<Entry> find_entry(int key) const;

  Kind owner_kind_;
  std::vector<std::shared_ptr<Entry>> entries_;  // oldest first
};

// The results of MPI_*_get_attr, and of Fortran's.
inline void store_attribute(AttributeValue* value, void*& result, int& flag) {
  flag = value != nullptr;
  if (value != nullptr) result = value->for_c();
}
inline void store_attribute(const AttributeValue* value, MPI_Aint& result, int& flag) {
  flag = value != nullptr;
  if (value != nullptr) result = value->for_fortran();
}

}  // namespace ringrun::detail::mpi
