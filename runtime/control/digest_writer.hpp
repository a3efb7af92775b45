// Keeps track of which digests a rank has sent to the coordinator.
#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "collectives/journal.hpp"
#include "runtime/control/diagnosis/digest_table.hpp"

namespace ringrun::detail::control {

class DigestWriter {
 public:
  // Queues what is new since the last call. A communicator without new calls costs a look-up.
  void collect(const Journal& journal, bool finalizing);
  bool has_batches() const noexcept { return !batches_.empty(); }
  // As many as fit a message.
  std::vector<DigestBatch> take_batches();

 private:
  struct Progress {
    std::uint64_t seen = 0;  // the latest call at the last heartbeat
    std::uint64_t sent = 0;  // all digests up to this call were sent, or are forgotten
    bool final = false;
    bool is_known = false;    // to the coordinator
    std::uint64_t visit = 0;  // the latest collect() that found its log
  };

  void collect_from(const CallLog& log, bool is_over);

  std::unordered_map<std::uint64_t, Progress> progress_;  // by context
  std::uint64_t visits_ = 0;
  std::deque<DigestBatch> batches_;
};

}  // namespace ringrun::detail::control
