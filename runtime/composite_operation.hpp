// A request that a binding builds from other calls, such as a collective between two groups.
#pragma once

#include "collectives/journal.hpp"
#include "transport/messaging/activity.hpp"

struct ringrun_request;
struct ringrun_runtime;

namespace ringrun::detail {

class CompositeOperation : private Activity {
 public:
  virtual Wait describe_wait() const = 0;

 protected:
  // Resumes it once, and then in each pass of progress until it has ended, as its request then has.
  ringrun_request& begin(ringrun_runtime& runtime);
  void note_movement() noexcept;

 private:
  // Returns whether it has work left. It runs under the engine's lock, and may all the same begin
  // non-blocking calls and complete those that are done.
  virtual bool resume() = 0;

  bool advance() final;

  ringrun_request* request_ = nullptr;
};

}  // namespace ringrun::detail
