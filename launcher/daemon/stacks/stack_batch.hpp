// The stacks of some ranks, from their threads' samples to their lines. libdw works on them in a
// process of its own, so that no file of a user's can hang or crash the daemon.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/daemon/stacks/thread_sampler.hpp"
#include "launcher/unwinder/protocol.hpp"
#include "runtime/control/diagnosis/stacks.hpp"

namespace ringrun::detail {

class StackBatch {
 public:
  struct Events {
    // Returns whether take_python_frames() may follow. A crash has brought its frames.
    std::function<bool(int rank)> ask_for_python_frames;
    std::function<void(const std::map<int, control::Stack>& by_rank)> on_done;  // may destroy it
  };

  // It ends within kTakingStacksSeconds, with what it has by then.
  StackBatch(asio::io_context& io, const std::vector<int>& ranks, bool is_of_crash, Events events);
  StackBatch(const StackBatch&) = delete;
  StackBatch& operator=(const StackBatch&) = delete;
  ~StackBatch();

  void take_sample(int rank, ThreadSample sample);
  void take_python_frames(int rank, std::string_view frames);

 private:
  struct Part {
    ThreadSample sample{.obstacle = "it could not be caught in time"};
    std::optional<UnwoundStack> unwound{};
    control::Stack python_frames{};
    bool awaits_python = false;

    control::Stack lines() const;
  };

  void start_unwinder();
  void read_unwinder();
  void finish_if_complete();
  void finish();

  asio::io_context& io_;
  const bool is_of_crash_;
  const Events events_;
  std::map<int, Part> parts_;  // by rank
  std::size_t samples_ = 0;
  bool is_unwinding_ = false;  // or done with that
  pid_t unwinder_ = 0;         // until its output ends
  std::optional<control::Watch> output_;
  std::string unread_;
  bool is_out_of_patience_ = false;  // function names will do, and native frames
  control::Timer sampling_limit_, patience_, deadline_;
};

}  // namespace ringrun::detail
