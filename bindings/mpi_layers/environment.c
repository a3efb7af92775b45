// Errors, Fortran's statuses, and what a program can ask about its library.
#include "bindings/mpi_layers/layer.h"

__attribute__((noinline)) int their_failure(int code) {
  if (code < MPI_ERR_LASTCODE) return their_error_class(code);
  return (int)((unsigned)code - MPI_ERR_LASTCODE + THEIR_ERR_LASTCODE);
}

int fail_memory(const char* function) {
  return their_error(ringrun_MPIX_Raise(function, MPI_COMM_NULL, MPI_ERR_NO_MEM,
                                        "there is no memory to convert the arguments"));
}

int fail_extension(const char* function, MPI_Comm comm) {
  return their_error(ringrun_MPIX_Raise(
      function, comm, MPI_ERR_UNSUPPORTED_OPERATION,
      "this is another library's extension of MPI, which ringrun does not have; run the program "
      "without --replace-mpi, or turn off its use of the extension"));
}

int store_text(char* result, size_t capacity, const char* text) {
  size_t length = strlen(text);
  if (length >= capacity) length = capacity - 1;
  memcpy(result, text, length);
  result[length] = '\0';
  return (int)length;
}

// Null unless it is a class of the fault tolerance extension, which libmpi_abi never gives.
static const char* name_of_extra_class(int code) {
  switch (code) {
    case THEIR_ERR_PROC_FAILED: return "MPIX_ERR_PROC_FAILED";
    case THEIR_ERR_PROC_FAILED_PENDING: return "MPIX_ERR_PROC_FAILED_PENDING";
    case THEIR_ERR_REVOKED: return "MPIX_ERR_REVOKED";
    default: return NULL;
  }
}

int by_hand_Error_class(int code, int* error_class) {
  if (name_of_extra_class(code) == NULL || error_class == NULL) {
    return converted_Error_class(code, error_class);
  }
  *error_class = code;
  return MPI_SUCCESS;
}

int by_hand_Error_string(int code, char* text, int* length) {
  const char* name = name_of_extra_class(code);
  if (name == NULL || text == NULL || length == NULL) {
    return converted_Error_string(code, text, length);
  }
  *length = store_text(text, THEIR_MAX_ERROR_STRING, name);
  return MPI_SUCCESS;
}

// Both ABIs lay out Fortran's two forms of a status as C's.
static int copy_status(const char* function, const void* from, void* to) {
  if (is_ignored(from) || is_ignored(to)) {
    return their_error(ringrun_MPIX_Raise(function, MPI_COMM_NULL, MPI_ERR_ARG,
                                          "a status is NULL or MPI_STATUS_IGNORE"));
  }
  memmove(to, from, sizeof(TheirStatus));
  return MPI_SUCCESS;
}

#define DEFINE_STATUS_COPY(name, Source, Target)       \
  int by_hand_Status_##name(Source from, Target to) {  \
    return copy_status("MPI_Status_" #name, from, to); \
  }

DEFINE_STATUS_COPY(c2f, const TheirStatus*, int*)
DEFINE_STATUS_COPY(c2f08, const TheirStatus*, TheirStatus*)
DEFINE_STATUS_COPY(f2c, const int*, TheirStatus*)
DEFINE_STATUS_COPY(f2f08, const int*, TheirStatus*)
DEFINE_STATUS_COPY(f082c, const TheirStatus*, TheirStatus*)
DEFINE_STATUS_COPY(f082f, const TheirStatus*, int*)

// A library says -1 if it does not have the standard ABI. mpi4py chooses its module by that.
int by_hand_Abi_get_version(int* major, int* minor) {
  const int code = converted_Abi_get_version(major, minor);
  if (code == MPI_SUCCESS) *major = *minor = -1;
  return code;
}

// Of libmpi_abi's variables, only performance variables belong to an object: a communicator.
int by_hand_T_pvar_handle_alloc(MPI_T_pvar_session session, int index, void* object,
                                MPI_T_pvar_handle* handle, int* count) {
  MPI_Comm comm = object != NULL ? our_Comm(*(TheirComm*)object) : NULL;
  return converted_T_pvar_handle_alloc(session, index, object ? &comm : NULL, handle, count);
}

// ringrun takes the memory of no GPUs but CUDA's.
static int query_gpu_support(void) { return 0; }
EXPORT_WITH_TWIN(MPIX_Query_hip_support, query_gpu_support);
EXPORT_WITH_TWIN(MPIX_Query_rocm_support, query_gpu_support);
EXPORT_WITH_TWIN(MPIX_Query_ze_support, query_gpu_support);
