// A daemon's part in showing stacks. It takes those that the coordinator asks for, and that of a
// rank that has crashed, which waits at the fault meanwhile.
#pragma once

#include <list>
#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "launcher/daemon/rank_processes.hpp"
#include "launcher/daemon/stacks/stack_batch.hpp"
#include "runtime/control/relay/relay.hpp"

namespace ringrun::detail {

class StackService {
 public:
  StackService(asio::io_context& io, const std::string& host_socket_name, RankProcesses& ranks,
               control::Relay& relay, control::SendControl send_up);

  void take_request(const nlohmann::json& message);
  // The job is ending, so no rank that crashes should wait any longer.
  void release_crashed_ranks();

 private:
  // A rank's connection. One that has crashed goes on to die when it closes.
  struct Caller {
    Caller(asio::io_context& io, Descriptor socket) : connection(io, std::move(socket)) {}

    control::Watch connection;
    int rank = 0;
    pid_t process = 0;
    std::optional<control::Registers> fault;
    std::string python_frames;
    std::optional<StackBatch> batch;
  };
  using Callers = std::list<Caller>;

  void accept_callers();
  void read_note(Callers::iterator caller);
  void examine_crashes();
  void send_stacks(nlohmann::json message, const std::map<int, control::Stack>& by_rank);

  asio::io_context& io_;
  RankProcesses& ranks_;
  control::Relay& relay_;
  control::SendControl send_up_;
  ThreadSampler sampler_;
  std::optional<control::Watch> listener_;
  Callers callers_;
  std::map<int, StackBatch> requests_;  // by number
};

}  // namespace ringrun::detail
