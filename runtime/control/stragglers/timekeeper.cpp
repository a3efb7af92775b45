#include "runtime/control/stragglers/timekeeper.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

namespace ringrun::detail::control {

Timekeeper::Timekeeper(const Journal& journal, int size)
    : journal_(journal), size_(size), main_thread_(static_cast<int>(::syscall(SYS_gettid))) {}

void Timekeeper::add_to_beat(nlohmann::json& beat) {
  if (has_finalized_ || ++beats_ < beats_per_timesheet(size_)) return;
  beats_ = 0;
  add_timesheet(beat);
}

void Timekeeper::add_to_finalize(nlohmann::json& finalize) {
  has_finalized_ = true;
  add_timesheet(finalize);
}

void Timekeeper::add_timesheet(nlohmann::json& message) {
  // More tests than this are a loop that does little else.
  constexpr std::chrono::microseconds kLeastTimePerTest{100};
  std::optional<WaitMeter::Reading> reading = meter_.take();
  if (!reading) return;
  std::vector<Wait> waits = journal_.waits();
  std::erase_if(waits, [this](const Wait& wait) {
    return wait.thread != main_thread_ && !wait.collective;  // as the meter does
  });
  // The journal also knows of a thread that naps between its tests.
  const bool polls =
      reading->tests > reading->elapsed / kLeastTimePerTest ||
      std::ranges::any_of(waits, [](const Wait& wait) { return wait.polled_at.has_value(); });
  const auto in_us = [](WaitMeter::Clock::duration time) {
    return std::chrono::round<std::chrono::microseconds>(time).count();
  };
  message["time"] = write_timesheet({.elapsed_us = in_us(reading->elapsed),
                                     .waited_us = in_us(reading->waited),
                                     .preempted_us = in_us(reading->preempted),
                                     .waits = reading->waits,
                                     .periods = 1,
                                     .periods_in_call = reading->is_busy_in_call ? 1 : 0,
                                     .polls = polls,
                                     .awaited = find_awaited(*reading, waits),
                                     .called = find_called()});
}

std::vector<Party> Timekeeper::find_awaited(WaitMeter::Reading& reading,
                                            const std::vector<Wait>& waits) const {
  constexpr int kNotablePart = 100;
  std::vector<Party> parties;
  const auto add = [&](Party party) {
    // Numbers from the size up are processes of other worlds.
    if (party < size_ && parties.size() < kMostParties && std::ranges::count(parties, party) == 0)
      parties.push_back(party);
  };
  std::ranges::sort(reading.shares, std::greater(), &WaitMeter::Share::waited);
  for (const auto& [mover, waited] : reading.shares) {
    if (waited > reading.elapsed / kNotablePart)
      add(mover.context != 0 ? party_of_context(mover.context) : mover.peer);
  }
  // The meter cannot know yet what will end the present wait.
  for (const Wait& wait : waits) {
    if (wait.any_peer || wait.polled_at) continue;
    if (wait.collective) add(party_of_context(wait.context));
    for (const int peer : wait.peers) {
      if (peer != kNoRank) add(peer);
    }
  }
  return parties;
}

std::vector<Party> Timekeeper::find_called() {
  const auto before = std::exchange(calls_begun_, {});
  std::vector<std::pair<std::uint64_t, Party>> calls;
  journal_.visit([&](const CallLog& log, bool) {
    const std::uint64_t begun = calls_begun_[log.context()] = log.begun();
    const auto found = before.find(log.context());
    const std::uint64_t count = begun - (found != before.end() ? found->second : 0);
    if (count > 0) calls.emplace_back(count, party_of_context(log.context()));
  });
  std::ranges::sort(calls, std::greater());
  std::vector<Party> parties;
  for (const auto& [count, party] : calls) {
    if (parties.size() < kMostParties && (parties.empty() || party != kWorldParty))
      parties.push_back(party);
  }
  return parties;
}

}  // namespace ringrun::detail::control
