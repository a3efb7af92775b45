// Starting, testing, waiting for and freeing requests, and reading statuses.
#include <algorithm>
#include <optional>
#include <span>

#include "base/per_thread.hpp"
#include "bindings/mpi/environment.hpp"
#include "bindings/mpi/request.hpp"

namespace ringrun::detail::mpi {
namespace {

using Handles = std::span<MPI_Request>;

Handles handles_of(int count, MPI_Request* handles) {
  return {count > 0 ? &required(handles, "the array of requests") : handles, checked_count(count)};
}

// Null for a request that is null or not begun.
Request* active_request(MPI_Request handle) {
  if (handle == MPI_REQUEST_NULL) return nullptr;
  auto& request = object_of<Request>(handle);
  return request.active ? &request : nullptr;
}

void store_empty_status(MPI_Status* status) {
  store_status(status, kEmptyEnvelope);
  if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = MPI_SUCCESS;
}

// Reports completed requests to the program. An error goes to the handler of its request's
// communicator.
class CompletionReport {
 public:
  // Reports a request that has ended or is not active, and returns its error class.
  int retire(MPI_Request& handle, MPI_Status* status) {
    Request* request = active_request(handle);
    if (request == nullptr) {
      store_empty_status(status);
      return MPI_SUCCESS;
    }
    store_status(status, request->envelope);
    const std::unique_ptr<MpiError> failure = std::move(request->failure);
    if (failure != nullptr && !failure_) {
      failure_.emplace(*failure);
      comm_ = request->comm;
    }
    request->active = false;
    if (!request->begin) {
      delete request;
      handle = MPI_REQUEST_NULL;
    }
    return failure != nullptr ? failure->error_class() : MPI_SUCCESS;
  }

  // The same for one of several, whose error goes in its status.
  void retire_into(MPI_Request& handle, MPI_Status* statuses, std::size_t at) {
    MPI_Status* status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + at;
    const int code = retire(handle, status);
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = code;
    in_status_ = true;
  }

  template <typename Body>
  static int run(const char* function, Body body) {
    CompletionReport report;
    const int code = guard(function, [&] {
      running_runtime();
      refuse_in_operator();
      body(report);
      deliver_detached();
    });
    if (code != MPI_SUCCESS || !report.failure_) return code;
    const MpiError& failure = *report.failure_;
    return raise_error(function, report.comm_->handle(),
                       report.in_status_ ? MpiError(MPI_ERR_IN_STATUS, failure.what()) : failure);
  }

 private:
  std::optional<MpiError> failure_;
  Ref<Comm> comm_;
  bool in_status_ = false;
};

bool has_ended(MPI_Request handle) {
  Request* request = active_request(handle);
  return request == nullptr || request->test();
}

void wait_for(MPI_Request handle) {
  if (Request* request = active_request(handle)) request->wait();
}

bool any_active(Handles handles) { return std::ranges::any_of(handles, active_request); }

// The index of an active request that has ended, or MPI_UNDEFINED.
int find_ended(Handles handles, bool block) {
  auto& natives = per_thread<std::vector<ringrun_request*>>();
  natives.assign(handles.size(), nullptr);
  for (std::size_t at = 0; at < handles.size(); ++at) {
    const Request* request = active_request(handles[at]);
    if (request == nullptr) continue;
    if (request->native == nullptr) return static_cast<int>(at);
    natives[at] = request->native;
  }
  std::size_t at = handles.size();
  if (ringrun_find_ready(natives.data(), natives.size(), block, &at) != RINGRUN_OK) {
    // The job has failed. Waiting for any request reports that to its communicator's handler.
    at = std::ranges::find_if(handles, active_request) - handles.begin();
  }
  if (at == handles.size()) return MPI_UNDEFINED;
  wait_for(handles[at]);
  return static_cast<int>(at);
}

bool complete_any(CompletionReport& report, Handles handles, bool block, int* index,
                  MPI_Status* status) {
  required(index) = MPI_UNDEFINED;
  if (!any_active(handles)) {
    store_empty_status(status);
    return true;
  }
  *index = find_ended(handles, block);
  if (*index != MPI_UNDEFINED) report.retire(handles[*index], status);
  return *index != MPI_UNDEFINED;
}

void complete_some(CompletionReport& report, Handles handles, bool block, int* count, int* indices,
                   MPI_Status* statuses) {
  required(count) = any_active(handles) ? 0 : MPI_UNDEFINED;
  if (*count == MPI_UNDEFINED) return;
  required(indices, "the array of indices");
  if (find_ended(handles, block) == MPI_UNDEFINED) return;
  for (std::size_t at = 0; at < handles.size(); ++at) {
    if (active_request(handles[at]) == nullptr || !has_ended(handles[at])) continue;
    indices[*count] = static_cast<int>(at);
    report.retire_into(handles[at], statuses, (*count)++);
  }
}

void retire_all(CompletionReport& report, Handles handles, MPI_Status* statuses) {
  for (std::size_t at = 0; at < handles.size(); ++at) {
    wait_for(handles[at]);
    report.retire_into(handles[at], statuses, at);
  }
}

MPI_Comm comm_of_request(const MPI_Request* handle) {
  Request* request = handle != nullptr ? find_object<Request>(*handle) : nullptr;
  return request != nullptr ? request->comm->handle() : MPI_COMM_NULL;
}

void start_request(MPI_Request handle) {
  running_runtime();
  auto& request = object_of<Request>(handle);
  if (!request.begin || request.active) {
    fail(MPI_ERR_REQUEST, "only a persistent request that is not active can be started");
  }
  request.envelope = kEmptyEnvelope;
  request.staging = {};
  request.begin(request);
  request.active = true;
}

StatusDetails details_of(const MPI_Status* status) {
  StatusDetails details{};
  std::memcpy(&details, required(status, "the status").MPI_internal, sizeof details);
  return details;
}

MPI_Count whole_elements_in(MPI_Count bytes, const Datatype& type) {
  if (type.size == 0) return bytes == 0 ? 0 : MPI_UNDEFINED;
  return bytes % type.size == 0 ? bytes / type.size : MPI_Count{MPI_UNDEFINED};
}

}  // namespace

RINGRUN_MPI(Wait)(MPI_Request* request, MPI_Status* status) {
  return CompletionReport::run(__func__, [&](CompletionReport& report) {
    wait_for(required(request));
    report.retire(*request, status);
  });
}

RINGRUN_MPI(Test)(MPI_Request* request, int* flag, MPI_Status* status) {
  return CompletionReport::run(__func__, [&](CompletionReport& report) {
    required(flag) = has_ended(required(request));
    if (*flag != 0) report.retire(*request, status);
  });
}

RINGRUN_MPI(Waitall)(int count, MPI_Request requests[], MPI_Status* statuses) {
  return CompletionReport::run(__func__, [&](CompletionReport& report) {
    retire_all(report, handles_of(count, requests), statuses);
  });
}

RINGRUN_MPI(Testall)(int count, MPI_Request requests[], int* flag, MPI_Status* statuses) {
  return CompletionReport::run(__func__, [&](CompletionReport& report) {
    const Handles handles = handles_of(count, requests);
    required(flag) = std::ranges::all_of(handles, has_ended);
    if (*flag != 0) retire_all(report, handles, statuses);
  });
}

RINGRUN_MPI(Waitany)(int count, MPI_Request requests[], int* index, MPI_Status* status) {
  return CompletionReport::run(__func__, [&](CompletionReport& report) {
    complete_any(report, handles_of(count, requests), true, index, status);
  });
}

RINGRUN_MPI(Testany)(int count, MPI_Request requests[], int* index, int* flag, MPI_Status* status) {
  return CompletionReport::run(__func__, [&](CompletionReport& report) {
    int& completed = required(flag);
    completed = complete_any(report, handles_of(count, requests), false, index, status);
  });
}

RINGRUN_MPI(Waitsome)
(int incount, MPI_Request requests[], int* outcount, int indices[], MPI_Status* statuses) {
  return CompletionReport::run(__func__, [&](CompletionReport& report) {
    complete_some(report, handles_of(incount, requests), true, outcount, indices, statuses);
  });
}

RINGRUN_MPI(Testsome)
(int incount, MPI_Request requests[], int* outcount, int indices[], MPI_Status* statuses) {
  return CompletionReport::run(__func__, [&](CompletionReport& report) {
    complete_some(report, handles_of(incount, requests), false, outcount, indices, statuses);
  });
}

RINGRUN_MPI(Request_get_status)(MPI_Request request, int* flag, MPI_Status* status) {
  return CompletionReport::run(__func__, [&](CompletionReport& /*report*/) {
    required(flag) = has_ended(request);
    const Request* active = active_request(request);
    if (active == nullptr) return store_empty_status(status);
    if (*flag != 0) store_status(status, active->envelope);
  });
}

RINGRUN_MPI(Start)(MPI_Request* request) {
  return guard(__func__, comm_of_request(request), [&] { start_request(required(request)); });
}

RINGRUN_MPI(Startall)(int count, MPI_Request requests[]) {
  return guard(__func__, comm_of_request(count > 0 ? requests : nullptr),
               [&] { std::ranges::for_each(handles_of(count, requests), start_request); });
}

RINGRUN_MPI(Cancel)(MPI_Request* request) {
  return guard(__func__, comm_of_request(request), [&] {
    running_runtime();
    const auto& target = object_of<Request>(required(request));
    // A send is never cancelled, which the standard allows. Its status shows that.
    if (target.receives && target.native != nullptr) check(ringrun_cancel(target.native));
  });
}

RINGRUN_MPI(Request_free)(MPI_Request* request) {
  return guard(__func__, [&] {
    running_runtime();
    refuse_in_operator();
    std::unique_ptr<Request> freed(&object_of<Request>(required(request)));
    *request = MPI_REQUEST_NULL;
    detach(std::move(freed));
  });
}

RINGRUN_MPI(Test_cancelled)(const MPI_Status* status, int* flag) {
  return guard(__func__, [&] { required(flag) = details_of(status).cancelled; });
}

RINGRUN_MPI_COUNTED(Get_count, (const MPI_Status* status, MPI_Datatype datatype, Count* count),
                    MPI_COMM_NULL,
                    store_count(count,
                                whole_elements_in(details_of(status).bytes, type_of(datatype))))

RINGRUN_MPI_COUNTED(Get_elements, (const MPI_Status* status, MPI_Datatype datatype, Count* count),
                    MPI_COMM_NULL,
                    store_count(count,
                                basic_elements_in(details_of(status).bytes, type_of(datatype))))

}  // namespace ringrun::detail::mpi
