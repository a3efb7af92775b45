// Requests that work on Fortran's copies of array sections. A copy is refreshed when its request
// starts, and written back when the program learns of the end, in whichever language.
#include "bindings/mpi/requests/api.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {
namespace {

struct Observer {
  MPIX_Destructor_function* on_start;
  MPIX_Destructor_function* on_end;  // null if the operation writes to no copy
  CallbackState state;
};

// It lasts for one operation, around the extension that the request has of its own.
class Observed final : public RequestExtension {
 public:
  static void wrap(Request& request, std::shared_ptr<const Observer> observer) {
    auto observed = std::make_unique<Observed>();
    observed->observer_ = std::move(observer);
    observed->own_ = std::move(request.extension);
    request.extension = std::move(observed);
  }

  static void unwrap(Request& request) {
    if (auto* observed = dynamic_cast<Observed*>(request.extension.get())) {
      request.extension = std::move(observed->own_);
    }
  }

  ringrun_request* unfinished() const override { return own_ ? own_->unfinished() : nullptr; }

  void cancel(Request& request) override { own_ ? own_->cancel(request) : request.cancel(); }

  void report(Request& request, MPI_Status* status, bool is_last) override {
    write_back();
    own_ ? own_->report(request, status, is_last) : store_status(status, request.envelope);
  }

  void dispose(std::unique_ptr<Request> request) override {
    if (request->active && request->test()) write_back();
    const bool loses_data = request->active && observer_->on_end != nullptr && !is_written_back_;
    own_ ? own_->dispose(std::move(request)) : detach(std::move(request));  // may destroy this
    if (loses_data) {
      fail(MPI_ERR_REQUEST,
           "the request writes to a copy of an array section, which now never reaches the array; "
           "complete it with MPI_Wait or MPI_Test");
    }
  }

 private:
  void write_back() {
    if (!std::exchange(is_written_back_, true) && observer_->on_end != nullptr) {
      observer_->on_end(observer_->state.get());
    }
  }

  std::shared_ptr<const Observer> observer_;
  std::unique_ptr<RequestExtension> own_;
  bool is_written_back_ = false;
};

}  // namespace

void api::Request_observe(MPI_Request handle, MPIX_Destructor_function* on_start,
                          MPIX_Destructor_function* on_end, MPIX_Destructor_function* destructor,
                          void* state) {
  auto& request = object_of<Request>(handle);
  auto observer = std::make_shared<const Observer>(Observer{on_start, on_end, {state, destructor}});
  if (!request.begin) return Observed::wrap(request, std::move(observer));
  request.begin = [begin = std::move(request.begin), observer](Request& started) {
    Observed::unwrap(started);
    observer->on_start(observer->state.get());
    begin(started);
    Observed::wrap(started, observer);
  };
}

}  // namespace ringrun::detail::mpi
