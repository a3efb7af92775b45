#include "runtime/bootstrap/pmi_client.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <mutex>

#include "base/net/interfaces.hpp"
#include "base/net/socket.hpp"
#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kMaxPmiRequestBytes = 1023;  // the servers' line buffers
constexpr std::size_t kMaxPmiReplyBytes = 8192;

int pmi_variable(const char* name, int least, int most) {
  const char* value = std::getenv(name);
  return static_cast<int>(parse_integer(value != nullptr ? value : "", name, least, most));
}

// libringrun and libmpi_abi each have this code, so the mark is in the environment, which they
// share. A child inherits it, and may be a rank of another job, so it names the process.
void claim_pmi() {
  constexpr const char* kMark = "RINGRUN_PMI_USER";
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const std::string process = fmt::format("{}:{}", this_host_name(), ::getpid());
  if (const char* user = std::getenv(kMark); user != nullptr && user == process) {
    throw Error(Fault::unsupported, "a process can join through PMI only once",
                "keep one runtime, or start the job with ringrun");
  }
  if (::setenv(kMark, process.c_str(), 1) != 0) throw_system_error("set an environment variable");
}

bool wait_until_ready(int fd, short events, int timeout_ms = -1) {
  pollfd wanted{fd, events, 0};
  int ready = 0;
  do {
    ready = ::poll(&wanted, 1, timeout_ms);
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

}  // namespace

PmiFields parse_pmi_reply(std::string_view line, const std::string& reply_name) {
  PmiFields fields;
  for (const std::string_view pair : split(line, ' ')) {
    const auto equals = pair.find('=');
    if (equals == std::string_view::npos) continue;
    fields[std::string(pair.substr(0, equals))] = pair.substr(equals + 1);
  }
  if (fields["cmd"] != reply_name || (fields.contains("rc") && fields["rc"] != "0")) {
    // Only the start is shown, since a value may hold the job's secret.
    throw Error(Fault::system, fmt::format("the launcher's PMI server sent {} for {}",
                                           quote(line.substr(0, line.find("value="))), reply_name));
  }
  return fields;
}

std::unique_ptr<PmiClient> PmiClient::from_environment() {
  const char* port = std::getenv("PMI_PORT");
  const bool has_descriptor = std::getenv("PMI_FD") != nullptr;
  if (!has_descriptor && port == nullptr) return nullptr;
  claim_pmi();
  auto client = std::make_unique<PmiClient>();
  if (has_descriptor) {
    client->size_ = pmi_variable("PMI_SIZE", 1, INT32_MAX);
    client->rank_ = pmi_variable("PMI_RANK", 0, client->size_ - 1);
    const int fd = pmi_variable("PMI_FD", 0, INT32_MAX);
    struct stat status {};
    if (::fstat(fd, &status) != 0 || !S_ISSOCK(status.st_mode)) {
      throw Error(Fault::invalid_argument, fmt::format("PMI_FD={} is not a socket", fd),
                  "a wrapper must leave inherited descriptors open");
    }
    ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    client->socket_.reset(fd);
  } else {
    client->connect_to_port(port);
  }
  // Slurm compares this line letter for letter.
  client->ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
  client->store_name_ = client->ask("cmd=get_my_kvsname", "my_kvsname")["kvsname"];
  return client;
}

void PmiClient::connect_to_port(const std::string& host_and_port) {
  constexpr int kConnectTimeoutMs = 10'000;
  const HostPort server = split_host_port(host_and_port);
  const auto port = parse_integer(server.port, "PMI_PORT's port", 1, UINT16_MAX);
  for (const Address& address : resolve(server.host.value_or(""), port)) {
    // A host may lack one of the families that the name has.
    Descriptor socket = try_open_socket(address.family(), SOCK_STREAM);
    if (socket && start_connecting(socket.get(), address) == 0 &&
        wait_until_ready(socket.get(), POLLOUT, kConnectTimeoutMs) &&
        connect_error(socket.get()) == 0) {
      socket_ = std::move(socket);
      break;
    }
  }
  if (!socket_) throw Error(Fault::system, "cannot connect to PMI_PORT=" + quote(host_and_port));
  ask(fmt::format("cmd=initack pmiid={}", pmi_variable("PMI_ID", 0, INT32_MAX)), "initack");
  PmiFields settings;
  for (int lines = 0; lines < 3; ++lines) settings.merge(receive("set"));
  size_ = static_cast<int>(parse_integer(settings["size"], "PMI's size", 1, INT32_MAX));
  rank_ = static_cast<int>(parse_integer(settings["rank"], "PMI's rank", 0, size_ - 1));
}

void PmiClient::put(const std::string& key, const std::string& value) {
  ask(fmt::format("cmd=put kvsname={} key={} value={}", store_name_, key, value), "put_result");
}

std::string PmiClient::get(const std::string& key) {
  return ask(fmt::format("cmd=get kvsname={} key={}", store_name_, key), "get_result")["value"];
}

void PmiClient::barrier() { ask("cmd=barrier_in", "barrier_out"); }

void PmiClient::finalize() {
  ask("cmd=finalize", "finalize_ack");
  socket_.reset();
}

void PmiClient::abort(int exit_status) noexcept {
  try {
    send(fmt::format("cmd=abort exitcode={}", exit_status));
  } catch (const std::exception&) {
    return;  // the launcher is gone, so the job is ending already
  }
}

// In one write, because Slurm reads once for each request.
void PmiClient::send(const std::string& request) {
  if (request.size() >= kMaxPmiRequestBytes) {
    throw Error(Fault::unsupported, "a PMI request is too long for the launcher");
  }
  const std::string line = request + "\n";
  wait_until_ready(socket_.get(), POLLOUT, 1000);
  if (::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL) != std::ssize(line)) {
    throw_system_error("write to the launcher's PMI server");
  }
}

PmiFields PmiClient::receive(const std::string& reply_name) {
  while (input_.find('\n') == std::string::npos) {
    std::array<char, 1024> block;
    wait_until_ready(socket_.get(), POLLIN);
    const ssize_t got = ::recv(socket_.get(), block.data(), block.size(), 0);
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (got <= 0 || input_.size() > kMaxPmiReplyBytes) {
      throw Error(Fault::peer_failed, "the launcher's PMI server did not send " + reply_name,
                  "see the launcher's own messages");
    }
    input_.append(block.data(), got);
  }
  const std::string line = input_.substr(0, input_.find('\n'));
  input_.erase(0, line.size() + 1);
  return parse_pmi_reply(line, reply_name);
}

PmiFields PmiClient::ask(const std::string& request, const std::string& reply_name) {
  send(request);
  return receive(reply_name);
}

}  // namespace ringrun::detail::control
