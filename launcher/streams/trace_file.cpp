#include "launcher/streams/trace_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <iterator>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "runtime/trace/trace_event.hpp"

namespace ringrun::detail {
namespace {

constexpr int kMostTracedCallsOfARank = 1 << 16;
constexpr int kLeastTracedCallsOfARank = 16;
constexpr int kMostTracedCallsOfAWorld = 1 << 20;
constexpr std::uint64_t kMostTracedCallsOfAFile = 1 << 21;

// Every later event can then begin with a comma.
constexpr std::string_view kTraceOpening =
    R"({"traceEvents":[)"
    "\n"
    R"({"name":"process_sort_index","ph":"M","ts":0,"pid":0,"tid":0,"args":{"sort_index":0}})";

// Leaves the reason for a failure in errno.
bool write_whole_at(const Descriptor& file, std::string_view bytes, std::uint64_t offset_bytes) {
  // Past this limit, a write raises a fatal signal.
  if (rlimit limit{};
      ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < offset_bytes + bytes.size()) {
    errno = EFBIG;
    return false;
  }
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset_bytes));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes.remove_prefix(count);
    offset_bytes += count;
  }
  return true;
}

void format_trace_event(std::string& text, TraceEvent event, int pid, std::int64_t origin_ns) {
  const auto is_no_part_of_name = [](unsigned char letter) {
    return letter != '_' && (letter >= 0x80 || std::isalnum(letter) == 0);
  };
  const std::string_view name(event.name.begin(),
                              std::ranges::find_if(event.name, is_no_part_of_name));
  const std::int64_t begin_ns = std::max(event.begin_ns, origin_ns) - origin_ns;
  const std::int64_t length_ns =
      std::max(event.end_ns, origin_ns + begin_ns) - origin_ns - begin_ns;
  const auto out = std::back_inserter(text);
  fmt::format_to(
      out,
      ",\n"
      R"({{"name":"{}","ph":"X","ts":{}.{:03},"dur":{}.{:03},"pid":{},"tid":{},"args":{{)",
      name, begin_ns / 1000, begin_ns % 1000, length_ns / 1000, length_ns % 1000, pid,
      event.thread);
  const auto add = [&](std::string_view key, auto value) {
    fmt::format_to(out, R"({}"{}":{})", text.back() == '{' ? "" : ",", key, value);
  };
  const TracedArguments& given = event.arguments;
  const std::pair<std::string_view, std::int64_t> arguments[]{
      {"count", given.count},   {"bytes", given.bytes}, {"peer", given.peer},
      {"source", given.source}, {"tag", given.tag},     {"root", given.root}};
  for (const auto& [key, value] : arguments) {
    if (value != TracedArguments::kAbsent) add(key, value);
  }
  if (event.calls > 1) add("calls", event.calls);
  if (event.state != TraceEvent::State::finished) add("unfinished", true);
  text += "}}";
}

}  // namespace

int traced_calls_per_rank(int ranks) {
  return std::clamp(kMostTracedCallsOfAWorld / ranks, kLeastTracedCallsOfARank,
                    kMostTracedCallsOfARank);
}

TraceFile::TraceFile(const std::string& path, OnWarning on_warning)
    : path_(path),
      on_warning_(std::move(on_warning)),
      // Without O_NONBLOCK, opening a FIFO would wait for its reader.
      file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666)),
      origin_ns_(trace_clock_ns()) {
  if (file_ && try_append(kTraceOpening)) return;
  const int reason = errno;
  const bool is_stream = reason == ESPIPE || reason == ENXIO;
  throw Error(Fault::invalid_argument,
              fmt::format("cannot write {} for --trace: {}", quote(path),
                          is_stream ? "it is a pipe or a terminal" : std::strerror(reason)),
              is_stream ? "give a file" : "check the path");
}

int TraceFile::open_world(int number, int ranks) {
  const int first_pid = number == 0 ? 0 : next_pid_;
  next_pid_ = std::max(next_pid_, first_pid + ranks);
  has_begun_ = true;
  ++open_worlds_;
  append({});
  return first_pid;
}

void TraceFile::close_world() {
  --open_worlds_;
  append({});
}

void TraceFile::add_rank(const Rank& rank) {
  using Json = nlohmann::json;
  dropped_calls_ += rank.dropped_calls;
  lost_ranks_ += rank.is_lost ? 1 : 0;
  std::string name = rank.name;
  if (rank.dropped_calls > 0) name += fmt::format(": {} earlier calls dropped", rank.dropped_calls);
  if (rank.is_lost) name += ": calls lost with the host";
  const auto metadata = [&rank](std::string_view kind, const Json& arguments) {
    return fmt::format(
        ",\n"
        R"({{"name":"{}","ph":"M","ts":0,"pid":{},"tid":0,"args":{}}})",
        kind, rank.pid, arguments.dump(-1, ' ', false, Json::error_handler_t::replace));
  };
  append(metadata("process_name", {{"name", name},
                                   {"dropped_calls", rank.dropped_calls},
                                   {"clock_error_us", rank.clock_error_us}}) +
         metadata("process_sort_index", {{"sort_index", rank.pid}}));
}

void TraceFile::add_events(int pid, std::string_view bytes) {
  const std::uint64_t calls = bytes.size() / sizeof(TraceEvent);
  const std::uint64_t fitting = std::min(calls, kMostTracedCallsOfAFile - written_calls_);
  std::string text;
  for (std::uint64_t index = calls - fitting; index < calls; ++index) {
    TraceEvent event;
    std::memcpy(&event, bytes.data() + index * sizeof event, sizeof event);
    format_trace_event(text, event, pid, origin_ns_);
  }
  const std::uint64_t written = append(text) ? fitting : 0;
  written_calls_ += written;
  dropped_calls_ += calls - written;
}

// Always of one length, so that it still fits when the disk is full.
std::string TraceFile::closing() const {
  constexpr std::size_t kSummaryBytes = 96;
  return fmt::format("\n],\"otherData\":{:<{}}}}\n",
                     fmt::format(R"({{"finished":{},"dropped_calls":{},"lost_ranks":{}}})",
                                 has_begun_ && open_worlds_ == 0, dropped_calls_, lost_ranks_),
                     kSummaryBytes);
}

bool TraceFile::try_append(std::string_view events) {
  if (!write_whole_at(file_, std::string(events) + closing(), end_bytes_)) return false;
  end_bytes_ += events.size();
  return true;
}

// Returns whether the events were written.
bool TraceFile::append(std::string_view events) {
  if (!is_full_ && try_append(events)) return true;
  if (!std::exchange(is_full_, true)) {
    const int reason = errno;
    on_warning_(fmt::format("cannot write all of the trace to {}: {}", quote(path_),
                            std::strerror(reason)));
    [[maybe_unused]] const int ignored =
        ::ftruncate(file_.get(), static_cast<off_t>(end_bytes_ + closing().size()));
  }
  try_append({});
  return false;
}

}  // namespace ringrun::detail
