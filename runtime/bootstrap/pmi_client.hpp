// The client's side of PMI-1, as `srun --mpi=pmi2` and MPICH's mpiexec serve it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "runtime/bootstrap/key_value_store.hpp"

namespace ringrun::detail::control {

using PmiFields = std::map<std::string, std::string>;

// Throws unless the line is a successful reply of this name.
PmiFields parse_pmi_reply(std::string_view line, const std::string& reply_name);

// A put is visible to other ranks after the next barrier, and get never waits.
class PmiClient final : public KeyValueStore {
 public:
  // Null if the environment names no PMI server.
  static std::unique_ptr<PmiClient> from_environment();

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }

  void put(const std::string& key, const std::string& value) override;
  std::string get(const std::string& key) override;
  void barrier();
  void finalize();
  void abort(int exit_status) noexcept;  // asks the launcher to end all ranks

 private:
  void connect_to_port(const std::string& host_and_port);
  void send(const std::string& request);
  PmiFields receive(const std::string& reply_name);
  PmiFields ask(const std::string& request, const std::string& reply_name);

  Descriptor socket_;
  int rank_ = 0;
  int size_ = 1;
  std::string store_name_;
  std::string input_;
};

}  // namespace ringrun::detail::control
