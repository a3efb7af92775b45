// PMI-1.1, which unmodified MPICH programs start through.
//
// Each host answers its own ranks from a full copy of the job's keys. New keys travel through the
// launcher with each barrier.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "launcher/daemon/protocol.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// The value of PMI_process_mapping, or an empty string if it would not fit a message.
// `hosts` has each rank's host. Hosts are numbered from 0 in the order of their first ranks.
std::string pmi_process_mapping(const std::vector<int>& hosts);

class PmiServer {
 public:
  PmiServer(asio::io_context& io, const HostPlan& plan, std::string job_id, SendMessage send);
  ~PmiServer();

  Descriptor open(int rank);  // the rank's end, for PMI_FD
  // For a rank that has ended: serves its last request, and returns its final state.
  PmiState close(int rank);
  void take_keys(std::string_view lines);
  void leave_barrier();

 private:
  struct Client;
  using Request = std::map<std::string_view, std::string_view>;

  void read(Client& client);
  void serve(Client& client, std::string_view line);
  std::string answer(Client& client, Request& request);  // empty: no answer for now
  std::string put(Request& request);
  void enter_barrier(Client& client);

  asio::io_context& io_;
  const HostPlan& plan_;
  std::string job_id_;
  SendMessage send_;
  std::map<int, std::unique_ptr<Client>> clients_;
  std::map<std::string, std::string, std::less<>> keys_;
  std::string new_keys_;  // lines of "KEY VALUE"
  std::size_t in_barrier_ = 0;
  bool in_use_ = false;
};

}  // namespace ringrun::detail
