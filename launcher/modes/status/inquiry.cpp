#include "launcher/modes/status/inquiry.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "base/descriptor_limit.hpp"
#include "base/json.hpp"
#include "base/proc_files.hpp"
#include "launcher/process/abstract_socket.hpp"
#include "launcher/process/pipe_ends.hpp"
#include "launcher/status/status_socket.hpp"

namespace ringrun::detail {
namespace {

// Longer than a survey waits for silent ranks.
constexpr std::chrono::seconds kTimeToAnswerStatus{5};
constexpr std::size_t kMostStatusBytes = 256 * kMiB;

struct Inquiry {
  pid_t pid = 0;
  Descriptor socket;                // while an answer is awaited
  const char* launcher = "silent";  // until it has closed the connection
  std::string answer;
};

bool is_own_process(pid_t pid) {
  struct stat status {};
  return ::stat(fmt::format("/proc/{}", pid).c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

// Nothing if no launcher of this user is there.
std::optional<Inquiry> begin_inquiry(const StatusAddress& address) {
  Inquiry inquiry{address.pid, try_connect_abstract(address.name)};
  if (!inquiry.socket && errno != EAGAIN && errno != ECONNREFUSED)
    throw_system_error(fmt::format("ask the launcher of job {}", address.pid));
  // The queue of a launcher that has long been stopped may be full.
  if (inquiry.socket ? !is_same_user(inquiry.socket)
                     : errno != EAGAIN || !is_own_process(address.pid))
    return std::nullopt;
  if (is_stopped_process(address.pid)) {
    inquiry.socket.reset();
    inquiry.launcher = "stopped";
  }
  return inquiry;
}

void read_status_answer(Inquiry& inquiry) {
  const std::optional<std::string_view> bytes = read_available(inquiry.socket.get());
  if (!bytes) return;
  inquiry.answer += *bytes;
  if (bytes->empty()) inquiry.launcher = nullptr;
  if (bytes->empty() || inquiry.answer.size() > kMostStatusBytes) inquiry.socket.reset();
}

void await_status_answers(std::vector<Inquiry>& inquiries) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeToAnswerStatus;
  std::vector<pollfd> sockets(inquiries.size());
  const auto is_open = [](const Inquiry& inquiry) { return static_cast<bool>(inquiry.socket); };
  while (std::ranges::any_of(inquiries, is_open)) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return;
    for (std::size_t index = 0; index < sockets.size(); ++index)
      sockets[index] = {inquiries[index].socket.get(), POLLIN, 0};
    ::poll(sockets.data(), sockets.size(), static_cast<int>(left.count()));
    for (std::size_t index = 0; index < sockets.size(); ++index) {
      if (sockets[index].revents != 0) read_status_answer(inquiries[index]);
    }
  }
}

}  // namespace

nlohmann::ordered_json ask_launchers(std::optional<pid_t> only) {
  using Json = nlohmann::ordered_json;
  raise_descriptor_limit();
  std::vector<Inquiry> inquiries;
  for (const StatusAddress& address : list_status_addresses()) {
    if (only && address.pid != *only) continue;
    if (std::optional<Inquiry> inquiry = begin_inquiry(address))
      inquiries.push_back(std::move(*inquiry));
  }
  await_status_answers(inquiries);

  Json jobs = Json::array();
  for (const Inquiry& inquiry : inquiries) {
    Json job{{"job", std::to_string(inquiry.pid)},
             {"launcher", inquiry.launcher != nullptr ? inquiry.launcher : "running"},
             {"program", nullptr},
             {"seconds", nullptr},
             {"ranks", Json::array()}};
    if (inquiry.launcher == nullptr) {
      const auto answer = parse_json_message<Json>(inquiry.answer);
      if (!answer.is_object()) continue;  // the job has ended meanwhile
      job.update(answer);
    }
    jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace ringrun::detail
