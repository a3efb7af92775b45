// Compares the running digests that heartbeats carry. This finds ranks that disagree and yet never
// exchange a frame or wait, such as two that both act as root.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "collectives/journal.hpp"

namespace ringrun::detail::control {

// A rank's digests for consecutive calls on one communicator.
struct DigestBatch {
  std::uint64_t context = 0;
  std::uint64_t last_sequence = 0;
  std::vector<std::uint64_t> digests;  // the last belongs to last_sequence
  bool final = false;                  // the rank will make no further call on it
  // A rank holds a communicator from its first batch until it has dropped the log.
  bool is_first = false;
  bool is_last = false;
};

struct Conflict {
  std::uint64_t context = 0;
  std::uint64_t sequence = 0;  // they differ at this call or before it
  int rank = 0;
  int other_rank = 0;
};

// It forgets the oldest calls, and of the communicators that no rank holds, those longest unused.
class DigestTable {
 public:
  std::optional<Conflict> record(int rank, const DigestBatch& batch);
  // Whether a rank has gone so far past `call` that its heartbeats may have left that out.
  bool is_overtaken(const CallId& call) const;

 private:
  struct Entry {
    std::uint64_t value;
    int rank;
  };
  struct Row {                               // one communicator
    std::map<std::uint64_t, Entry> digests;  // by sequence
    std::optional<Entry> last_sequence;      // from the first rank that was final
    std::uint64_t last_use = 0;
    std::int64_t holders = 0;
  };

  Row& use_row(const DigestBatch& batch);

  std::map<std::uint64_t, Row> rows_;
  std::map<std::uint64_t, std::uint64_t> unheld_;  // contexts, by last use
  std::uint64_t uses_ = 0;
};

}  // namespace ringrun::detail::control
