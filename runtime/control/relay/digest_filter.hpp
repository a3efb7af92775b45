// Leaves out of a rank's digests what the coordinator has heard from the same host already.
// It then finds the same conflicts, since a digest that differs is always news.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "runtime/control/diagnosis/digest_table.hpp"

namespace ringrun::detail::control {

class DigestFilter {
 public:
  // Cuts `batch` down to its news, and returns whether there is any. To the coordinator, the host
  // holds a communicator for as long as one of its ranks does.
  bool keep_news(DigestBatch& batch);

 private:
  struct Sent {                                      // on one communicator
    std::map<std::uint64_t, std::uint64_t> digests;  // by sequence
    std::optional<std::uint64_t> final_sequence;
    std::int64_t holders = 0;
  };

  std::unordered_map<std::uint64_t, Sent> sent_;  // by context
};

}  // namespace ringrun::detail::control
