// Error classes and handlers. An error's code is its class; the details are kept for each thread.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>
#include <new>

#include "base/per_thread.hpp"
#include "bindings/mpi/comm.hpp"
#include "bindings/mpi/environment.hpp"

namespace ringrun::detail::mpi {
namespace {

// In the order of their values.
// clang-format off
constexpr std::array<std::string_view, MPI_ERR_ABI + 1> kClassNames{
    "SUCCESS", "BUFFER", "COUNT", "TYPE", "TAG", "COMM", "RANK", "REQUEST", "ROOT", "GROUP", "OP",
    "TOPOLOGY", "DIMS", "ARG", "UNKNOWN", "TRUNCATE", "OTHER", "INTERN", "PENDING", "IN_STATUS",
    "ACCESS", "AMODE", "ASSERT", "BAD_FILE", "BASE", "CONVERSION", "DISP", "DUP_DATAREP",
    "FILE_EXISTS", "FILE_IN_USE", "FILE", "INFO_KEY", "INFO_NOKEY", "INFO_VALUE", "INFO", "IO",
    "KEYVAL", "LOCKTYPE", "NAME", "NO_MEM", "NOT_SAME", "NO_SPACE", "NO_SUCH_FILE", "PORT", "QUOTA",
    "READ_ONLY", "RMA_ATTACH", "RMA_CONFLICT", "RMA_RANGE", "RMA_SHARED", "RMA_SYNC", "SERVICE",
    "SIZE", "SPAWN", "UNSUPPORTED_DATAREP", "UNSUPPORTED_OPERATION", "WIN", "RMA_FLAVOR",
    "PROC_ABORTED", "VALUE_TOO_LARGE", "SESSION", "ERRHANDLER", "ABI"};
// clang-format on

struct LatestError {
  int code = MPI_SUCCESS;
  std::string text;
};

std::mutex error_handler_mutex;  // guards the handlers of all communicators

bool is_error_class(int code) { return code >= 0 && code <= MPI_ERR_ABI; }

std::string class_name(int code) {
  if (!is_error_class(code)) return fmt::format("error code {}", code);
  return fmt::format("MPI_{}{}", code == MPI_SUCCESS ? "" : "ERR_", kClassNames[code]);
}

int checked_class(int code) {
  if (!is_error_class(code)) fail_value(MPI_ERR_ARG, "the error code", code, "none has that value");
  return code;
}

int class_of(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const MpiError*>(&error)) return failure->error_class();
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
                            dynamic_cast<const std::length_error*>(&error) != nullptr;
  return lacks_memory ? MPI_ERR_NO_MEM : MPI_ERR_INTERN;
}

bool is_predefined_handler(MPI_Errhandler handle) {
  return handle == MPI_ERRORS_ARE_FATAL || handle == MPI_ERRORS_ABORT ||
         handle == MPI_ERRORS_RETURN;
}

// MPI 4 gives an error without a communicator to MPI_COMM_SELF, and earlier versions gave it to
// MPI_COMM_WORLD. To suit both, MPI_COMM_SELF is used only once the program has set its handler.
Comm& comm_for_errors(MPI_Comm handle) {
  if (handle == MPI_COMM_WORLD) return *world_comm;
  if (Comm* comm = find_object<Comm>(handle)) return *comm;
  const bool self_has_handler = error_handler_of(*self_comm).handle != MPI_ERRHANDLER_NULL;
  return handle == MPI_COMM_SELF || self_has_handler ? *self_comm : *world_comm;
}

[[noreturn]] void end_job(const std::string& message) {
  std::fflush(nullptr);
  if (environment.runtime != nullptr) ringrun_private_fail(environment.runtime, message.c_str());
  std::fprintf(stderr, "ringrun: %s\n", message.c_str());
  _exit(1);
}

}  // namespace

void fail(int error_class, std::string_view message) {
  throw MpiError(error_class, std::string(message));
}

void fail_value(int error_class, const char* what, MPI_Count value, const char* rule) {
  fail(error_class, fmt::format("{} is {}, but {}", what, value, rule));
}

void fail_null(const char* what) { fail(MPI_ERR_ARG, fmt::format("{} is NULL", what)); }

void fail_handle(Kind kind) {
  const char* noun = "request";
  switch (kind) {
    case Kind::comm: noun = "communicator"; break;
    case Kind::datatype: noun = "datatype"; break;
    case Kind::error_handler: noun = "error handler"; break;
    case Kind::group: noun = "group"; break;
    case Kind::info: noun = "info object"; break;
    case Kind::op: noun = "operator"; break;
    case Kind::request: break;
  }
  fail(static_cast<int>(kind), fmt::format("the {} is null, freed or not a handle", noun));
}

MpiError native_failure(ringrun_status status) {
  int error_class = MPI_ERR_OTHER;
  switch (status) {
    case RINGRUN_ERROR_INVALID_ARGUMENT:
      error_class = is_in_operator() ? MPI_ERR_OTHER : MPI_ERR_ARG;
      break;
    case RINGRUN_ERROR_OUT_OF_MEMORY: error_class = MPI_ERR_NO_MEM; break;
    case RINGRUN_ERROR_PEER_FAILED: error_class = MPI_ERR_PROC_ABORTED; break;
    case RINGRUN_ERROR_MISMATCH: error_class = MPI_ERR_NOT_SAME; break;
    case RINGRUN_ERROR_TRUNCATED: error_class = MPI_ERR_TRUNCATE; break;
    case RINGRUN_ERROR_UNSUPPORTED: error_class = MPI_ERR_UNSUPPORTED_OPERATION; break;
    case RINGRUN_ERROR_INTERNAL: error_class = MPI_ERR_INTERN; break;
    default: break;
  }
  return {error_class, ringrun_error_message()};
}

void fail_native(ringrun_status status) { throw native_failure(status); }

int raise_error(const char* function, MPI_Comm handle, const std::exception& error) {
  const int code = class_of(error);
  auto& latest_error = per_thread<LatestError>();
  latest_error = {code, fmt::format("{}: {} ({})", function + 1, error.what(), class_name(code))};
  Comm& comm = comm_for_errors(handle);
  const ErrorHandler handler = error_handler_of(comm);
  if (handler.user.get() != nullptr) {
    MPI_Comm comm_argument = comm.handle();
    int code_argument = code;
    handler.user->function(&comm_argument, &code_argument);
  } else if (handler.handle != MPI_ERRORS_RETURN) {
    end_job(latest_error.text);
  }
  return code;
}

int store_text(char* result, std::size_t capacity, std::string_view text) {
  const std::size_t length = text.copy(&required(result, "the array for the text"), capacity - 1);
  result[length] = '\0';
  return static_cast<int>(length);
}

ErrorHandler error_handler_of(const Comm& comm) {
  const std::lock_guard lock(error_handler_mutex);
  return comm.error_handler;
}

RINGRUN_MPI(Error_class)(int errorcode, int* errorclass) {
  return guard(__func__, [&] { required(errorclass) = checked_class(errorcode); });
}

RINGRUN_MPI(Error_string)(int errorcode, char* string, int* resultlen) {
  return guard(__func__, [&] {
    const auto& latest_error = per_thread<LatestError>();
    const bool detailed = errorcode != MPI_SUCCESS && errorcode == latest_error.code;
    required(resultlen) =
        store_text(string, MPI_MAX_ERROR_STRING,
                   detailed ? latest_error.text : class_name(checked_class(errorcode)));
  });
}

RINGRUN_MPI(Comm_create_errhandler)
(MPI_Comm_errhandler_function* function, MPI_Errhandler* errhandler) {
  return guard(__func__, [&] {
    if (function == nullptr) fail_null("the function");
    const auto handler = Ref<UserErrorHandler>::create();
    handler->function = function;
    handler.publish(errhandler);
  });
}

RINGRUN_MPI(Comm_set_errhandler)(MPI_Comm comm, MPI_Errhandler errhandler) {
  return guard(__func__, comm, [&] {
    Comm& target = comm_of(comm);
    ErrorHandler handler{errhandler};
    if (!is_predefined_handler(errhandler)) {
      handler.user = Ref(object_of<UserErrorHandler>(errhandler));
    }
    const std::lock_guard lock(error_handler_mutex);
    target.error_handler = std::move(handler);
  });
}

RINGRUN_MPI(Comm_get_errhandler)(MPI_Comm comm, MPI_Errhandler* errhandler) {
  return guard(__func__, comm, [&] {
    const ErrorHandler handler = error_handler_of(comm_of(comm));
    if (handler.user.get() != nullptr) return handler.user.publish(errhandler);
    required(errhandler) =
        handler.handle == MPI_ERRHANDLER_NULL ? MPI_ERRORS_ARE_FATAL : handler.handle;
  });
}

RINGRUN_MPI(Comm_call_errhandler)(MPI_Comm comm, int errorcode) {
  const int status = guard(__func__, comm, [&] { comm_of(comm); });
  if (status == MPI_SUCCESS)
    raise_error(__func__, comm, MpiError(errorcode, "the program gave up"));
  return status;
}

RINGRUN_MPI(Errhandler_free)(MPI_Errhandler* errhandler) {
  return guard(__func__, [&] {
    if (is_predefined_handler(required(errhandler))) {
      *errhandler = MPI_ERRHANDLER_NULL;
    } else {
      free_handle<UserErrorHandler>(errhandler, MPI_ERRHANDLER_NULL);
    }
  });
}

}  // namespace ringrun::detail::mpi
