// The names that Open MPI's library has beside the standard's functions.
#include "bindings/mpi_layers/layer.h"

// Only Fortran could pass what these point to, and Open MPI's Fortran libraries are refused.
static TheirStatus fortrans_status_ignore, fortrans_statuses_ignore;
MPI_Fint* MPI_F_STATUS_IGNORE = (void*)&fortrans_status_ignore;
MPI_Fint* MPI_F_STATUSES_IGNORE = (void*)&fortrans_statuses_ignore;
MPI_F08_status* MPI_F08_STATUS_IGNORE = (void*)&fortrans_status_ignore;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = (void*)&fortrans_statuses_ignore;

static int copy_attribute(void* owner, int key, void* state, void* value, void** copy, int* keep) {
  (void)owner, (void)key, (void)state;
  *copy = value;
  *keep = 1;
  return MPI_SUCCESS;
}

static int drop_attribute(void* owner, int key, void* state, void* value, void** copy, int* keep) {
  (void)owner, (void)key, (void)state, (void)value, (void)copy;
  *keep = 0;
  return MPI_SUCCESS;
}

static int forget_attribute(void* owner, int key, void* value, void* state) {
  (void)owner, (void)key, (void)value, (void)state;
  return MPI_SUCCESS;
}

#define EXPORT_ATTRIBUTE_CALLBACKS(prefix)       \
  EXPORT(prefix##_DUP_FN, copy_attribute);       \
  EXPORT(prefix##_NULL_COPY_FN, drop_attribute); \
  EXPORT(prefix##_NULL_DELETE_FN, forget_attribute)

EXPORT_ATTRIBUTE_CALLBACKS(OMPI_C_MPI);
EXPORT_ATTRIBUTE_CALLBACKS(OMPI_C_MPI_COMM);
EXPORT_ATTRIBUTE_CALLBACKS(OMPI_C_MPI_TYPE);
EXPORT_ATTRIBUTE_CALLBACKS(OMPI_C_MPI_WIN);

// What mpi_hw_resource_type calls one of Open MPI's own types of split, or null.
static const char* resource_of(int split_type) {
  switch (split_type) {
    case THEIR_COMM_TYPE_HWTHREAD: return "hwloc://PU";
    case THEIR_COMM_TYPE_CORE: return "hwloc://Core";
    case THEIR_COMM_TYPE_L1CACHE: return "hwloc://L1Cache";
    case THEIR_COMM_TYPE_L2CACHE: return "hwloc://L2Cache";
    case THEIR_COMM_TYPE_L3CACHE: return "hwloc://L3Cache";
    case THEIR_COMM_TYPE_SOCKET: return "hwloc://Package";
    case THEIR_COMM_TYPE_NUMA: return "hwloc://NUMANode";
    case THEIR_COMM_TYPE_BOARD:
    case THEIR_COMM_TYPE_HOST: return "hwloc://Machine";
    default: return NULL;
  }
}

int by_hand_Comm_split_type(TheirComm comm, int type, int key, TheirInfo info, TheirComm* result) {
  if (type == THEIR_COMM_TYPE_CU || type == THEIR_COMM_TYPE_CLUSTER) {
    return fail_extension("OMPI_COMM_TYPE_CU and OMPI_COMM_TYPE_CLUSTER", our_Comm(comm));
  }
  const char* resource = resource_of(type);
  if (resource == NULL) return converted_Comm_split_type(comm, type, key, info, result);
  MPI_Info hints = MPI_INFO_NULL;
  int code = their_error(ringrun_MPI_Info_create(&hints));
  if (code != MPI_SUCCESS) return code;
  ringrun_MPI_Info_set(hints, "mpi_hw_resource_type", resource);
  code = converted_Comm_split_type(comm, THEIR_COMM_TYPE_HW_GUIDED, key, their_Info(hints), result);
  ringrun_MPI_Info_free(&hints);
  return code;
}

REFUSE_EXTENSION(MPI_Session_set_info);
REFUSE_EXTENSION(OMPI_Affinity_str);
