#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/daemon/protocol.hpp"

namespace ringrun::detail {

// The launcher's part of PMI-1: barriers across hosts, and ranks whose exit leaves others waiting.
class PmiExchange {
 public:
  struct EarlyExit {
    int rank = kNoRank;
    std::string what;
  };

  PmiExchange(std::size_t host_count, SendMessage broadcast)
      : host_count_(host_count), broadcast_(std::move(broadcast)) {}

  void host_entered_barrier(std::string_view new_keys);
  void note_use() { in_use_ = true; }
  void note_clean_exit(int rank, PmiState state);

  std::optional<EarlyExit> early_exit() const;

 private:
  std::size_t host_count_;
  SendMessage broadcast_;
  std::size_t hosts_in_barrier_ = 0;
  std::vector<std::string> batches_;
  bool in_use_ = false;
  int exited_before_finalize_ = kNoRank;
  int exited_before_init_ = kNoRank;
};

}  // namespace ringrun::detail
