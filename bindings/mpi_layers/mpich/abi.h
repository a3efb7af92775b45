// The types of MPICH's ABI, and how their values are converted. See layer.h.
#pragma once

#include "bindings/mpi_layers/predefined.h"
#include "their_constants.h"

typedef int TheirComm, TheirDatatype, TheirErrhandler, TheirGroup, TheirInfo, TheirMessage, TheirOp,
    TheirRequest, TheirSession, TheirWin;
typedef void* TheirFile;

typedef struct {
  uint32_t bytes_low;
  uint32_t bytes_high_and_cancelled;  // the flag is the lowest bit
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
} TheirStatus;

#include "their_functions.h"

// A handle has two bits that say how MPICH stores the object, four for its kind, and a number. No
// predefined handle has both of the first two set, so that marks ours, whose number is
// libmpi_abi's.
enum { kNumberBits = 26 };
#define OBJECT_BITS 0xc0000000U

// MPI_REQUEST_NULL equals MPI_MESSAGE_NULL, so the key has the kind too.
#define KEY_OF(kind, handle) ((uintptr_t)(k##kind + 1) << 32 | (uint32_t)(handle))

// As MPI_Comm_fromint and its like, without a call.
static inline void* object_of(uint32_t handle) {
  const uint32_t number = handle & ((1 << kNumberBits) - 1);
  void* const* chunk = ringrun_MPIX_Handle_chunks[number / MPIX_HANDLES_IN_CHUNK];
  return chunk != NULL ? chunk[number % MPIX_HANDLES_IN_CHUNK] : NULL;
}

#define DEFINE_HANDLE(kind, name, null)                                                      \
  static inline MPI_##kind our_##kind(int handle) {                                          \
    if ((uint32_t)handle >= OBJECT_BITS) return object_of(handle);                           \
    return find_by_key(KEY_OF(kind, handle), NULL);                                          \
  }                                                                                          \
  static inline int their_##kind(MPI_##kind handle) {                                        \
    if (is_object(handle)) return OBJECT_BITS | (null) | ringrun_MPI_##name##_toint(handle); \
    const Predefined* predefined = find_by_ours(handle);                                     \
    return predefined != NULL ? predefined->integer : (null);                                \
  }                                                                                          \
  static inline int integer_of_##kind(int handle) { return handle; }                         \
  static inline int kind##_of_integer(int integer) { return integer; }

DEFINE_HANDLE(Comm, Comm, THEIR_COMM_NULL)
DEFINE_HANDLE(Datatype, Type, THEIR_DATATYPE_NULL)
DEFINE_HANDLE(Errhandler, Errhandler, THEIR_ERRHANDLER_NULL)
DEFINE_HANDLE(Group, Group, THEIR_GROUP_NULL)
DEFINE_HANDLE(Info, Info, THEIR_INFO_NULL)
DEFINE_HANDLE(Message, Message, THEIR_MESSAGE_NULL)
DEFINE_HANDLE(Op, Op, THEIR_OP_NULL)
DEFINE_HANDLE(Request, Request, THEIR_REQUEST_NULL)
DEFINE_HANDLE(Session, Session, THEIR_SESSION_NULL)
DEFINE_HANDLE(Win, Win, THEIR_WIN_NULL)

static inline MPI_File our_File(TheirFile file) { return file == NULL ? MPI_FILE_NULL : file; }
static inline TheirFile their_File(MPI_File file) { return file == MPI_FILE_NULL ? NULL : file; }
static inline int integer_of_File(TheirFile file) {
  return file == NULL ? 0 : ringrun_MPI_File_toint(file);
}
static inline TheirFile File_of_integer(int integer) {
  return integer == 0 ? NULL : ringrun_MPI_File_fromint(integer);
}

static inline MPIX_Status_details details_of(const TheirStatus* status) {
  const uint64_t high = status->bytes_high_and_cancelled >> 1;
  return (MPIX_Status_details){high << 32 | status->bytes_low,
                               status->bytes_high_and_cancelled & 1};
}
static inline void store_details(TheirStatus* status, MPIX_Status_details details) {
  status->bytes_low = details.bytes;
  status->bytes_high_and_cancelled = (uint64_t)details.bytes >> 32 << 1 | (details.cancelled != 0);
}

static inline void* our_buffer(const void* buffer) {
  if ((intptr_t)buffer == THEIR_IN_PLACE) return MPI_IN_PLACE;
  return (intptr_t)buffer == THEIR_BUFFER_AUTOMATIC ? MPI_BUFFER_AUTOMATIC : (void*)buffer;
}
static inline void store_detached(void* address) {
  void** buffer = address;
  if (*buffer == MPI_BUFFER_AUTOMATIC) *buffer = (void*)THEIR_BUFFER_AUTOMATIC;
}

// The program reads these constants from variables of the library.
extern HIDDEN int unweighted, weights_empty, all_pvar_handles;
#define THEIR_UNWEIGHTED ((intptr_t)&unweighted)
#define THEIR_WEIGHTS_EMPTY ((intptr_t)&weights_empty)
#define THEIR_T_PVAR_ALL_HANDLES ((intptr_t)&all_pvar_handles)

// Fortran's predefined keys are C's plus one.
static inline int as_key_of_c(int keyval) {
  return keyval > THEIR_TAG_UB && keyval % 2 == 0 ? keyval - 1 : keyval;
}
