// Jobs at a standstill, for the tests of diagnosis. Ranks 0-1 are on h1, ranks 2-3 on h2, and so
// on.
#pragma once

#include "runtime/control/diagnosis/job_view.hpp"

namespace ringrun::detail::control {

inline ReportedCall signed_call(ReportedCall call) {
  for (const std::uint64_t part :
       {std::uint64_t(call.collective), std::uint64_t(call.type), std::uint64_t(call.root),
        call.count, std::hash<std::string>{}(call.op)}) {
    call.signature = mix(call.signature, part);
  }
  return call;
}

inline ReportedCall sum_call() {
  return {.collective = Collective::all_reduce, .type = DataType::f64, .count = 4, .op = "sum"};
}

struct Scene : JobView {
  // All ranks have completed `calls` equal calls.
  explicit Scene(int size, int calls = 6) {
    for (int rank = 0; rank < size; ++rank) {
      ranks.push_back({.host = "h" + std::to_string(rank / 2 + 1),
                       .pid = 4709 + rank,
                       .phase = Phase::running,
                       .snapshot = Snapshot{}});
      members[kWorldContext].push_back(rank);
      snapshot(rank).histories[kWorldContext];
      for (int made = 0; made < calls; ++made) complete(rank, sum_call());
    }
  }

  Snapshot& snapshot(int rank) {
    std::optional<Snapshot>& answer = ranks[rank].snapshot;
    return answer ? *answer : answer.emplace();
  }

  History& begin(int rank, ReportedCall call, std::uint64_t context = kWorldContext) {
    History& history = snapshot(rank).histories[context];
    call.sequence = ++history.begun;
    history.recent.push_back(signed_call(call));
    return history;
  }

  void complete(int rank, const ReportedCall& call, std::uint64_t context = kWorldContext) {
    ++begin(rank, call, context).ended;
  }

  void wait_in(int rank, const ReportedCall& call, const std::vector<int>& peers,
               double seconds = 31, std::uint64_t context = kWorldContext) {
    const std::string number = std::to_string(begin(rank, call, context).begun);
    snapshot(rank).waiting = {seconds, name_function(call) + " #" + number, context, true, peers};
  }

  void wait_to_receive(int rank, const std::vector<int>& peers, double seconds = 31) {
    const bool any = peers.size() > 1;
    snapshot(rank).waiting = {seconds, "recv", kWorldContext, false, peers, any};
  }
};

}  // namespace ringrun::detail::control
