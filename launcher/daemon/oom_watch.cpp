#include "launcher/daemon/oom_watch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <vector>

#include "base/proc_files.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

constexpr const char* kHostCounterFile = "/proc/vmstat";
constexpr std::chrono::milliseconds kOomLookTime{500};

std::optional<std::uint64_t> read_oom_kills(const std::string& file) {
  return leading_number(proc_field(read_proc_file(file), "oom_kill "));
}

// The counter of the process's memory control group, in version 1 or 2, or else the host's.
std::string oom_counter_of(pid_t pid) {
  const std::string groups = read_proc_file(fmt::format("/proc/{}/cgroup", pid));
  for (const std::string_view line : split(groups, '\n')) {
    const std::string_view path = line.substr(std::min(line.find('/'), line.size()));
    std::string file;
    if (line.find(":memory:") != std::string_view::npos)
      file = fmt::format("/sys/fs/cgroup/memory{}/memory.oom_control", path);
    if (line.starts_with("0::")) file = fmt::format("/sys/fs/cgroup{}/memory.events", path);
    if (!file.empty() && read_oom_kills(file)) return file;
  }
  return kHostCounterFile;
}

// It stays pending while the kernel frees the process's memory, which can take seconds.
bool has_pending_sigkill(pid_t pid) {
  const std::string status = read_proc_file(fmt::format("/proc/{}/status", pid));
  const auto pending = leading_number(fmt::format("0x{}", proc_field(status, "ShdPnd:")));
  return (pending.value_or(0) >> (SIGKILL - 1) & 1) != 0;
}

// The log's lines on the OOM killer's victims, oldest first, if they can be used here.
std::optional<std::vector<std::string>> read_logged_kills() {
  constexpr ino_t kFirstPidNamespace = 0xeffffffc;
  struct stat own_namespace {};
  const Descriptor log(::open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!log || ::stat("/proc/self/ns/pid", &own_namespace) != 0 ||
      own_namespace.st_ino != kFirstPidNamespace)
    return std::nullopt;
  std::vector<std::string> lines;
  std::array<char, 8 * kKiB> buffer{};
  for (ssize_t got = 0; (got = ::read(log.get(), buffer.data(), buffer.size())) > 0;) {
    const std::string_view line(buffer.data(), got);
    if (line.find("Killed process ") != std::string_view::npos) lines.emplace_back(line);
  }
  return lines;
}

std::string describe_logged_kill(std::string_view line) {
  std::uint64_t resident_kib = 0;
  for (const std::string_view field : {"anon-rss:", "file-rss:", "shmem-rss:"}) {
    if (const std::size_t at = line.rfind(field); at != std::string_view::npos)
      resident_kib += leading_number(line.substr(at + field.size())).value_or(0);
  }
  const bool is_of_group = line.find("Memory cgroup") != std::string_view::npos;
  return fmt::format("the OOM killer took it: {} ran out of memory, and it held {}",
                     is_of_group ? "its control group" : "its host",
                     format_bytes(resident_kib / kKiB * kMiB));
}

}  // namespace

void OomWatch::watch(int rank, pid_t pid) {
  if (ranks_.empty()) {
    host_kills_at_start_ = read_oom_kills(kHostCounterFile).value_or(0);
    next_look_.after(kOomLookTime, [this] { look(); });
    return find_counter(ranks_[rank] = {pid});
  }
  ranks_[rank] = {pid, ranks_.begin()->second.counter_file};
}

void OomWatch::find_counter(Rank& rank) {
  rank.counter_file = oom_counter_of(rank.pid);
  if (!kills_of_others_.contains(rank.counter_file))
    kills_of_others_[rank.counter_file] = read_oom_kills(rank.counter_file).value_or(0);
}

// A kill that all ranks have outlived must not be taken for the cause of a later SIGKILL.
void OomWatch::look() {
  if (ranks_.empty()) return;
  next_look_.after(kOomLookTime, [this] { look(); });
  const auto is_dying = [](const auto& entry) { return has_pending_sigkill(entry.second.pid); };
  for (auto& [file, kills] : kills_of_others_) {
    const std::uint64_t now = read_oom_kills(file).value_or(kills);
    if (now != kills && std::ranges::none_of(ranks_, is_dying)) kills = now;
  }
  // A wrapper that moves its rank to another group does so early.
  if (!std::has_single_bit(++looks_)) return;
  for (auto& entry : ranks_) {
    if (!is_dying(entry)) find_counter(entry.second);
  }
}

std::string OomWatch::explain(int rank, pid_t joined_pid, std::optional<int> wait_status) {
  const auto found = ranks_.find(rank);
  if (found == ranks_.end()) return "";
  const Rank watched = found->second;
  if (wait_status) ranks_.erase(found);
  const bool was_killed = wait_status == W_EXITCODE(0, SIGKILL);
  const bool tells_of_kill = wait_status == W_EXITCODE(128 + SIGKILL, 0);  // as a shell does
  if (!was_killed && !tells_of_kill && joined_pid == 0) return "";
  const std::uint64_t host_kills = read_oom_kills(kHostCounterFile).value_or(host_kills_at_start_);
  if (host_kills == host_kills_at_start_) return "";

  if (const std::optional<std::vector<std::string>> lines = read_logged_kills()) {
    // Older lines may name an earlier process with the same id.
    const std::size_t recent =
        std::min<std::size_t>(host_kills - host_kills_at_start_, lines->size());
    for (const std::string& line : std::span(*lines).last(recent)) {
      for (const pid_t pid : {watched.pid, joined_pid}) {
        if (line.find(fmt::format("Killed process {} (", pid)) != std::string::npos)
          return describe_logged_kill(line);
      }
    }
    if (was_killed || joined_pid != 0) return "";
  }
  if ((!was_killed && !tells_of_kill) ||
      read_oom_kills(watched.counter_file).value_or(0) <= kills_of_others_[watched.counter_file])
    return "";
  return fmt::format(
      "the OOM killer took a process {} at that moment, most likely this one",
      watched.counter_file == kHostCounterFile ? "on its host" : "of its control group");
}

}  // namespace ringrun::detail
