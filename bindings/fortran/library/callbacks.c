#include "bindings/fortran/library/callbacks.h"

#include <limits.h>
#include <stdlib.h>

#include "bindings/fortran/library/memory.h"

// The state of a callback is MPI's to free only once the call has succeeded.
static int free_on_failure(void* state, int code) {
  if (code != MPI_SUCCESS) free(state);
  return code;
}

// Operators

static void reduce(void* left, void* right, MPI_Count count, MPI_Datatype type, void* function) {
  typedef void Function(void*, void*, MPI_Fint*, MPI_Fint*);
  MPI_Count lower_bound = 0, extent = 0;
  if (count > INT_MAX) PMPI_Type_get_extent_c(type, &lower_bound, &extent);
  for (MPI_Count done = 0; done < count; done += INT_MAX) {
    MPI_Fint part = count - done < INT_MAX ? (MPI_Fint)(count - done) : INT_MAX;
    MPI_Fint handle = PMPI_Type_c2f(type);
    ((Function*)function)((char*)left + done * extent, (char*)right + done * extent, &part,
                          &handle);
  }
}

static void reduce_c(void* left, void* right, MPI_Count count, MPI_Datatype type, void* function) {
  MPI_Fint handle = PMPI_Type_c2f(type);
  ((void (*)(void*, void*, MPI_Count*, MPI_Fint*))function)(left, right, &count, &handle);
}

int op_create(Procedure* function, int commute, MPI_Op* op) {
  return PMPIX_Op_create_x(reduce, NULL, commute, (void*)function, op);
}

int op_create_c(Procedure* function, int commute, MPI_Op* op) {
  return PMPIX_Op_create_x(reduce_c, NULL, commute, (void*)function, op);
}

// Error handlers

#define DEFINE_ERROR_HANDLERS(Kind, kind)                                                   \
  static void handle_##kind##_error(MPI_##Kind owner, int code, void* function) {           \
    MPI_Fint handle = PMPI_##Kind##_c2f(owner);                                             \
    ((void (*)(MPI_Fint*, MPI_Fint*))function)(&handle, &code);                             \
  }                                                                                         \
  int kind##_create_errhandler(Procedure* function, MPI_Errhandler* handler) {              \
    return PMPIX_##Kind##_create_errhandler_x(handle_##kind##_error, NULL, (void*)function, \
                                              handler);                                     \
  }

DEFINE_ERROR_HANDLERS(Comm, comm)
DEFINE_ERROR_HANDLERS(File, file)
DEFINE_ERROR_HANDLERS(Session, session)
DEFINE_ERROR_HANDLERS(Win, win)

// Attributes

typedef struct {
  Procedure* copy;
  Procedure* remove;
  MPI_Aint state;
} KeyCallbacks;

// A key gets and gives its values as `Number`s, and MPI keeps them in the given form.
#define DEFINE_KEYS(create, Name, Handle, Number, form)                                         \
  static int create##_copy(Handle owner, int key, void* callbacks, void* value, void* result,   \
                           int* keep) {                                                         \
    typedef void Function(MPI_Fint*, int*, void*, void*, void*, int*, int*);                    \
    const KeyCallbacks* given = callbacks;                                                      \
    MPI_Fint handle = PMPI_##Name##_c2f(owner);                                                 \
    Number state = given->state, original = (MPI_Aint)value, copy = 0;                          \
    int code = MPI_SUCCESS;                                                                     \
    ((Function*)given->copy)(&handle, &key, &state, &original, &copy, keep, &code);             \
    *(void**)result = (void*)(MPI_Aint)copy;                                                    \
    return code;                                                                                \
  }                                                                                             \
  static int create##_remove(Handle owner, int key, void* value, void* callbacks) {             \
    typedef void Function(MPI_Fint*, int*, void*, void*, int*);                                 \
    const KeyCallbacks* given = callbacks;                                                      \
    MPI_Fint handle = PMPI_##Name##_c2f(owner);                                                 \
    Number state = given->state, removed = (MPI_Aint)value;                                     \
    int code = MPI_SUCCESS;                                                                     \
    ((Function*)given->remove)(&handle, &key, &removed, &state, &code);                         \
    return code;                                                                                \
  }                                                                                             \
  int create(Procedure* copy, Procedure* remove, int* key, const Number* state) {               \
    KeyCallbacks* kept = allocate_on_heap(sizeof *kept);                                        \
    *kept = (KeyCallbacks){copy, remove, *state};                                               \
    return free_on_failure(kept, PMPIX_##Name##_create_keyval_x(create##_copy, create##_remove, \
                                                                free, form, key, kept));        \
  }

DEFINE_KEYS(comm_create_keyval, Comm, MPI_Comm, MPI_Aint, MPIX_ATTRIBUTE_AINT)
DEFINE_KEYS(type_create_keyval, Type, MPI_Datatype, MPI_Aint, MPIX_ATTRIBUTE_AINT)
DEFINE_KEYS(win_create_keyval, Win, MPI_Win, MPI_Aint, MPIX_ATTRIBUTE_AINT)
DEFINE_KEYS(keyval_create, Comm, MPI_Comm, MPI_Fint, MPIX_ATTRIBUTE_INT)

// Generalized requests

typedef struct {
  void (*query)(MPI_Aint* state, MPI_Status* status, int* code);
  void (*release)(MPI_Aint* state, int* code);
  void (*cancel)(MPI_Aint* state, int* is_complete, int* code);
  MPI_Aint* state;
} RequestCallbacks;

static int query_request(void* callbacks, MPI_Status* status) {
  const RequestCallbacks* given = callbacks;
  int code = MPI_SUCCESS;
  given->query(given->state, status, &code);
  return code;
}

// It is the request's last callback.
static int free_request(void* callbacks) {
  const RequestCallbacks* given = callbacks;
  int code = MPI_SUCCESS;
  given->release(given->state, &code);
  free(callbacks);
  return code;
}

static int cancel_request(void* callbacks, int is_complete) {
  const RequestCallbacks* given = callbacks;
  int code = MPI_SUCCESS;
  is_complete = is_complete != 0;
  given->cancel(given->state, &is_complete, &code);
  return code;
}

int grequest_start(Procedure* query, Procedure* release, Procedure* cancel, MPI_Aint* state,
                   MPI_Request* request) {
  RequestCallbacks* kept = allocate_on_heap(sizeof *kept);
  *kept = (RequestCallbacks){(void*)query, (void*)release, (void*)cancel, state};
  return free_on_failure(
      kept, PMPI_Grequest_start(query_request, free_request, cancel_request, kept, request));
}

// Data representations. MPI never removes one, so its callbacks stay.

typedef struct {
  Procedure* read;
  Procedure* write;
  Procedure* extent;
  MPI_Aint state;
} FileCallbacks;

static int extent_in_file(MPI_Datatype type, MPI_Aint* extent, void* callbacks) {
  typedef void Function(MPI_Fint*, MPI_Aint*, MPI_Aint*, int*);
  FileCallbacks* given = callbacks;
  MPI_Fint handle = PMPI_Type_c2f(type);
  int code = MPI_SUCCESS;
  ((Function*)given->extent)(&handle, extent, &given->state, &code);
  return code;
}

#define DEFINE_CONVERSION(name, member, Count)                                                 \
  static int name(void* buffer, MPI_Datatype type, Count count, void* file_buffer,             \
                  MPI_Offset position, void* callbacks) {                                      \
    typedef void Function(void*, MPI_Fint*, void*, void*, MPI_Offset*, MPI_Aint*, int*);       \
    FileCallbacks* given = callbacks;                                                          \
    MPI_Fint handle = PMPI_Type_c2f(type);                                                     \
    int code = MPI_SUCCESS;                                                                    \
    ((Function*)given->member)(buffer, &handle, &count, file_buffer, &position, &given->state, \
                               &code);                                                         \
    return code;                                                                               \
  }

#define DEFINE_REGISTRATION(suffix, Count)                                                         \
  DEFINE_CONVERSION(convert_read##suffix, read, Count)                                             \
  DEFINE_CONVERSION(convert_written##suffix, write, Count)                                         \
  int register_datarep##suffix(const char* name, Procedure* read, Procedure* write,                \
                               Procedure* extent, const MPI_Aint* state) {                         \
    FileCallbacks* kept = allocate_on_heap(sizeof *kept);                                          \
    *kept = (FileCallbacks){read, write, extent, *state};                                          \
    return free_on_failure(kept, PMPI_Register_datarep##suffix(                                    \
                                     name, is_null_conversion(read) ? NULL : convert_read##suffix, \
                                     is_null_conversion(write) ? NULL : convert_written##suffix,   \
                                     extent_in_file, kept));                                       \
  }

DEFINE_REGISTRATION(, int)
DEFINE_REGISTRATION(_c, MPI_Count)
