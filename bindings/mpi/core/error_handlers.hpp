// The error handlers of communicators, windows, files and sessions.
#pragma once

#include <functional>

#include "bindings/mpi/core/object.hpp"

namespace ringrun::detail::mpi {

struct UserErrorHandler : Object<Kind::error_handler> {
  Kind owner_kind = Kind::comm;
  std::function<void(void* handle, int& code)> function;
  CallbackState state;
};

struct ErrorHandler {
  MPI_Errhandler handle = MPI_ERRHANDLER_NULL;  // never set, which means fatal
  Ref<UserErrorHandler> user;
};

// Fails unless the handler is predefined, or was made for that kind of object.
ErrorHandler checked_error_handler(MPI_Errhandler handle, Kind owner_kind);

// Any thread may use it.
class ErrorHandlerSlot {
 public:
  ErrorHandler get() const;
  void set(ErrorHandler handler);

 private:
  ErrorHandler handler_;
};

template <Kind kObjectKind>
struct ObjectWithErrorHandler : Object<kObjectKind> {
  ErrorHandlerSlot error_handler;
};

// That of MPI_FILE_NULL, which a file gets when it is opened.
ErrorHandler default_file_error_handler();

}  // namespace ringrun::detail::mpi
