// Calls that are under way, and how to wait for them.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "collectives/engine/operation.hpp"
#include "runtime/journalled_wait.hpp"
#include "runtime/polling.hpp"

struct ringrun_comm;
struct ringrun_runtime;

namespace ringrun::detail {

class CompositeOperation;

// What a message waits for. It may outlive its communicator.
struct MessageWait {
  const TaggedRequest* transfer = nullptr;
  bool is_send = false;
  int peer = kAny;  // a world rank
  const CompositeOperation* composite =
      nullptr;                    // which only uses `transfer` to say that it is done
  const char* own_act = nullptr;  // likewise: what this rank itself has yet to do
};

}  // namespace ringrun::detail

struct ringrun_request {
  ringrun_runtime* runtime = nullptr;
  bool is_in_use = false;
  bool is_watched = false;

  // A collective has these, with copies of the arguments that its caller need not keep.
  ringrun_comm* comm = nullptr;
  ringrun::detail::Operation operation;
  ringrun::detail::Reducer reducer;
  ringrun::detail::UnevenBlocks uneven;
  std::unique_ptr<ringrun::detail::LocalTask> task;
  std::shared_ptr<ringrun::detail::DeviceCall> device;

  // A message has these.
  ringrun::detail::TaggedRequest transfer;
  ringrun::detail::MessageWait message;
  // The C API's, for a buffer on a GPU. It holds nothing once the message is done.
  std::shared_ptr<ringrun::detail::MessagePacker> packer;

  bool is_done() const noexcept { return comm != nullptr ? operation.done : transfer.done; }
  // Of one that is done.
  ringrun::detail::Interruption interruption() const noexcept {
    return comm != nullptr ? operation.interruption : transfer.interruption();
  }
};

namespace ringrun::detail {

class RequestPool {
 public:
  ringrun_request& take(ringrun_runtime& runtime);
  void give_back(ringrun_request& request) noexcept;
  bool has_unfinished() noexcept;
  std::deque<ringrun_request>& all() noexcept { return all_; }  // the spare ones too

 private:
  std::deque<ringrun_request> all_;
  std::vector<ringrun_request*> spare_;
  std::vector<ringrun_request*> watched_;  // those not yet seen to be done
};

Wait describe_wait(const MessageWait& message, const Journal& journal);
Wait describe_wait(const ringrun_request& request, const Journal& journal);

// Waits until `is_done()`. While it stalls, the journal holds the Wait that `describe()` returns.
template <typename IsDone, typename Describe>
void wait_until(WaitLoop& loop, Journal& journal, IsDone is_done, Describe describe) {
  struct Condition final : JournalledWait {
    Condition(const Messenger& messenger, Journal& journal, IsDone& is_done, Describe& describe)
        : JournalledWait(messenger, journal), is_done_(is_done), describe_(describe) {}
    bool is_met() override {
      if (is_done_()) return true;
      look_in_new_round();
      return false;
    }
    Wait describe() override { return describe_(); }

    IsDone& is_done_;
    Describe& describe_;
  } condition(loop.messenger(), journal, is_done, describe);
  loop.wait(condition);
}

}  // namespace ringrun::detail
