// The procedures that call no MPI function. The generated source exports them, and includes this so
// that their names can be aliases.
#pragma once

#include "bindings/fortran/library/section.h"

static void copy_attribute(const void* owner, const void* key, const void* state,
                           const MPI_Aint* value, MPI_Aint* copy, int* keep, MPI_Fint* ierror) {
  (void)owner, (void)key, (void)state;
  *copy = *value;
  *keep = true;
  *ierror = MPI_SUCCESS;
}

static void copy_int_attribute(const void* owner, const void* key, const void* state,
                               const MPI_Fint* value, MPI_Fint* copy, int* keep, MPI_Fint* ierror) {
  (void)owner, (void)key, (void)state;
  *copy = *value;
  *keep = true;
  *ierror = MPI_SUCCESS;
}

static void copy_no_attribute(const void* owner, const void* key, const void* state,
                              const void* value, const void* copy, int* keep, MPI_Fint* ierror) {
  (void)owner, (void)key, (void)state, (void)value, (void)copy;
  *keep = false;
  *ierror = MPI_SUCCESS;
}

static void delete_nothing(const void* owner, const void* key, const void* value, const void* state,
                           MPI_Fint* ierror) {
  (void)owner, (void)key, (void)value, (void)state;
  *ierror = MPI_SUCCESS;
}

// MPI knows it by its address, and does not call it.
static void convert_nothing(const void* buffer, const void* datatype, const void* count,
                            const void* file_buffer, const void* position, const void* state,
                            MPI_Fint* ierror) {
  (void)buffer, (void)datatype, (void)count, (void)file_buffer, (void)position, (void)state;
  *ierror = MPI_ERR_CONVERSION;
}

static void store_element_size(const Descriptor* variable, MPI_Fint* size, MPI_Fint* ierror) {
  *size = (MPI_Fint)variable->element_bytes;
  if (ierror != NULL) *ierror = MPI_SUCCESS;
}

// The caller's compiler must assume that this changes the variable.
static void hide_from_optimizer(const void* variable) { (void)variable; }
