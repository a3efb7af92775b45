#include "runtime/control/stragglers/timesheet.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "collectives/journal.hpp"
#include "runtime/control/messages.hpp"

namespace ringrun::detail::control {
namespace {

constexpr int kCommunicatorParties = 1 << 29;
constexpr int kInCallFlag = 1;
constexpr int kPollsFlag = 2;

void add_parties(std::vector<Party>& parties, const std::vector<Party>& more) {
  for (const Party party : more) {
    if (parties.size() < 2 * kMostParties && std::ranges::count(parties, party) == 0)
      parties.push_back(party);
  }
}

std::int64_t read_microseconds(const nlohmann::json& value) {
  constexpr std::int64_t kYearUs = std::int64_t{365} * 86'400 * 1'000'000;
  if (!value.is_number_integer()) throw Error(Fault::internal, "a timesheet has a bad time");
  return std::clamp<std::int64_t>(value.get<std::int64_t>(), 0, kYearUs);
}

std::vector<Party> read_parties(const nlohmann::json& list, Party most) {
  if (!list.is_array() || list.size() > kMostParties)
    throw Error(Fault::internal, "a timesheet has a bad list");
  std::vector<Party> parties;
  for (const nlohmann::json& party : list) parties.push_back(read_integer(party, INT32_MIN, most));
  return parties;
}

}  // namespace

Party party_of_context(std::uint64_t context) {
  if (context == kWorldContext) return kWorldParty;
  return kWorldParty - 1 - static_cast<int>(mix(mix(0, context), 0) % kCommunicatorParties);
}

int beats_per_timesheet(int ranks) {
  constexpr int kRanksPerBeat = 512;
  constexpr int kMostBeats = 64;
  return std::min((ranks - 1) / kRanksPerBeat + 1, kMostBeats);
}

double Timesheet::share_of(std::int64_t microseconds) const {
  return std::clamp(static_cast<double>(microseconds) / static_cast<double>(elapsed_us), 0.0, 1.0);
}

void Timesheet::add(const Timesheet& later) {
  elapsed_us += later.elapsed_us;
  waited_us += later.waited_us;
  preempted_us += later.preempted_us;
  waits = static_cast<int>(std::min<std::int64_t>(std::int64_t{waits} + later.waits, INT32_MAX));
  periods += later.periods;
  periods_in_call += later.periods_in_call;
  polls |= later.polls;
  add_parties(awaited, later.awaited);
  add_parties(called, later.called);
}

nlohmann::json write_timesheet(const Timesheet& sheet) {
  const int flags = (sheet.periods_in_call > 0 ? kInCallFlag : 0) | (sheet.polls ? kPollsFlag : 0);
  return {sheet.elapsed_us, sheet.waited_us, sheet.preempted_us, sheet.waits, flags,
          sheet.awaited,    sheet.called};
}

Timesheet read_timesheet(const nlohmann::json& fields, int size) {
  const int flags = read_integer(fields.at(4), 0, kInCallFlag | kPollsFlag);
  return {.elapsed_us = read_microseconds(fields.at(0)),
          .waited_us = read_microseconds(fields.at(1)),
          .preempted_us = read_microseconds(fields.at(2)),
          .waits = read_integer(fields.at(3), 0, INT32_MAX),
          .periods = 1,
          .periods_in_call = (flags & kInCallFlag) != 0 ? 1 : 0,
          .polls = (flags & kPollsFlag) != 0,
          .awaited = read_parties(fields.at(5), size - 1),
          .called = read_parties(fields.at(6), kWorldParty)};
}

}  // namespace ringrun::detail::control
