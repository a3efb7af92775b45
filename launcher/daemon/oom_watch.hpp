// Tells whether the kernel's OOM killer took a rank.
//
// The kernel's log names the victim. Where this user cannot read it, or its process ids are not
// this namespace's, a counter only shows that some process was taken, and the words say no more.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

class OomWatch {
 public:
  explicit OomWatch(asio::io_context& io) : next_look_(io) {}

  void watch(int rank, pid_t pid);
  // A line for the verdict, or nothing. `joined_pid` is 0 unless the rank has joined. Without
  // `wait_status`, only that process is known to be gone.
  std::string explain(int rank, pid_t joined_pid, std::optional<int> wait_status);

 private:
  struct Rank {
    pid_t pid = 0;
    std::string counter_file;
  };

  void find_counter(Rank& rank);
  void look();

  control::Timer next_look_;
  std::uint64_t looks_ = 0;
  std::uint64_t host_kills_at_start_ = 0;
  std::map<int, Rank> ranks_;
  std::map<std::string, std::uint64_t> kills_of_others_;  // by counter file
};

}  // namespace ringrun::detail
