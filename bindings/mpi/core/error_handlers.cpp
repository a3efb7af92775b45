#include "bindings/mpi/core/error_handlers.hpp"

#include <mutex>

#include "bindings/mpi/core/api.hpp"
#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/core/error_codes.hpp"
#include "bindings/mpi/other_abis.h"

namespace ringrun::detail::mpi {
namespace {

std::mutex error_handler_mutex;  // guards all slots

ErrorHandlerSlot& null_file_slot = *[] {
  auto* slot = new ErrorHandlerSlot;
  slot->set({MPI_ERRORS_RETURN});
  return slot;
}();

bool returns_errors(void* handle) {
  return handle == MPI_ERRORS_RETURN || handle == MPIX_ERRORS_THROW_EXCEPTIONS;
}

bool is_predefined_handler(void* handle) {
  return handle == MPI_ERRORS_ARE_FATAL || handle == MPI_ERRORS_ABORT || returns_errors(handle);
}

template <Kind kKind>
ErrorHandlerSlot* slot_in(void* handle) {
  auto* owner = find_object<ObjectWithErrorHandler<kKind>>(handle);
  return owner != nullptr ? &owner->error_handler : nullptr;
}

// Null if the handle is null or wrong.
ErrorHandlerSlot* find_slot(ErrorTarget target) {
  switch (target.kind) {
    case Kind::comm:
      if (target.handle == MPI_COMM_WORLD) return &world_comm->error_handler;
      if (target.handle == MPI_COMM_SELF) return &self_comm->error_handler;
      return slot_in<Kind::comm>(target.handle);
    case Kind::file:
      return target.handle == MPI_FILE_NULL ? &null_file_slot : slot_in<Kind::file>(target.handle);
    case Kind::session: return slot_in<Kind::session>(target.handle);
    case Kind::window: return slot_in<Kind::window>(target.handle);
    default: return nullptr;
  }
}

ErrorHandlerSlot& slot_of(ErrorTarget target) {
  ErrorHandlerSlot* slot = find_slot(target);
  if (slot == nullptr) fail_handle(target.kind);
  return *slot;
}

struct ErrorRoute {
  ErrorHandler handler;
  void* handle;  // what a program's handler is told
};

ErrorRoute route_to(ErrorTarget target) {
  if (const ErrorHandlerSlot* slot = find_slot(target)) return {slot->get(), target.handle};
  if (target.kind == Kind::file) return {null_file_slot.get(), MPI_FILE_NULL};
  if (target.kind == Kind::error_handler) {
    // The function was to make the object that this handler is for.
    auto* const handle = static_cast<MPI_Errhandler>(target.handle);
    if (is_predefined_handler(handle)) return {{handle}, nullptr};
    if (auto* user = find_object<UserErrorHandler>(handle)) {
      void* const no_session = MPI_SESSION_NULL;
      return {{handle, Ref(*user)}, user->owner_kind == Kind::session ? no_session : MPI_COMM_NULL};
    }
  }
  // MPI 4 gives an error without an object to MPI_COMM_SELF, and earlier versions gave it to
  // MPI_COMM_WORLD. To suit both, MPI_COMM_SELF is used only once the program has set its handler.
  ErrorHandler of_self = self_comm->error_handler.get();
  if (of_self.handle != MPI_ERRHANDLER_NULL) return {std::move(of_self), MPI_COMM_SELF};
  return {world_comm->error_handler.get(), MPI_COMM_WORLD};
}

// Returns the code as the handler has left it.
int run_handler(ErrorTarget target, int code, const std::string& text) {
  const ErrorRoute route = route_to(target);
  if (route.handler.user) {
    route.handler.user->function(route.handle, code);
  } else if (!returns_errors(route.handler.handle)) {
    if (code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_PROC_FAILED_PENDING)
      give_up_after_loss(text);
    ringrun_private_fail(environment.runtime, text.c_str());
  }
  return code;
}

int tool_code_for(int code) {
  if (code >= MPI_T_ERR_CANNOT_INIT) return code;
  return code == MPI_ERR_NO_MEM ? MPI_T_ERR_MEMORY : MPI_T_ERR_INVALID;
}

template <typename Function>
UserErrorHandler& publish_handler(Kind owner_kind, Function* function, MPI_Errhandler& result) {
  if (function == nullptr) fail_null("the function");
  const auto handler = Ref<UserErrorHandler>::create();
  handler->owner_kind = owner_kind;
  handler.publish(result);
  return object_of<UserErrorHandler>(result);
}

template <typename Handle>
void create_handler(void (*function)(Handle*, int*, ...), MPI_Errhandler& result) {
  const Kind kind = ErrorTarget(Handle{}).kind;
  publish_handler(kind, function, result).function = [function](void* owner, int& code) {
    auto handle = static_cast<Handle>(owner);
    function(&handle, &code);
  };
}

template <typename Handle>
void create_handler(void (*function)(Handle, int, void*), MPIX_Destructor_function* destructor,
                    void* state, MPI_Errhandler& result) {
  UserErrorHandler& handler = publish_handler(ErrorTarget(Handle{}).kind, function, result);
  handler.state = {state, destructor};
  handler.function = [function, state](void* owner, int code) {
    function(static_cast<Handle>(owner), code, state);
  };
}

void set_handler(ErrorTarget owner, MPI_Errhandler handler) {
  ErrorHandlerSlot& slot = slot_of(owner);
  slot.set(checked_error_handler(handler, owner.kind));
}

void get_handler(ErrorTarget owner, MPI_Errhandler& result) {
  const ErrorHandler handler = slot_of(owner).get();
  if (handler.user) return handler.user.publish(result);
  result = handler.handle == MPI_ERRHANDLER_NULL ? MPI_ERRORS_ARE_FATAL : handler.handle;
}

void call_handler(ErrorTarget owner, int code) {
  slot_of(owner);
  run_handler(owner, code, CallName::current() + (": " + describe_error(code)));
}

}  // namespace

ErrorHandler ErrorHandlerSlot::get() const {
  const std::lock_guard lock(error_handler_mutex);
  return handler_;
}

// The old handler goes after the lock, since its state's destructor may call MPI.
void ErrorHandlerSlot::set(ErrorHandler handler) {
  const std::lock_guard lock(error_handler_mutex);
  std::swap(handler_, handler);
}

ErrorHandler checked_error_handler(MPI_Errhandler handle, Kind owner_kind) {
  if (is_predefined_handler(handle)) return {handle};
  auto& user = object_of<UserErrorHandler>(handle);
  if (user.owner_kind != owner_kind) {
    fail(MPI_ERR_ERRHANDLER, "the error handler was made for another kind of object");
  }
  return {handle, Ref(user)};
}

ErrorHandler default_file_error_handler() { return null_file_slot.get(); }

int raise_error(const char* function, ErrorTarget target, const std::exception& error) {
  const MpiError failure = as_mpi_error(error);
  const int code = failure.error_code();
  if (target.is_tool_interface()) return tool_code_for(code);
  const std::string text = note_latest_error(function, code, failure.what());
  return run_handler(failure.target().value_or(target), code, text);
}

void api::Errhandler_free(MPI_Errhandler& errhandler) {
  if (is_predefined_handler(errhandler)) {
    errhandler = MPI_ERRHANDLER_NULL;
  } else {
    free_handle<UserErrorHandler>(errhandler, MPI_ERRHANDLER_NULL);
  }
}

void api::Comm_create_errhandler(MPI_Comm_errhandler_function* function, MPI_Errhandler& result) {
  create_handler(function, result);
}
void api::Comm_create_errhandler_x(MPIX_Comm_errhandler_function_x* function,
                                   MPIX_Destructor_function* destructor, void* state,
                                   MPI_Errhandler& result) {
  create_handler(function, destructor, state, result);
}
void api::Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler) { set_handler(comm, handler); }
void api::Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler& result) { get_handler(comm, result); }
void api::Comm_call_errhandler(MPI_Comm comm, int errorcode) { call_handler(comm, errorcode); }

void api::File_create_errhandler(MPI_File_errhandler_function* function, MPI_Errhandler& result) {
  create_handler(function, result);
}
void api::File_create_errhandler_x(MPIX_File_errhandler_function_x* function,
                                   MPIX_Destructor_function* destructor, void* state,
                                   MPI_Errhandler& result) {
  create_handler(function, destructor, state, result);
}
void api::File_set_errhandler(MPI_File file, MPI_Errhandler handler) { set_handler(file, handler); }
void api::File_get_errhandler(MPI_File file, MPI_Errhandler& result) { get_handler(file, result); }
void api::File_call_errhandler(MPI_File file, int errorcode) { call_handler(file, errorcode); }

void api::Session_create_errhandler(MPI_Session_errhandler_function* function,
                                    MPI_Errhandler& result) {
  create_handler(function, result);
}
void api::Session_create_errhandler_x(MPIX_Session_errhandler_function_x* function,
                                      MPIX_Destructor_function* destructor, void* state,
                                      MPI_Errhandler& result) {
  create_handler(function, destructor, state, result);
}
void api::Session_set_errhandler(MPI_Session session, MPI_Errhandler handler) {
  set_handler(session, handler);
}
void api::Session_get_errhandler(MPI_Session session, MPI_Errhandler& result) {
  get_handler(session, result);
}
void api::Session_call_errhandler(MPI_Session session, int errorcode) {
  call_handler(session, errorcode);
}

void api::Win_create_errhandler(MPI_Win_errhandler_function* function, MPI_Errhandler& result) {
  create_handler(function, result);
}
void api::Win_create_errhandler_x(MPIX_Win_errhandler_function_x* function,
                                  MPIX_Destructor_function* destructor, void* state,
                                  MPI_Errhandler& result) {
  create_handler(function, destructor, state, result);
}
void api::Win_set_errhandler(MPI_Win win, MPI_Errhandler handler) { set_handler(win, handler); }
void api::Win_get_errhandler(MPI_Win win, MPI_Errhandler& result) { get_handler(win, result); }
void api::Win_call_errhandler(MPI_Win win, int errorcode) { call_handler(win, errorcode); }

}  // namespace ringrun::detail::mpi
