#include "collectives/synthesis/contest.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "collectives/msccl/xml.hpp"
#include "collectives/synthesis/lowering.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr double kMisfitPenalty = 1.003;  // for each executor

// An upper bound on the tags in the schedule's XML, where each extra dependency is an extra step.
std::int64_t count_tags(const Schedule& schedule, const Replication& replication) {
  std::int64_t tags = 0;
  for (int rank = 0; rank < int(schedule.ranks.size()); ++rank) {
    if (replication.leader(rank) != rank) continue;
    tags += 2;
    for (const Lane& lane : schedule.ranks[rank].lanes) {
      tags += 2;
      for (const Step& step : lane) tags += std::max<std::int64_t>(1, std::ssize(step.after));
    }
  }
  return 2 + tags * std::ssize(replication.elements);
}

}  // namespace

// At about 125 bytes a tag, this keeps within the reader's limit on bytes too.
bool is_writable(std::int64_t tags) { return std::size_t(tags) <= kMaxXmlElements * 7 / 8; }

std::optional<double> Contest::enter(Entrant entrant, double give_up_us) {
  if (!is_writable(count_tags(entrant.schedule, entrant.replication))) return std::nullopt;
  double penalty = 1;
  for (const ExecutorFit& fit : fit_gpu_executors(entrant.schedule)) {
    if (fit.exceeded.empty()) continue;
    penalty *= kMisfitPenalty;
    if (fit.key != request_.executor) continue;
    if (exceeded_.empty()) exceeded_ = fmt::format("{}: {}", fit.executor, fit.exceeded);
    return std::nullopt;
  }
  std::optional<Prediction> prediction =
      simulate(network_, entrant.schedule, block_bytes(request_, network_.ranks()),
               {.give_up_us = give_up_us, .replication = &entrant.replication});
  if (!prediction) return std::nullopt;
  ++result_.counts.simulations;
  simulated_messages_ += prediction->simulated_messages;

  const double time_us = prediction->time_us;
  const double weighed_us = time_us * penalty;
  if (weighed_us * entrant.handicap < to_beat_us_) {
    has_winner_ = true;
    winner_fits_all_ = penalty == 1;
    to_beat_us_ = weighed_us;
    result_.schedule = std::move(entrant.schedule);
    result_.replication = entrant.replication;
    result_.method = std::move(entrant.method);
    result_.hops = entrant.hops;
    result_.prediction = std::move(*prediction);
  }
  return time_us;
}

void Contest::finish() {
  const std::string_view collective = name_of(request_.collective);
  if (!has_winner_ && !exceeded_.empty()) {
    throw Error(Fault::invalid_argument,
                fmt::format("no {} was found within the limits of {}", collective, exceeded_),
                "leave out --executor, or synthesize it for a part of the network");
  }
  if (!has_winner_) {
    throw Error(Fault::invalid_argument,
                fmt::format("this {} needs more steps than a schedule may have", collective),
                "synthesize it for a part of the network");
  }
  unfold(result_.schedule, result_.replication);
  const Verification verification = verify_imported_schedule(result_.schedule);
  if (!verification.valid()) {
    throw Error(Fault::internal, "the synthesized schedule is wrong: " + verification.summary());
  }
  result_.schedule.name = "ringrun " + result_.method;
}

}  // namespace ringrun::detail::synthesis
