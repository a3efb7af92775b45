#include "bindings/mpi/core/error_classes.hpp"

#include <mpi.h>

#include <algorithm>

namespace ringrun::detail::mpi {
namespace {

#define RINGRUN_CLASS(name, meaning) \
  { name, #name, meaning }

constexpr ErrorClass kErrorClasses[] = {
    RINGRUN_CLASS(MPI_SUCCESS, "no error"),
    RINGRUN_CLASS(MPI_ERR_BUFFER, "a buffer is wrong"),
    RINGRUN_CLASS(MPI_ERR_COUNT, "a count is wrong"),
    RINGRUN_CLASS(MPI_ERR_TYPE, "a datatype is wrong"),
    RINGRUN_CLASS(MPI_ERR_TAG, "a tag is wrong"),
    RINGRUN_CLASS(MPI_ERR_COMM, "a communicator is wrong"),
    RINGRUN_CLASS(MPI_ERR_RANK, "a rank is wrong"),
    RINGRUN_CLASS(MPI_ERR_REQUEST, "a request is wrong"),
    RINGRUN_CLASS(MPI_ERR_ROOT, "the root is wrong"),
    RINGRUN_CLASS(MPI_ERR_GROUP, "a group is wrong"),
    RINGRUN_CLASS(MPI_ERR_OP, "an operator is wrong"),
    RINGRUN_CLASS(MPI_ERR_TOPOLOGY, "a topology is wrong"),
    RINGRUN_CLASS(MPI_ERR_DIMS, "a dimension is wrong"),
    RINGRUN_CLASS(MPI_ERR_ARG, "an argument is wrong"),
    RINGRUN_CLASS(MPI_ERR_UNKNOWN, "the cause is unknown"),
    RINGRUN_CLASS(MPI_ERR_TRUNCATE, "a message is longer than its receive buffer"),
    RINGRUN_CLASS(MPI_ERR_OTHER, "the call failed"),
    RINGRUN_CLASS(MPI_ERR_INTERN, "the library has a fault"),
    RINGRUN_CLASS(MPI_ERR_PENDING, "the request has not ended"),
    RINGRUN_CLASS(MPI_ERR_IN_STATUS, "the errors are in the statuses"),
    RINGRUN_CLASS(MPI_ERR_ACCESS, "permission is denied"),
    RINGRUN_CLASS(MPI_ERR_AMODE, "the access mode is wrong"),
    RINGRUN_CLASS(MPI_ERR_ASSERT, "an assertion is wrong"),
    RINGRUN_CLASS(MPI_ERR_BAD_FILE, "the file's name is wrong"),
    RINGRUN_CLASS(MPI_ERR_BASE, "a base address is wrong"),
    RINGRUN_CLASS(MPI_ERR_CONVERSION, "a conversion function failed"),
    RINGRUN_CLASS(MPI_ERR_DISP, "a displacement is wrong"),
    RINGRUN_CLASS(MPI_ERR_DUP_DATAREP, "the data representation exists already"),
    RINGRUN_CLASS(MPI_ERR_FILE_EXISTS, "the file exists"),
    RINGRUN_CLASS(MPI_ERR_FILE_IN_USE, "the file is open"),
    RINGRUN_CLASS(MPI_ERR_FILE, "a file's handle is wrong"),
    RINGRUN_CLASS(MPI_ERR_INFO_KEY, "an info key is wrong"),
    RINGRUN_CLASS(MPI_ERR_INFO_NOKEY, "the info object has no such key"),
    RINGRUN_CLASS(MPI_ERR_INFO_VALUE, "an info value is wrong"),
    RINGRUN_CLASS(MPI_ERR_INFO, "an info object is wrong"),
    RINGRUN_CLASS(MPI_ERR_IO, "input or output failed"),
    RINGRUN_CLASS(MPI_ERR_KEYVAL, "an attribute's key is wrong"),
    RINGRUN_CLASS(MPI_ERR_LOCKTYPE, "the type of lock is wrong"),
    RINGRUN_CLASS(MPI_ERR_NAME, "no such service is published"),
    RINGRUN_CLASS(MPI_ERR_NO_MEM, "memory has run out"),
    RINGRUN_CLASS(MPI_ERR_NOT_SAME, "the ranks' calls differ"),
    RINGRUN_CLASS(MPI_ERR_NO_SPACE, "the disk is full"),
    RINGRUN_CLASS(MPI_ERR_NO_SUCH_FILE, "the file does not exist"),
    RINGRUN_CLASS(MPI_ERR_PORT, "a port's name is wrong"),
    RINGRUN_CLASS(MPI_ERR_QUOTA, "the quota is used up"),
    RINGRUN_CLASS(MPI_ERR_READ_ONLY, "the file can only be read"),
    RINGRUN_CLASS(MPI_ERR_RMA_ATTACH, "the memory cannot be attached"),
    RINGRUN_CLASS(MPI_ERR_RMA_CONFLICT, "accesses to a window conflict"),
    RINGRUN_CLASS(MPI_ERR_RMA_RANGE, "the target is outside the window"),
    RINGRUN_CLASS(MPI_ERR_RMA_SHARED, "the memory cannot be shared"),
    RINGRUN_CLASS(MPI_ERR_RMA_SYNC, "a window is wrongly synchronized"),
    RINGRUN_CLASS(MPI_ERR_SERVICE, "a service's name is wrong"),
    RINGRUN_CLASS(MPI_ERR_SIZE, "a size is wrong"),
    RINGRUN_CLASS(MPI_ERR_SPAWN, "the processes could not be started"),
    RINGRUN_CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "the data representation is unknown"),
    RINGRUN_CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "the operation is not possible here"),
    RINGRUN_CLASS(MPI_ERR_WIN, "a window is wrong"),
    RINGRUN_CLASS(MPI_ERR_RMA_FLAVOR, "the window is of another flavor"),
    RINGRUN_CLASS(MPI_ERR_PROC_ABORTED, "another process has failed"),
    RINGRUN_CLASS(MPI_ERR_VALUE_TOO_LARGE, "a value does not fit its result"),
    RINGRUN_CLASS(MPI_ERR_SESSION, "a session is wrong"),
    RINGRUN_CLASS(MPI_ERR_ERRHANDLER, "an error handler is wrong"),
    RINGRUN_CLASS(MPI_ERR_ABI, "the properties of the ABI are set already"),
    RINGRUN_CLASS(MPI_T_ERR_CANNOT_INIT, "the tool interface cannot start"),
    RINGRUN_CLASS(MPI_T_ERR_NOT_ACCESSIBLE, "it cannot be reached now"),
    RINGRUN_CLASS(MPI_T_ERR_NOT_INITIALIZED, "the tool interface has not been started"),
    RINGRUN_CLASS(MPI_T_ERR_NOT_SUPPORTED, "the tool interface cannot do this"),
    RINGRUN_CLASS(MPI_T_ERR_MEMORY, "memory has run out"),
    RINGRUN_CLASS(MPI_T_ERR_INVALID, "an argument is wrong"),
    RINGRUN_CLASS(MPI_T_ERR_INVALID_INDEX, "an index is wrong"),
    RINGRUN_CLASS(MPI_T_ERR_INVALID_ITEM, "an item's index is wrong"),
    RINGRUN_CLASS(MPI_T_ERR_INVALID_SESSION, "a tool's session is wrong"),
    RINGRUN_CLASS(MPI_T_ERR_INVALID_HANDLE, "a tool's handle is wrong"),
    RINGRUN_CLASS(MPI_T_ERR_INVALID_NAME, "nothing has that name"),
    RINGRUN_CLASS(MPI_T_ERR_OUT_OF_HANDLES, "handles have run out"),
    RINGRUN_CLASS(MPI_T_ERR_OUT_OF_SESSIONS, "sessions have run out"),
    RINGRUN_CLASS(MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now"),
    RINGRUN_CLASS(MPI_T_ERR_CVAR_SET_NEVER, "the variable cannot be set"),
    RINGRUN_CLASS(MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written"),
    RINGRUN_CLASS(MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped"),
    RINGRUN_CLASS(MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once"),
    RINGRUN_CLASS(MPIX_ERR_PROC_FAILED, "a process that the call needs was lost"),
    RINGRUN_CLASS(MPIX_ERR_PROC_FAILED_PENDING, "a process that might have sent was lost"),
    RINGRUN_CLASS(MPIX_ERR_REVOKED, "the communicator was revoked"),
    RINGRUN_CLASS(MPI_ERR_LASTCODE, "the last of the standard's codes"),
};

#undef RINGRUN_CLASS

}  // namespace

const ErrorClass* find_error_class(int code) {
  const ErrorClass* found = std::ranges::find(kErrorClasses, code, &ErrorClass::value);
  return found != std::end(kErrorClasses) ? found : nullptr;
}

}  // namespace ringrun::detail::mpi
