#include "launcher/job/world_trace.hpp"

#include <fmt/format.h>

#include "runtime/control/wire/byte_order.hpp"
#include "runtime/trace/trace_event.hpp"

namespace ringrun::detail {

WorldTrace::WorldTrace(TraceFile& file, int number, const Placement& placement)
    : file_(file),
      number_(number),
      placement_(placement),
      first_pid_(file.open_world(number, placement.size())),
      has_come_(placement.size()) {}

std::string WorldTrace::read_clock() {
  std::string bytes;
  control::append_number(bytes, static_cast<std::uint64_t>(trace_clock_ns()));
  return bytes;
}

TraceFile::Rank WorldTrace::describe(int rank) const {
  return {first_pid_ + rank,
          fmt::format("{}rank {} ({})", number_ == 0 ? "" : fmt::format("world {}, ", number_),
                      rank, placement_.host(rank).name)};
}

void WorldTrace::take(const DaemonMessage& note) {
  std::string_view bytes = note.text;
  if (note.type == MessageType::trace_calls) return file_.add_events(first_pid_ + note.rank, bytes);
  if (bytes.size() != sizeof(std::uint64_t) || has_come_[note.rank])
    throw Error(Fault::internal, "it began a rank's trace wrongly");
  has_come_[note.rank] = true;
  TraceFile::Rank rank = describe(note.rank);
  rank.dropped_calls = control::take_number<std::uint64_t>(bytes);
  rank.clock_error_us = note.value;
  file_.add_rank(rank);
}

void WorldTrace::close() {
  for (int number = 0; number < placement_.size(); ++number) {
    if (has_come_[number]) continue;
    TraceFile::Rank rank = describe(number);
    rank.is_lost = true;
    file_.add_rank(rank);
  }
  file_.close_world();
}

}  // namespace ringrun::detail
