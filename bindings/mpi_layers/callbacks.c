// Operators, error handlers, generalized requests and data representations.
#include "bindings/mpi_layers/callbacks.h"

_Thread_local Callbacks* newest_callbacks;

Callbacks* keep_callbacks(Callbacks callbacks) {
  Callbacks* kept = malloc(sizeof callbacks);
  if (kept != NULL) *kept = callbacks;
  newest_callbacks = kept;
  return kept;
}

void destroy_callbacks(void* callbacks) {
  const Callbacks* given = callbacks;
  if (given->destructor != NULL) ((MPIX_Destructor_function*)given->destructor)(given->state);
  free(callbacks);
}

int hand_over(Callbacks* callbacks, int code) {
  if (code == MPI_SUCCESS) return code;
  free(callbacks);
  newest_callbacks = NULL;
  return their_error(code);
}

static void reduce_wide(void* left, void* right, MPI_Count count, MPI_Datatype type, void* state) {
  const Callbacks* given = state;
  TheirDatatype their_type = their_Datatype(type);
  ((void (*)(void*, void*, MPI_Count*, TheirDatatype*))given->functions[0])(left, right, &count,
                                                                            &their_type);
}

static void reduce_narrow(void* left, void* right, int count, MPI_Datatype type,
                          const Callbacks* given) {
  typedef void Function(void*, void*, int*, TheirDatatype*);
  typedef void Proxy(void*, void*, int, TheirDatatype, AnyFunction*);
  TheirDatatype their_type = their_Datatype(type);
  if (given->proxies[0] != NULL) {
    ((Proxy*)given->proxies[0])(left, right, count, their_type, given->functions[0]);
  } else {
    ((Function*)given->functions[0])(left, right, &count, &their_type);
  }
}

static void reduce(void* left, void* right, MPI_Count count, MPI_Datatype type, void* state) {
  for (; UNLIKELY(count > INT_MAX); count -= INT_MAX) {
    reduce_narrow(left, right, INT_MAX, type, state);
    MPI_Aint extent = 0;
    ringrun_MPI_Type_extent(type, &extent);
    left = (char*)left + extent * INT_MAX;
    right = (char*)right + extent * INT_MAX;
  }
  reduce_narrow(left, right, (int)count, type, state);
}

static void reduce_x(void* left, void* right, MPI_Count count, MPI_Datatype type, void* state) {
  typedef void Function(void*, void*, MPI_Count, TheirDatatype, void*);
  const Callbacks* given = state;
  ((Function*)given->functions[0])(left, right, count, their_Datatype(type), given->state);
}

static int create_op(MPIX_User_function_x* caller, Callbacks given, int commute, TheirOp* op) {
  Callbacks* kept = keep_callbacks(given);
  if (kept == NULL) return fail_memory("MPI_Op_create");
  MPI_Op ours = NULL;
  const int code = ringrun_MPIX_Op_create_x(given.functions[0] ? caller : NULL, destroy_callbacks,
                                            commute, kept, op ? &ours : NULL);
  if (ours != NULL) *op = their_Op(ours);
  return hand_over(kept, code);
}

int by_hand_Op_create(AnyFunction* function, int commute, TheirOp* op) {
  return create_op(reduce, (Callbacks){{function}}, commute, op);
}

int by_hand_Op_create_c(AnyFunction* function, int commute, TheirOp* op) {
  return create_op(reduce_wide, (Callbacks){{function}}, commute, op);
}

int by_hand_Op_create_x(AnyFunction* function, AnyFunction* destructor, int commute, void* state,
                        TheirOp* op) {
  return create_op(reduce_x, (Callbacks){{function}, state, destructor}, commute, op);
}

// Open MPI's handlers may read a text from their variable arguments.
static void call_error_handler(const Callbacks* given, int proxy_kind, void* handle, int code) {
  typedef void Function(void*, int*, ...);
  typedef void Proxy(int, void*, int*, AnyFunction*);
  if (given->proxies[0] != NULL) {
    ((Proxy*)given->proxies[0])(proxy_kind, handle, &code, given->functions[0]);
  } else {
    ((Function*)given->functions[0])(handle, &code, "", NULL);
  }
}

#define DEFINE_ERROR_HANDLERS(kind, proxy_kind)                                                    \
  static void handle_##kind##_error(MPI_##kind owner, int code, void* state) {                     \
    Their##kind handle = their_##kind(owner);                                                      \
    call_error_handler(state, proxy_kind, &handle, their_error(code));                             \
  }                                                                                                \
  static void handle_##kind##_error_x(MPI_##kind owner, int code, void* state) {                   \
    typedef void Function(Their##kind, int, void*);                                                \
    const Callbacks* given = state;                                                                \
    ((Function*)given->functions[0])(their_##kind(owner), their_error(code), given->state);        \
  }                                                                                                \
  static int create_##kind##_handler(MPIX_##kind##_errhandler_function_x* caller, Callbacks given, \
                                     TheirErrhandler* handler) {                                   \
    Callbacks* kept = keep_callbacks(given);                                                       \
    if (kept == NULL) return fail_memory("MPI_" #kind "_create_errhandler");                       \
    MPI_Errhandler ours = NULL;                                                                    \
    const int code = ringrun_MPIX_##kind##_create_errhandler_x(                                    \
        given.functions[0] ? caller : NULL, destroy_callbacks, kept, handler ? &ours : NULL);      \
    if (ours != NULL) *handler = their_Errhandler(ours);                                           \
    return hand_over(kept, code);                                                                  \
  }                                                                                                \
  int by_hand_##kind##_create_errhandler(AnyFunction* function, TheirErrhandler* handler) {        \
    return create_##kind##_handler(handle_##kind##_error, (Callbacks){{function}}, handler);       \
  }                                                                                                \
  int by_hand_##kind##_create_errhandler_x(AnyFunction* function, AnyFunction* destructor,         \
                                           void* state, TheirErrhandler* handler) {                \
    const Callbacks given = {{function}, state, destructor};                                       \
    return create_##kind##_handler(handle_##kind##_error_x, given, handler);                       \
  }

DEFINE_ERROR_HANDLERS(Comm, 0)
DEFINE_ERROR_HANDLERS(File, 1)
DEFINE_ERROR_HANDLERS(Win, 2)
DEFINE_ERROR_HANDLERS(Session, 3)

static int query_request(void* state, MPI_Status* status) {
  const Callbacks* given = state;
  TheirStatus theirs = {0};
  store_status(&theirs, status);
  const int code = ((int (*)(void*, TheirStatus*))given->functions[0])(given->state, &theirs);
  our_status(status, &theirs);
  return our_error(code);
}

// It is the request's last callback.
static int free_request(void* state) {
  const Callbacks given = *(Callbacks*)state;
  free(state);
  if (given.functions[1] == NULL) return MPI_SUCCESS;
  return our_error(((MPI_Grequest_free_function*)given.functions[1])(given.state));
}

static int cancel_request(void* state, int complete) {
  const Callbacks* given = state;
  return our_error(((MPI_Grequest_cancel_function*)given->functions[2])(given->state, complete));
}

int by_hand_Grequest_start(AnyFunction* query, AnyFunction* release, AnyFunction* cancel,
                           void* state, TheirRequest* request) {
  Callbacks* kept = keep_callbacks((Callbacks){{query, release, cancel}, state});
  if (kept == NULL) return fail_memory("MPI_Grequest_start");
  MPI_Request ours = NULL;
  const int code =
      ringrun_MPI_Grequest_start(query ? query_request : NULL, free_request,
                                 cancel ? cancel_request : NULL, kept, request ? &ours : NULL);
  if (ours != NULL) *request = their_Request(ours);
  return hand_over(kept, code);
}

static int extent_in_file(MPI_Datatype type, MPI_Aint* extent, void* state) {
  typedef int Function(TheirDatatype, MPI_Aint*, void*);
  const Callbacks* given = state;
  return our_error(((Function*)given->functions[2])(their_Datatype(type), extent, given->state));
}

#define DEFINE_CONVERSION(name, Count, index)                                                    \
  static int name(void* buffer, MPI_Datatype type, Count count, void* file_buffer,               \
                  MPI_Offset position, void* state) {                                            \
    typedef int Function(void*, TheirDatatype, Count, void*, MPI_Offset, void*);                 \
    const Callbacks* given = state;                                                              \
    return our_error(((Function*)given->functions[index])(buffer, their_Datatype(type), count,   \
                                                          file_buffer, position, given->state)); \
  }

// A representation is never removed, so its callbacks stay.
#define DEFINE_REGISTRATION(suffix, Count)                                                      \
  DEFINE_CONVERSION(convert_read##suffix, Count, 0)                                             \
  DEFINE_CONVERSION(convert_written##suffix, Count, 1)                                          \
  int by_hand_Register_datarep##suffix(const char* name, AnyFunction* read, AnyFunction* write, \
                                       AnyFunction* extent, void* state) {                      \
    Callbacks* kept = keep_callbacks((Callbacks){{read, write, extent}, state});                \
    if (kept == NULL) return fail_memory("MPI_Register_datarep");                               \
    return hand_over(                                                                           \
        kept, ringrun_MPI_Register_datarep##suffix(name, read ? convert_read##suffix : NULL,    \
                                                   write ? convert_written##suffix : NULL,      \
                                                   extent ? extent_in_file : NULL, kept));      \
  }

DEFINE_REGISTRATION(, int)
DEFINE_REGISTRATION(_c, MPI_Count)
