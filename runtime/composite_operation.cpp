#include "runtime/composite_operation.hpp"

#include "runtime/runtime.hpp"

namespace ringrun::detail {

ringrun_request& CompositeOperation::begin(ringrun_runtime& runtime) {
  runtime.with_engine([&] {
    request_ = &runtime.requests().take(runtime);
    request_->transfer = {};
    request_->message = {.transfer = &request_->transfer, .is_send = true, .composite = this};
    if (!advance()) return;
    runtime.messenger().start(*this);
    runtime.note_new_request();
  });
  return *request_;
}

void CompositeOperation::note_movement() noexcept {
  request_->runtime->messenger().note_movement();
}

bool CompositeOperation::advance() {
  const WaitLoop::NestedCalls allowed(request_->runtime->loop());
  request_->transfer.done = !resume();
  return !request_->transfer.done;
}

}  // namespace ringrun::detail
