#include "bindings/mpi/core/failure.hpp"

#include <fmt/format.h>

#include <array>
#include <mutex>
#include <new>
#include <set>

#include "base/error.hpp"
#include "base/log.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

int class_of_status(ringrun_status status, bool is_recoverable) {
  switch (status) {
    case RINGRUN_ERROR_INVALID_ARGUMENT: return is_in_operator() ? MPI_ERR_OTHER : MPI_ERR_ARG;
    case RINGRUN_ERROR_OUT_OF_MEMORY: return MPI_ERR_NO_MEM;
    case RINGRUN_ERROR_PEER_FAILED:
      return is_recoverable ? MPIX_ERR_PROC_FAILED : MPI_ERR_PROC_ABORTED;
    case RINGRUN_ERROR_REVOKED: return MPIX_ERR_REVOKED;
    case RINGRUN_ERROR_MISMATCH: return MPI_ERR_NOT_SAME;
    case RINGRUN_ERROR_TRUNCATED: return MPI_ERR_TRUNCATE;
    case RINGRUN_ERROR_UNSUPPORTED: return MPI_ERR_UNSUPPORTED_OPERATION;
    case RINGRUN_ERROR_INTERNAL: return MPI_ERR_INTERN;
    default: return MPI_ERR_OTHER;
  }
}

}  // namespace

void fail(int error_code, std::string_view message) {
  throw MpiError(error_code, std::string(message));
}

void fail_value(int error_code, const char* what, MPI_Count value, const char* rule) {
  fail(error_code, fmt::format("{} is {}, but {}", what, value, rule));
}

void fail_null(const char* what) { fail(MPI_ERR_ARG, fmt::format("{} is NULL", what)); }

void fail_handle(Kind kind) {
  // In the order of Kind.
  static constexpr std::array<std::pair<int, const char*>, 11> kClassesAndNouns{{
      {MPI_ERR_COMM, "communicator"},
      {MPI_ERR_TYPE, "datatype"},
      {MPI_ERR_ERRHANDLER, "error handler"},
      {MPI_ERR_FILE, "file"},
      {MPI_ERR_GROUP, "group"},
      {MPI_ERR_INFO, "info object"},
      {MPI_ERR_REQUEST, "message"},
      {MPI_ERR_OP, "operator"},
      {MPI_ERR_REQUEST, "request"},
      {MPI_ERR_SESSION, "session"},
      {MPI_ERR_WIN, "window"},
  }};
  const auto [error_class, noun] = kClassesAndNouns.at(static_cast<std::size_t>(kind));
  fail(error_class, fmt::format("the {} is null, freed, not a handle, or a predefined one that "
                                "cannot be used here",
                                noun));
}

MpiError native_failure(ringrun_status status) {
  return {class_of_status(status, ringrun_error_is_recoverable() != 0), ringrun_error_message()};
}

void fail_native(ringrun_status status) { throw native_failure(status); }

MpiError as_mpi_error(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const MpiError*>(&error)) return *failure;
  if (const auto* native = dynamic_cast<const Error*>(&error)) {
    const bool is_recoverable = dynamic_cast<const Interrupted*>(native) != nullptr;
    return {class_of_status(static_cast<ringrun_status>(native->fault()), is_recoverable),
            error.what()};
  }
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
                            dynamic_cast<const std::length_error*>(&error) != nullptr;
  return {lacks_memory ? MPI_ERR_NO_MEM : MPI_ERR_INTERN, error.what()};
}

void give_up_after_loss(const std::string& message) {
  if (environment.runtime == nullptr) return;
  environment.runtime->session().ask(control::write_recovery_request(control::GivingUp{message}),
                                     [](const control::Answer&) {});
}

void warn_once(std::string_view topic, std::string_view message) {
  static std::mutex mutex;
  static auto& topics = *new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  if (topics.contains(topic)) return;
  topics.emplace(topic);
  if (environment.runtime == nullptr) return log_warning(message);
  environment.runtime->session().warn_once(std::string(topic), std::string(message));
}

}  // namespace ringrun::detail::mpi
