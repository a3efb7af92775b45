// The names that MPICH's library has beside the standard's functions.
#include "bindings/mpi_layers/layer.h"

int unweighted, weights_empty, all_pvar_handles;

// <mpi.h> has macros of these names.
EXPORTED int* const unweighted_address __asm__("MPI_UNWEIGHTED") = &unweighted;
EXPORTED int* const weights_empty_address __asm__("MPI_WEIGHTS_EMPTY") = &weights_empty;
EXPORTED int* const all_pvar_handles_address __asm__("MPI_T_PVAR_ALL_HANDLES") = &all_pvar_handles;

// The Fortran library sets the first two. <mpi.h> has declared all four.
MPI_Fint* MPI_F_STATUS_IGNORE;
MPI_Fint* MPI_F_STATUSES_IGNORE;
EXPORTED TheirStatus MPIR_F08_MPI_STATUS_IGNORE_OBJ;
EXPORTED TheirStatus MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_F08_status* MPI_F08_STATUS_IGNORE = (void*)&MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = (void*)&MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

// MPI_COMM_DUP_FN and its like
EXPORTED int MPIR_Dup_fn(int owner, int key, void* state, void* value, void** copy, int* keep) {
  (void)owner, (void)key, (void)state;
  *copy = value;
  *keep = 1;
  return MPI_SUCCESS;
}

int by_hand_Comm_split_type(TheirComm comm, int type, int key, TheirInfo info, TheirComm* result) {
  if (type == THEIR_COMM_TYPE_NEIGHBORHOOD) {
    return fail_extension("MPIX_COMM_TYPE_NEIGHBORHOOD", our_Comm(comm));
  }
  return converted_Comm_split_type(comm, type, key, info, result);
}

static int query_support_of_gpu(int gpu_type, int* is_supported) {
  enum { kCuda = 0 };  // MPIX_GPU_SUPPORT_CUDA
  *is_supported = gpu_type == kCuda && ringrun_MPIX_Query_cuda_support();
  return MPI_SUCCESS;
}
EXPORT_WITH_TWIN(MPIX_GPU_query_support, query_support_of_gpu);

REFUSE_COMM_EXTENSION(MPIX_Comm_get_stream);
REFUSE_COMM_EXTENSION(MPIX_Comm_test_threadcomm);
REFUSE_COMM_EXTENSION(MPIX_Stream_comm_create);
REFUSE_COMM_EXTENSION(MPIX_Stream_comm_create_multiplex);
REFUSE_COMM_EXTENSION(MPIX_Threadcomm_init);
REFUSE_EXTENSION(MPIX_Allreduce_enqueue);
REFUSE_EXTENSION(MPIX_Allreduce_enqueue_c);
REFUSE_EXTENSION(MPIX_Async_get_state);
REFUSE_EXTENSION(MPIX_Async_spawn);
REFUSE_EXTENSION(MPIX_Async_start);
REFUSE_EXTENSION(MPIX_Grequest_class_allocate);
REFUSE_EXTENSION(MPIX_Grequest_class_create);
REFUSE_EXTENSION(MPIX_Grequest_start);
REFUSE_EXTENSION(MPIX_Info_set_hex);
REFUSE_EXTENSION(MPIX_Irecv_enqueue);
REFUSE_EXTENSION(MPIX_Irecv_enqueue_c);
REFUSE_EXTENSION(MPIX_Isend_enqueue);
REFUSE_EXTENSION(MPIX_Isend_enqueue_c);
REFUSE_EXTENSION(MPIX_Recv_enqueue);
REFUSE_EXTENSION(MPIX_Recv_enqueue_c);
REFUSE_EXTENSION(MPIX_Request_is_complete);
REFUSE_EXTENSION(MPIX_Send_enqueue);
REFUSE_EXTENSION(MPIX_Send_enqueue_c);
REFUSE_EXTENSION(MPIX_Start_progress_thread);
REFUSE_EXTENSION(MPIX_Stop_progress_thread);
REFUSE_EXTENSION(MPIX_Stream_create);
REFUSE_EXTENSION(MPIX_Stream_free);
REFUSE_EXTENSION(MPIX_Stream_irecv);
REFUSE_EXTENSION(MPIX_Stream_irecv_c);
REFUSE_EXTENSION(MPIX_Stream_isend);
REFUSE_EXTENSION(MPIX_Stream_isend_c);
REFUSE_EXTENSION(MPIX_Stream_progress);
REFUSE_EXTENSION(MPIX_Stream_recv);
REFUSE_EXTENSION(MPIX_Stream_recv_c);
REFUSE_EXTENSION(MPIX_Stream_send);
REFUSE_EXTENSION(MPIX_Stream_send_c);
REFUSE_EXTENSION(MPIX_Threadcomm_finish);
REFUSE_EXTENSION(MPIX_Threadcomm_free);
REFUSE_EXTENSION(MPIX_Threadcomm_start);
REFUSE_EXTENSION(MPIX_Type_iov);
REFUSE_EXTENSION(MPIX_Type_iov_len);
REFUSE_EXTENSION(MPIX_Wait_enqueue);
REFUSE_EXTENSION(MPIX_Waitall_enqueue);
