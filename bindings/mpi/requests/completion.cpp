// Starting, testing, waiting for and freeing requests, and reading statuses.
#include <algorithm>
#include <optional>
#include <span>

#include "base/per_thread.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/api.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {
namespace {

using Handles = std::span<MPI_Request>;

Handles handles_of(int count, MPI_Request* handles) { return {handles, checked_count(count)}; }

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
      target_ = request->error_target.value_or(comm_->handle());
    }
    request->active = false;
    if (!request->begin) {
      delete request;
      handle = MPI_REQUEST_NULL;
    }
    return failure != nullptr ? failure->error_code() : MPI_SUCCESS;
  }

  // The same for one of several, whose error goes in its status.
  void retire_into(MPI_Request& handle, MPI_Status* statuses, std::size_t at) {
    MPI_Status* status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + at;
    const int code = retire(handle, status);
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = code;
    in_status_ = true;
  }

  template <typename Body>
  static void run(Body body) {
    CompletionReport report;
    running_runtime();
    refuse_in_operator();
    body(report);
    deliver_detached();
    if (report.failure_) report.raise();
  }

 private:
  [[noreturn]] void raise() const {
    throw MpiError(in_status_ ? MPI_ERR_IN_STATUS : failure_->error_code(), failure_->what())
        .for_handler_of(target_, std::make_shared<Ref<Comm>>(comm_));
  }

  std::optional<MpiError> failure_;
  Ref<Comm> comm_;
  ErrorTarget target_ = MPI_COMM_NULL;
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

bool complete_any(CompletionReport& report, Handles handles, bool block, int& index,
                  MPI_Status* status) {
  index = MPI_UNDEFINED;
  if (!any_active(handles)) {
    store_empty_status(status);
    return true;
  }
  index = find_ended(handles, block);
  if (index != MPI_UNDEFINED) report.retire(handles[index], status);
  return index != MPI_UNDEFINED;
}

void complete_some(CompletionReport& report, Handles handles, bool block, int& count, int* indices,
                   MPI_Status* statuses) {
  count = any_active(handles) ? 0 : MPI_UNDEFINED;
  if (count == MPI_UNDEFINED) return;
  if (find_ended(handles, block) == MPI_UNDEFINED) return;
  for (std::size_t at = 0; at < handles.size(); ++at) {
    if (active_request(handles[at]) == nullptr || !has_ended(handles[at])) continue;
    indices[count] = static_cast<int>(at);
    report.retire_into(handles[at], statuses, count++);
  }
}

void retire_all(CompletionReport& report, Handles handles, MPI_Status* statuses) {
  for (std::size_t at = 0; at < handles.size(); ++at) {
    wait_for(handles[at]);
    report.retire_into(handles[at], statuses, at);
  }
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

StatusDetails details_of(const MPI_Status& status) {
  StatusDetails details{};
  std::memcpy(&details, status.MPI_internal, sizeof details);
  return details;
}

MPI_Count whole_elements_in(MPI_Count bytes, const Datatype& type) {
  if (type.size == 0) return bytes == 0 ? 0 : MPI_UNDEFINED;
  return bytes % type.size == 0 ? bytes / type.size : MPI_Count{MPI_UNDEFINED};
}

}  // namespace

void api::Wait(MPI_Request& request, MPI_Status* status) {
  CompletionReport::run([&](CompletionReport& report) {
    wait_for(request);
    report.retire(request, status);
  });
}

void api::Test(MPI_Request& request, int& flag, MPI_Status* status) {
  CompletionReport::run([&](CompletionReport& report) {
    flag = has_ended(request);
    if (flag != 0) report.retire(request, status);
  });
}

void api::Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  CompletionReport::run(
      [&](CompletionReport& report) { retire_all(report, handles_of(count, requests), statuses); });
}

void api::Testall(int count, MPI_Request* requests, int& flag, MPI_Status* statuses) {
  CompletionReport::run([&](CompletionReport& report) {
    const Handles handles = handles_of(count, requests);
    flag = std::ranges::all_of(handles, has_ended);
    if (flag != 0) retire_all(report, handles, statuses);
  });
}

void api::Waitany(int count, MPI_Request* requests, int& index, MPI_Status* status) {
  CompletionReport::run([&](CompletionReport& report) {
    complete_any(report, handles_of(count, requests), true, index, status);
  });
}

void api::Testany(int count, MPI_Request* requests, int& index, int& flag, MPI_Status* status) {
  CompletionReport::run([&](CompletionReport& report) {
    flag = complete_any(report, handles_of(count, requests), false, index, status);
  });
}

void api::Waitsome(int incount, MPI_Request* requests, int& outcount, int* indices,
                   MPI_Status* statuses) {
  CompletionReport::run([&](CompletionReport& report) {
    complete_some(report, handles_of(incount, requests), true, outcount, indices, statuses);
  });
}

void api::Testsome(int incount, MPI_Request* requests, int& outcount, int* indices,
                   MPI_Status* statuses) {
  CompletionReport::run([&](CompletionReport& report) {
    complete_some(report, handles_of(incount, requests), false, outcount, indices, statuses);
  });
}

void api::Request_get_status(MPI_Request request, int& flag, MPI_Status* status) {
  CompletionReport::run([&](CompletionReport& /*report*/) {
    flag = has_ended(request);
    const Request* active = active_request(request);
    if (active == nullptr) return store_empty_status(status);
    if (flag != 0) store_status(status, active->envelope);
  });
}

void api::Start(MPI_Request& request) { start_request(request); }

void api::Startall(int count, MPI_Request* requests) {
  std::ranges::for_each(handles_of(count, requests), start_request);
}

void api::Cancel(MPI_Request& request) {
  running_runtime();
  const auto& target = object_of<Request>(request);
  // A send is never cancelled, which the standard allows. Its status shows that.
  if (target.receives && target.native != nullptr) check(ringrun_cancel(target.native));
}

void api::Request_free(MPI_Request& request) {
  running_runtime();
  refuse_in_operator();
  std::unique_ptr<Request> freed(&object_of<Request>(request));
  request = MPI_REQUEST_NULL;
  detach(std::move(freed));
}

void api::Test_cancelled(const MPI_Status& status, int& flag) {
  flag = details_of(status).cancelled;
}

void api::Get_count(const MPI_Status& status, MPI_Datatype datatype, MPI_Count& count) {
  count = whole_elements_in(details_of(status).bytes, type_of(datatype));
}

void api::Get_elements(const MPI_Status& status, MPI_Datatype datatype, MPI_Count& count) {
  count = basic_elements_in(details_of(status).bytes, type_of(datatype));
}

}  // namespace ringrun::detail::mpi
