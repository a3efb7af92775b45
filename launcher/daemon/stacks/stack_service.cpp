#include "launcher/daemon/stacks/stack_service.hpp"

#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/proc_files.hpp"
#include "launcher/daemon/stacks/process_tree.hpp"
#include "launcher/process/pipe_ends.hpp"
#include "runtime/control/messages.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostStacksOfHost = 256;
constexpr int kCrashesExaminedAtOnce = 2;

}  // namespace

// Without the socket a job still runs, and only its crashes have no stacks.
StackService::StackService(asio::io_context& io, const std::string& host_socket_name,
                           RankProcesses& ranks, control::Relay& relay,
                           control::SendControl send_up)
    : io_(io), ranks_(ranks), relay_(relay), send_up_(std::move(send_up)), sampler_(io) {
  ranks_.intercept_changes(std::bind_front(&ThreadSampler::take_change, &sampler_));
  const control::StackAddress address(host_socket_name);
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address.name), address.bytes) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0)
    return;
  listener_.emplace(io, std::move(socket)).when_readable([this] { accept_callers(); });
}

void StackService::take_request(const nlohmann::json& message) {
  struct Target {
    pid_t process = 0;
    pid_t own_thread_id = 0;
    bool has_joined = false;
  };
  const int number = message.at("request").get<int>();
  const nlohmann::json answer{{"request", number}};
  const std::map<int, pid_t> children = ranks_.pids();
  ProcessTree tree;
  std::map<int, Target> targets;
  std::map<int, control::Stack> untaken;
  std::vector<int> ranks;
  for (const nlohmann::json& order : message.at("ranks")) {
    const auto [rank, pid, thread] = order.get<std::array<int, 3>>();
    if (!children.contains(rank)) {
      untaken[rank];
    } else if (ranks.size() == kMostStacksOfHost) {
      untaken[rank] = {fmt::format("(a host takes {} at most)", kMostStacksOfHost)};
    } else {
      targets[rank] = {tree.find_program(children.at(rank), pid), thread, pid != 0};
      ranks.push_back(rank);
    }
  }
  send_stacks(answer, untaken);
  if (ranks.empty()) return;

  const auto ask_for_python_frames = [this, targets](int rank) {
    const Target& target = targets.at(rank);
    if (!target.has_joined || is_stopped_process(target.process)) return false;
    relay_.take_from_coordinator(
        {{"type", "python_stack"}, {"rank", rank}, {"thread", target.own_thread_id}}, {});
    return true;
  };
  const auto on_done = [this, number, answer](const std::map<int, control::Stack>& by_rank) {
    send_stacks(answer, by_rank);
    requests_.erase(number);
  };
  requests_.try_emplace(number, io_, ranks, false,
                        StackBatch::Events{ask_for_python_frames, on_done});
  for (const int rank : ranks) {
    sampler_.sample(find_thread(targets[rank].process, targets[rank].own_thread_id),
                    [this, number, rank](ThreadSample sample) {
                      if (const auto batch = requests_.find(number); batch != requests_.end())
                        batch->second.take_sample(rank, std::move(sample));
                    });
  }
}

// Anyone on the host can connect. The kernel says who has, and only a rank's processes are heard.
void StackService::accept_callers() {
  Descriptor socket(
      ::accept4(listener_->descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket && (errno == EMFILE || errno == ENFILE)) return listener_.reset();
  listener_->when_readable([this] { accept_callers(); });
  ucred peer{};
  socklen_t peer_bytes = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) != 0) return;
  const std::optional<int> rank = rank_above(peer.pid, ranks_.pids());
  if (!rank) return;
  const auto caller = callers_.emplace(callers_.end(), io_, std::move(socket));
  caller->rank = *rank;
  caller->process = peer.pid;
  caller->connection.when_readable([this, caller] { read_note(caller); });
}

void StackService::read_note(Callers::iterator caller) {
  control::StackNote note;
  const std::optional<std::string_view> packet = read_available(caller->connection.descriptor());
  if (!packet) return caller->connection.when_readable([this, caller] { read_note(caller); });
  if (packet->size() < sizeof note) return void(callers_.erase(caller));
  std::memcpy(&note, packet->data(), sizeof note);
  caller->python_frames = packet->substr(sizeof note);
  if (note.has_crashed != 0) {
    caller->fault = note.registers;
    return examine_crashes();
  }
  for (auto next = requests_.begin(); next != requests_.end();)
    (next++)->second.take_python_frames(caller->rank, caller->python_frames);  // it may end
  callers_.erase(caller);
}

// In order of arrival, so that the rank that crashed first also dies first.
void StackService::examine_crashes() {
  int examined = 0;
  for (auto caller = callers_.begin(); caller != callers_.end(); ++caller) {
    if (!caller->fault) continue;
    if (examined++ == kCrashesExaminedAtOnce) return;
    if (caller->batch) continue;
    const auto on_done = [this, caller](const std::map<int, control::Stack>& by_rank) {
      send_stacks(nlohmann::json::object(), by_rank);
      callers_.erase(caller);
      examine_crashes();
    };
    StackBatch& batch = caller->batch.emplace(io_, std::vector{caller->rank}, true,
                                              StackBatch::Events{{}, on_done});
    ThreadSample sample = ThreadSample::open(caller->process);
    if (sample.memory) sample.copy_stack(*caller->fault);
    batch.take_python_frames(caller->rank, caller->python_frames);
    batch.take_sample(caller->rank, std::move(sample));
  }
}

void StackService::release_crashed_ranks() {
  listener_.reset();
  callers_.clear();
}

void StackService::send_stacks(nlohmann::json message,
                               const std::map<int, control::Stack>& by_rank) {
  std::map<control::Stack, std::vector<int>> by_stack;
  for (const auto& [rank, stack] : by_rank) by_stack[stack].push_back(rank);
  message["type"] = "stack";
  for (const auto& [stack, ranks] : by_stack) {
    message["ranks"] = control::write_rank_set(ranks);
    message["lines"] = stack;
    send_up_(message, {});
  }
}

}  // namespace ringrun::detail
