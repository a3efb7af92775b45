#include "launcher/daemon/pmi_server.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>

#include "launcher/process/pipe_ends.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostPmiLineBytes = 4096;
constexpr std::size_t kMostNewKeyBytes = 8 * kMiB;
// MPICH limits a whole line to 1024 bytes.
constexpr std::size_t kMostMappingBytes = 900;

// The length of the shortest prefix that gives the list when repeated (KMP's failure function).
std::size_t shortest_period(const std::vector<int>& items) {
  std::vector<std::size_t> border(items.size());
  for (std::size_t at = 1, length = 0; at < items.size(); ++at) {
    while (length > 0 && items[at] != items[length]) length = border[length - 1];
    if (items[at] == items[length]) ++length;
    border[at] = length;
  }
  return items.empty() ? 0 : items.size() - border.back();
}

std::string mapping_of_first_ranks(const std::vector<int>& hosts, std::size_t count) {
  const auto run_length = [&](std::size_t from) {
    std::size_t to = from;
    while (to < count && hosts[to] == hosts[from]) ++to;
    return to - from;
  };
  std::string text = "(vector";
  for (std::size_t at = 0; at < count;) {
    const int first = hosts[at];
    const std::size_t per_host = run_length(at);
    int host_count = 0;
    for (; at < count && hosts[at] == first + host_count && run_length(at) == per_host;
         at += per_host) {
      ++host_count;
    }
    text += fmt::format(",({},{},{})", first, host_count, per_host);
  }
  return text + ")";
}

}  // namespace

std::string pmi_process_mapping(const std::vector<int>& hosts) {
  std::string text = mapping_of_first_ranks(hosts, hosts.size());
  if (text.size() > kMostMappingBytes) text = mapping_of_first_ranks(hosts, shortest_period(hosts));
  return text.size() > kMostMappingBytes ? "" : text;
}

struct PmiServer::Client {
  Client(asio::io_context& io, int its_rank, Descriptor end)
      : rank(its_rank), socket(io, non_blocking(std::move(end))) {}

  // Requests and replies alternate, so the socket is full only if the rank reads no replies.
  void reply(const std::string& line) const {
    ::send(socket.descriptor(), (line + "\n").data(), line.size() + 1, MSG_NOSIGNAL);
  }

  int rank;
  control::Watch socket;
  std::string unfinished;
  PmiState state = PmiState::unused;
  bool in_barrier = false;
  bool in_spawn = false;
  int spawns_so_far = 0;
  int spawns_in_all = 0;
};

PmiServer::PmiServer(asio::io_context& io, const HostPlan& plan, std::string job_id,
                     SendMessage send)
    : io_(io), plan_(plan), job_id_(std::move(job_id)), send_(std::move(send)) {
  if (!plan.process_mapping.empty()) keys_["PMI_process_mapping"] = plan.process_mapping;
}

PmiServer::~PmiServer() = default;

Descriptor PmiServer::open(int rank) {
  auto [ours, theirs] = make_socket_pair();
  Client& client = *(clients_[rank] = std::make_unique<Client>(io_, rank, std::move(ours)));
  client.socket.when_readable([this, &client] { read(client); });
  return std::move(theirs);
}

PmiState PmiServer::close(int rank) {
  const auto client = clients_.extract(rank);
  read(*client.mapped());
  return client.mapped()->state;
}

void PmiServer::read(Client& client) {
  const std::optional<std::string_view> bytes = read_available(client.socket.descriptor());
  if (bytes && bytes->empty()) return;
  try {
    client.unfinished.append(bytes.value_or(""));
    for (std::size_t end = 0; (end = client.unfinished.find('\n')) <= kMostPmiLineBytes;) {
      serve(client, std::string_view(client.unfinished).substr(0, end));
      client.unfinished.erase(0, end + 1);
    }
    if (client.unfinished.size() > kMostPmiLineBytes) {
      throw Error(Fault::invalid_argument,
                  "a line is longer than " + format_bytes(kMostPmiLineBytes));
    }
    client.socket.when_readable([this, &client] { read(client); });
  } catch (const Error& error) {
    client.unfinished.clear();
    send_({MessageType::rank_fault, client.rank, 1, 0,
           fmt::format("broke the PMI-1 protocol: {}", error.what())});
  }
}

void PmiServer::serve(Client& client, std::string_view line) {
  Request request;
  for (const std::string_view pair : split(trim(line), ' ')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    request.emplace(pair.substr(0, equals), pair.substr(std::min(equals + 1, pair.size())));
  }
  if (!client.in_spawn && !request.contains("mcmd")) {
    if (!request.contains("cmd")) throw Error(Fault::invalid_argument, quote(line) + " has no cmd");
    if (const std::string text = answer(client, request); !text.empty()) client.reply(text);
    return;
  }
  // A spawn request has several lines for each program, and is refused once, after the last.
  client.in_spawn = !request.contains("endcmd");
  for (auto [key, count] : {std::pair{"spawnssofar", &client.spawns_so_far},
                            std::pair{"totspawns", &client.spawns_in_all}}) {
    if (request.contains(key)) *count = parse_integer(request[key], key, 0, kMostRanks);
  }
  if (!client.in_spawn && client.spawns_so_far >= client.spawns_in_all) {
    client.reply("cmd=spawn_result rc=-1 msg=not_supported");
  }
}

std::string PmiServer::answer(Client& client, Request& request) {
  const std::string_view command = request["cmd"];
  // ringrun's own library has no need of PMI here.
  if (command == "init" && plan_.replaces_mpi) {
    send_({MessageType::rank_fault, client.rank, 1, 0,
           "started an MPI library that --replace-mpi could not replace; link the program with a "
           "shared MPI library, and let no wrapper script unset LD_AUDIT"});
    return "";
  }
  if (command == "init") {
    client.state = PmiState::initialized;
    if (!std::exchange(in_use_, true)) send_({MessageType::pmi_in_use});
    return fmt::format("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc={}",
                       request["pmi_version"] == "1" ? 0 : -1);
  }
  if (command == "get_maxes") return "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024";
  if (command == "get_appnum") {
    return fmt::format("cmd=appnum appnum={}",
                       plan_.programs.at(program_of_rank(plan_.programs, client.rank)).number);
  }
  if (command == "get_universe_size") return fmt::format("cmd=universe_size size={}", plan_.size);
  if (command == "get_my_kvsname") return "cmd=my_kvsname kvsname=ringrun_" + job_id_;
  if (command == "put") return put(request);
  if (command == "get") {
    const auto found = keys_.find(request["key"]);
    return found == keys_.end() ? "cmd=get_result rc=-1 msg=key_not_found value=unknown"
                                : "cmd=get_result rc=0 msg=success value=" + found->second;
  }
  if (command == "finalize") {
    client.state = PmiState::finalized;
    return "cmd=finalize_ack";
  }
  if (command == "publish_name" || command == "unpublish_name" || command == "lookup_name") {
    return fmt::format("cmd={}_result rc=-1 msg=not_supported",
                       command.substr(0, command.find('_')));
  }
  if (command == "barrier_in") {
    enter_barrier(client);
  } else if (command == "abort") {
    request.emplace("exitcode", "1");
    const auto code =
        static_cast<int>(parse_integer(request["exitcode"], "exitcode", INT32_MIN, INT32_MAX));
    send_({MessageType::rank_fault, client.rank, (code & 0xff) == 0 ? 1 : code & 0xff, 0,
           fmt::format("aborted the job with code {}", code)});
  } else {
    throw Error(Fault::invalid_argument,
                fmt::format("the command {} is not known", quote(command)));
  }
  return "";
}

std::string PmiServer::put(Request& request) {
  if (request["key"].empty()) return "cmd=put_result rc=-1 msg=no_key";
  if (new_keys_.size() > kMostNewKeyBytes) return "cmd=put_result rc=-1 msg=too_many_keys";
  keys_[std::string(request["key"])] = request["value"];
  new_keys_ += fmt::format("{} {}\n", request["key"], request["value"]);
  return "cmd=put_result rc=0 msg=success";
}

void PmiServer::enter_barrier(Client& client) {
  if (std::exchange(client.in_barrier, true)) {
    throw Error(Fault::invalid_argument, "it entered one barrier twice");
  }
  if (++in_barrier_ < plan_.ranks.size()) return;
  send_({.type = MessageType::barrier_in, .text = new_keys_});
  new_keys_.clear();
}

void PmiServer::take_keys(std::string_view lines) {
  for (const std::string_view line : split(lines, '\n')) {
    const std::size_t space = line.find(' ');
    if (space != std::string_view::npos) {
      keys_[std::string(line.substr(0, space))] = line.substr(space + 1);
    }
  }
}

void PmiServer::leave_barrier() {
  in_barrier_ = 0;
  for (const auto& [rank, client] : clients_) {
    if (std::exchange(client->in_barrier, false)) client->reply("cmd=barrier_out");
  }
}

}  // namespace ringrun::detail
