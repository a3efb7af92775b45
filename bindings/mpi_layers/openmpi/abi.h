// The types of Open MPI's ABI, and how their values are converted. See layer.h.
//
// A predefined handle is the address of one of the library's variables, or of the copy that the
// loader makes of it in the program. Nothing reads those. Ours are a word each, since the loader
// objects only to a variable that is larger than the one that the program was linked with.
#pragma once

#include "bindings/mpi_layers/predefined.h"
#include "their_constants.h"

#define DECLARE_HANDLE(kind, name) typedef void* Their##kind;
FOR_EACH_KIND(DECLARE_HANDLE)

// Fortran's form of it is aligned only as an int.
typedef struct __attribute__((packed, aligned(4))) {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int cancelled;
  size_t bytes;
} TheirStatus;

#include "their_functions.h"

#define KEY_OF(kind, handle) ((uintptr_t)(handle))

static inline void* our_handle(void* handle) { return find_by_key((uintptr_t)handle, handle); }

static inline void* their_handle(void* handle) {
  if (is_object(handle)) return handle;
  const Predefined* predefined = find_by_ours(handle);
  return predefined != NULL ? (void*)predefined->key : NULL;
}

// libmpi_abi numbers objects from kFirstAddress, which is above Open MPI's predefined numbers.
#define DEFINE_HANDLE(kind, name)                                                      \
  static inline MPI_##kind our_##kind(void* handle) { return our_handle(handle); }     \
  static inline void* their_##kind(MPI_##kind handle) { return their_handle(handle); } \
  static inline int integer_of_##kind(void* handle) {                                  \
    void* ours = our_handle(handle);                                                   \
    if (is_object(ours)) return ringrun_MPI_##name##_toint(ours);                      \
    const Predefined* predefined = find_by_ours(ours);                                 \
    return predefined != NULL ? predefined->integer : -1;                              \
  }                                                                                    \
  static inline void* kind##_of_integer(int integer) {                                 \
    if (integer >= kFirstAddress) return ringrun_MPI_##name##_fromint(integer);        \
    const Predefined* predefined = find_by_integer(k##kind, integer);                  \
    return predefined != NULL ? (void*)predefined->key : NULL;                         \
  }
FOR_EACH_KIND(DEFINE_HANDLE)

static inline MPIX_Status_details details_of(const TheirStatus* status) {
  return (MPIX_Status_details){status->bytes, status->cancelled != 0};
}
static inline void store_details(TheirStatus* status, MPIX_Status_details details) {
  status->bytes = details.bytes;
  status->cancelled = details.cancelled;
}

// Its MPI_BOTTOM and MPI_IN_PLACE are ours, and Fortran has the same keys as C.
static inline void* our_buffer(const void* buffer) { return (void*)buffer; }
static inline void store_detached(void* address) { (void)address; }
static inline int as_key_of_c(int keyval) { return keyval; }
