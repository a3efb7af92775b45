#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/daemon/protocol.hpp"

namespace ringrun::detail {

// The launcher's part of PMI-1: barriers across hosts, and ranks whose exit leaves others waiting.
class PmiExchange {
 public:
  struct Desertion {
    int rank = kNoRank;
    std::string what;
  };

  PmiExchange(std::size_t host_count, SendNote broadcast);

  void host_entered_barrier(std::string_view new_keys);
  void note_use() { in_use_ = true; }
  void note_clean_exit(int rank, PmiState state);

  std::optional<Desertion> desertion() const;

 private:
  std::size_t host_count_;
  SendNote broadcast_;
  std::size_t hosts_in_barrier_ = 0;
  std::vector<std::string> batches_;
  bool in_use_ = false;
  int left_unfinalized_ = kNoRank;
  int left_unjoined_ = kNoRank;
};

}  // namespace ringrun::detail
