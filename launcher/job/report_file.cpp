#include "launcher/job/report_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/whole_write.hpp"
#include "runtime/bootstrap/job_key.hpp"

namespace ringrun::detail {
namespace {

std::string report_text(const JobResult& result) {
  using Json = nlohmann::ordered_json;
  const auto rounded = [](double seconds) { return std::round(seconds * 1e6) / 1e6; };
  Json ranks = Json::array();
  for (const control::RankAccount& row : result.accounts.ranks) {
    ranks.push_back({{"rank", row.rank},
                     {"host", row.host},
                     {"seconds", rounded(row.seconds)},
                     {"waited_seconds", rounded(row.waited_seconds)},
                     {"kept_waiting_seconds", rounded(row.kept_waiting_seconds)}});
  }
  const Json report{{"status", result.exit_status},
                    {"verdict", result.passed() ? Json() : Json(result.verdict)},
                    {"culprit", result.culprit == kNoRank ? Json() : Json(result.culprit)},
                    {"restarts", result.restarts},
                    {"stragglers", result.accounts.stragglers},
                    {"ranks", std::move(ranks)}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

// -1 unless the job's output goes to that file.
int standard_stream_of(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat facts {};
    if (::fstat(stream, &facts) == 0 && facts.st_dev == file.st_dev && facts.st_ino == file.st_ino)
      return stream;
  }
  return -1;
}

std::string folder_part(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// Unlike realpath(), it also follows a link to a file that does not exist yet.
std::string end_of_links(std::string path) {
  constexpr int kMostLinks = 40;
  std::string link(4 * kKiB, '\0');
  for (int links = 0; links < kMostLinks; ++links) {
    const ssize_t bytes = ::readlink(path.c_str(), link.data(), link.size());
    if (bytes <= 0) break;
    path = (link[0] == '/' ? "" : folder_part(path)) + link.substr(0, bytes);
  }
  return path;
}

// A new file beside `target`, which is removed unless it takes the target's place.
struct ReportDraft {
  explicit ReportDraft(const std::string& target, mode_t mode = 0600)
      : path(fmt::format("{}.ringrun-report-{}", folder_part(target),
                         control::JobKey::random().job)),
        file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {}
  ~ReportDraft() {
    const int reason = errno;
    if (file) ::unlink(path.c_str());
    errno = reason;
  }

  std::string path;
  Descriptor file;
};

std::string describe_report_failure(const std::string& path) {
  const std::string reason = std::system_category().message(errno);
  return fmt::format("cannot write {} for --report: {}", quote(path), reason);
}

}  // namespace

ReportFile::ReportFile(std::string path) : path_(std::move(path)) {
  struct stat facts {};
  const bool exists = ::stat(path_.c_str(), &facts) == 0;
  bool is_writable = false;
  if (const int stream = exists ? standard_stream_of(facts) : -1; stream >= 0) {
    stream_.reset(::fcntl(stream, F_DUPFD_CLOEXEC, 0));
    is_writable = static_cast<bool>(stream_);
  } else if (exists && !S_ISREG(facts.st_mode)) {
    stream_.reset(::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    is_writable = static_cast<bool>(stream_);
  } else if (exists ? ::access(path_.c_str(), W_OK) == 0 : errno == ENOENT) {
    target_ = end_of_links(path_);
    if (exists) earlier_access_ = Access{facts.st_mode & ACCESSPERMS, facts.st_gid};
    is_writable = ReportDraft(target_).file && (!exists || ::unlink(target_.c_str()) == 0);
  }
  if (!is_writable)
    throw Error(Fault::invalid_argument, describe_report_failure(path_), "check the path");
}

void ReportFile::write(const JobResult& result) const {
  std::signal(SIGXFSZ, SIG_IGN);  // `ulimit -f` then fails the write, and not the launcher
  const std::string text = report_text(result);
  if (stream_ ? write_whole(stream_.get(), text) : replace_with(text)) return;
  log_warning(describe_report_failure(path_));
}

bool ReportFile::replace_with(const std::string& text) const {
  const ReportDraft draft(target_, earlier_access_ ? 0600 : 0666);
  if (draft.file && earlier_access_) {
    const auto [mode, group] = *earlier_access_;
    const bool keeps_group = ::fchown(draft.file.get(), static_cast<uid_t>(-1), group) == 0;
    ::fchmod(draft.file.get(), keeps_group ? mode : mode & ~mode_t{S_IRWXG});
  }
  return draft.file && write_whole(draft.file.get(), text) && ::fsync(draft.file.get()) == 0 &&
         std::rename(draft.path.c_str(), target_.c_str()) == 0;
}

}  // namespace ringrun::detail
