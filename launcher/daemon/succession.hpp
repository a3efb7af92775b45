// Keeps a restarted job from starting on a host where the daemon of an earlier attempt, which the
// launcher has lost, still has processes.
//
// A daemon listens on an abstract Unix socket until its processes are gone. Its successor connects
// there, which tells it to end them, and waits until that connection closes.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// `job` is the public number of the world's key.
std::string daemon_name(std::uint64_t job, int host_number);

class Succession {
 public:
  explicit Succession(asio::io_context& io) : io_(io), deadline_(io) {}

  // `on_successor` runs if a process of the same user connects.
  void take_office(const std::string& name, control::Task on_successor);
  void leave_office();

  // Runs one of the tasks, perhaps at once. Names that nobody holds are passed over.
  void outwait(const std::vector<std::string>& predecessors, control::Clock::duration limit,
               const control::Task& on_gone, control::Task on_limit);

 private:
  void accept_successors();

  asio::io_context& io_;
  std::optional<control::Watch> listener_;
  control::Task on_successor_;
  std::vector<Descriptor> successors_;
  std::list<control::Watch> predecessors_;
  control::Timer deadline_;
};

}  // namespace ringrun::detail
