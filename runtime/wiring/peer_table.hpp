// Every rank's PeerInfo, read from the table that the ranks of a host share.
#pragma once

#include "runtime/control/table.hpp"
#include "runtime/wiring/peer_info.hpp"

namespace ringrun::detail {

class PeerTable {
 public:
  PeerTable() = default;
  explicit PeerTable(control::Table table) : table_(std::move(table)) {}

  static control::TableRow row_of(const PeerInfo& info);

  std::size_t size() const noexcept { return table_.rows(); }
  PeerInfo operator[](int rank) const;

  // Whether, on some machine of the job, ranks must share a CPU.
  bool has_crowded_machine() const;

 private:
  control::Table table_;
};

}  // namespace ringrun::detail
