// A layer gives libmpi_abi the C ABI of another library. "Ours" is a value in the standard ABI, and
// "theirs" one in that library's. This folder is compiled once for each ABI, with that ABI's abi.h
// and with what table/c_layer.py generates for it.
//
// A layer checks nothing: a wrong argument stays wrong, and libmpi_abi says so.
#pragma once

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

// The codes that a program adds start above MPI_ERR_LASTCODE in each ABI.
__attribute__((cold)) int their_failure(int code);
static inline int their_error(int code) { return code == MPI_SUCCESS ? code : their_failure(code); }
static inline int our_error(int code) {
  if (code < THEIR_ERR_LASTCODE) return our_error_class(code);
  return (int)((unsigned)code - THEIR_ERR_LASTCODE + MPI_ERR_LASTCODE);
}

// These call the error handler, and return their code.
int fail_memory(const char* function);
int fail_extension(const char* function, MPI_Comm comm);

// Programs that are linked with BIND_NOW need every name, even if they never call it.
#define REFUSE_EXTENSION(name)                                                    \
  static int refuse_##name(void) { return fail_extension(#name, MPI_COMM_NULL); } \
  EXPORT_WITH_TWIN(name, refuse_##name)
#define REFUSE_COMM_EXTENSION(name)                                                          \
  static int refuse_##name(TheirComm comm) { return fail_extension(#name, our_Comm(comm)); } \
  EXPORT_WITH_TWIN(name, refuse_##name)

static inline int* our_weights(const int* weights) {
  if ((intptr_t)weights == THEIR_UNWEIGHTED) return MPI_UNWEIGHTED;
  return (intptr_t)weights == THEIR_WEIGHTS_EMPTY ? MPI_WEIGHTS_EMPTY : (int*)weights;
}

static inline MPI_T_pvar_handle our_T_pvar_handle(MPI_T_pvar_handle handle) {
  return (intptr_t)handle == THEIR_T_PVAR_ALL_HANDLES ? MPI_T_PVAR_ALL_HANDLES : handle;
}

static inline MPI_Offset our_displacement(MPI_Offset displacement) {
  if (displacement == MPI_DISPLACEMENT_CURRENT) return THEIR_DISPLACEMENT_CURRENT;  // still wrong
  return displacement == THEIR_DISPLACEMENT_CURRENT ? MPI_DISPLACEMENT_CURRENT : displacement;
}

// Copies as much as fits in `capacity` characters, and returns the length stored.
int store_text(char* result, size_t capacity, const char* text);

// A call may leave parts of a status alone, so it is given one that is full of kUnset.
enum { kUnset = INT_MIN };

static inline bool is_ignored(const TheirStatus* status) {
  return (uintptr_t)status <= THEIR_STATUS_IGNORE;
}

static inline MPI_Status* blank_status(MPI_Status* ours, const TheirStatus* theirs) {
  if (is_ignored(theirs)) return MPI_STATUS_IGNORE;
  *ours = (MPI_Status){kUnset, kUnset, kUnset};
  ((MPIX_Status_details*)ours->MPI_internal)->bytes = kUnset;
  return ours;
}

// For a call that reads only the private part. The program need not have set the rest.
static inline MPI_Status* our_status_details(MPI_Status* ours, const TheirStatus* theirs) {
  if (blank_status(ours, theirs) == MPI_STATUS_IGNORE) return MPI_STATUS_IGNORE;
  *(MPIX_Status_details*)ours->MPI_internal = details_of(theirs);
  return ours;
}

static inline MPI_Status* our_status(MPI_Status* ours, const TheirStatus* theirs) {
  if (is_ignored(theirs)) return MPI_STATUS_IGNORE;
  *ours = (MPI_Status){our_rank(theirs->MPI_SOURCE), our_tag(theirs->MPI_TAG),
                       our_error(theirs->MPI_ERROR)};
  *(MPIX_Status_details*)ours->MPI_internal = details_of(theirs);
  return ours;
}

static inline void store_status(TheirStatus* theirs, const MPI_Status* ours) {
  if (is_ignored(theirs)) return;
  if (UNLIKELY((ours->MPI_SOURCE | ours->MPI_TAG) < 0)) {
    if (ours->MPI_SOURCE != kUnset) theirs->MPI_SOURCE = their_rank(ours->MPI_SOURCE);
    if (ours->MPI_TAG != kUnset) theirs->MPI_TAG = their_tag(ours->MPI_TAG);
  } else {
    theirs->MPI_SOURCE = ours->MPI_SOURCE;
    theirs->MPI_TAG = ours->MPI_TAG;
  }
  if (ours->MPI_ERROR != kUnset) theirs->MPI_ERROR = their_error(ours->MPI_ERROR);
  const MPIX_Status_details details = *(const MPIX_Status_details*)ours->MPI_internal;
  if (details.bytes != kUnset) store_details(theirs, details);
}

// Our copy of an array, for one call. It is on the stack unless it is long.
typedef struct {
  void* items;  // null if their array is
  size_t length;
  _Alignas(void*) char room[256 * sizeof(MPI_Status)];
} Scratch;

static inline void release_scratch(Scratch* scratch) {
  if (UNLIKELY(scratch->items != scratch->room)) free(scratch->items);
}

// One of the functions below must fill it in before its scope can end.
#define SCRATCH __attribute__((cleanup(release_scratch))) Scratch

// These return false if there is no memory.
bool reserve_scratch(Scratch* copy, const void* theirs, MPI_Count length, size_t item_bytes);
bool our_Datatype_array(Scratch* copy, const TheirDatatype* theirs, MPI_Count length);
bool our_Info_array(Scratch* copy, const TheirInfo* theirs, MPI_Count length);
bool our_Request_array(Scratch* copy, const TheirRequest* theirs, MPI_Count length);
bool our_darg_array(Scratch* copy, const int* theirs, MPI_Count length);
bool our_distribution_array(Scratch* copy, const int* theirs, MPI_Count length);
bool our_rank_array(Scratch* copy, const int* theirs, MPI_Count length);
bool blank_Datatype_array(Scratch* copy, const TheirDatatype* theirs, MPI_Count length);
bool blank_Status_array(Scratch* copy, const TheirStatus* theirs, MPI_Count length);

// These store what the call has changed.
void store_Datatype_array(TheirDatatype* theirs, const Scratch* copy);
void store_Request_array(TheirRequest* theirs, const Scratch* copy);
void store_Status_array(TheirStatus* theirs, const Scratch* copy);
