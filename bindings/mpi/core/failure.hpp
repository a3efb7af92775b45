// How an MPI function fails. It throws, and its entry point calls the error handler.
#pragma once

#include <mpi.h>
#include <ringrun/ringrun.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ringrun::detail::mpi {

// The kinds of object. A kind's value is part of the magic number that marks a live one.
enum class Kind : std::uint8_t {
  comm,
  datatype,
  error_handler,
  file,
  group,
  info,
  message,
  op,
  request,
  session,
  window,
};

// Whose handler an error goes to. The handle may be null or wrong.
struct ErrorTarget {
  Kind kind;
  void* handle;

  ErrorTarget(MPI_Comm comm) : kind(Kind::comm), handle(comm) {}
  ErrorTarget(MPI_File file) : kind(Kind::file), handle(file) {}
  ErrorTarget(MPI_Session session) : kind(Kind::session), handle(session) {}
  ErrorTarget(MPI_Win window) : kind(Kind::window), handle(window) {}
  ErrorTarget(MPI_Errhandler handler) : kind(Kind::error_handler), handle(handler) {}
  template <typename Handle>
  ErrorTarget(Handle** address) : ErrorTarget(address != nullptr ? *address : nullptr) {}

  // Its functions call no handler, and have error codes of their own.
  static ErrorTarget tool_interface() { return {Kind::info, nullptr}; }
  bool is_tool_interface() const { return kind == Kind::info; }

 private:
  ErrorTarget(Kind of_kind, void* with_handle) : kind(of_kind), handle(with_handle) {}
};

class MpiError : public std::runtime_error {
 public:
  MpiError(int error_code, const std::string& message)
      : std::runtime_error(message), error_code_(error_code) {}
  int error_code() const noexcept { return error_code_; }

  // Sends it to another handler than the function's own. `owner` keeps the handle valid.
  MpiError&& for_handler_of(ErrorTarget target, std::shared_ptr<const void> owner = {}) && {
    target_ = target;
    target_owner_ = std::move(owner);
    return std::move(*this);
  }
  const std::optional<ErrorTarget>& target() const noexcept { return target_; }

 private:
  int error_code_;
  std::optional<ErrorTarget> target_;
  std::shared_ptr<const void> target_owner_;
};

// These are out of line and take no std::string, so that a check costs its caller one branch.
[[noreturn]] void fail(int error_code, std::string_view message);
// "<what> is <value>, but <rule>"
[[noreturn]] void fail_value(int error_code, const char* what, MPI_Count value, const char* rule);
[[noreturn]] void fail_null(const char* what);
[[noreturn]] void fail_handle(Kind kind);
// The error that the C API has just returned to this thread.
MpiError native_failure(ringrun_status status);
[[noreturn]] void fail_native(ringrun_status status);
// Any exception of the library's, with the error class that suits it.
MpiError as_mpi_error(const std::exception& error);

inline void check(ringrun_status status) {
  if (status != RINGRUN_OK) [[unlikely]] {
    fail_native(status);
  }
}

// Calls the error handler, and returns the code for the program if the handler returns.
int raise_error(const char* function, ErrorTarget target, const std::exception& error);

// Makes the latest lost rank the job's verdict, before a fatal handler ends the job.
void give_up_after_loss(const std::string& message);

// For a call that is strictly erroneous and does no harm. A job prints each `topic` once.
void warn_once(std::string_view topic, std::string_view message);

}  // namespace ringrun::detail::mpi
