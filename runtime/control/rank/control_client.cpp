#include "runtime/control/rank/control_client.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/log.hpp"
#include "base/net/interfaces.hpp"
#include "runtime/bootstrap/ticket_exchange.hpp"
#include "runtime/control/diagnosis/diagnoser.hpp"
#include "runtime/control/rank/crash_handler.hpp"
#include "runtime/control/rank/fork_guard.hpp"
#include "runtime/control/rank/python_frames.hpp"
#include "runtime/control/wire/host_socket.hpp"
#include "runtime/control/wire/outages.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::chrono::milliseconds kHeartbeat{static_cast<int>(kHeartbeatSeconds * 1000)};

// Other launchers kill all ranks when one ends or aborts, and drop the output that is under way.
constexpr std::chrono::milliseconds kTimeToRelayOutput{100};

// That time counts from when the launcher's agent, which may be starved of CPU, has taken the text.
void print_for_relay(const Verdict& verdict) {
  log_error(verdict.text);
  struct stat file {};
  if (::fstat(STDERR_FILENO, &file) != 0 || !S_ISFIFO(file.st_mode)) return;
  const auto deadline = std::chrono::steady_clock::now() + kHeartbeat;
  for (int unread_bytes = 0; ::ioctl(STDERR_FILENO, FIONREAD, &unread_bytes) == 0 &&
                             unread_bytes > 0 && std::chrono::steady_clock::now() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

}  // namespace

ControlClient::ControlClient(asio::io_context& io, LaunchInfo launch, const Options& options,
                             const Journal& journal, SessionListener& listener,
                             ControlEvents events)
    : io_(io),
      launch_(std::move(launch)),
      options_(options),
      journal_(journal),
      listener_(listener),
      events_(std::move(events)),
      heartbeat_(io),
      conclusion_(io) {
  if (!launch_.ticket) {
    dial_rank_zero();
    return;
  }
  key_ = launch_.ticket->key;
  awaits_countersign_ = true;
  show_crashes_to(StackAddress(launch_.ticket->socket_name));
  join(connect_to_daemon(io, *launch_.ticket, launch_.rank));
}

void ControlClient::dial_rank_zero() {
  const auto start = [this](const JobKey& key, const std::string& address) {
    return host_coordinator(key, address);
  };
  const Ticket ticket = agree_on_ticket(launch_, start);
  key_ = ticket.key;
  const DialSettings dialling{.key = key_,
                              .self = {Role::rank, static_cast<std::uint32_t>(launch_.rank)},
                              .addresses = ticket.addresses,
                              .port = ticket.port,
                              .timeout = whole_seconds(options_.host_timeout_seconds),
                              .is_patient = true};
  dialler_ = std::make_unique<Dialler>(
      io_, dialling,
      [this, dialling](Connection connection) {
        std::unique_ptr<Channel> channel = connection.into_channel();
        redialler_.emplace(io_, *channel, dialling,
                           std::bind_front(&ControlClient::lose_coordinator, this));
        join(std::move(channel));
      },
      [this](const std::string& outcomes) {
        conclude({.text = fmt::format(
                      "rank {} ({}) cannot reach the job's coordinator ({}); if a firewall is in "
                      "the way, give the ports that it allows with --port-range",
                      launch_.rank, own_host_name(), outcomes),
                  .fault = Fault::system,
                  .culprit = launch_.rank});
      });
}

ControlClient::~ControlClient() {
  if (channel_) forget_close_on_fork(channel_->descriptor());
}

std::uint16_t ControlClient::host_coordinator(const JobKey& key, const std::string& address) {
  const auto print_verdict = [this](Verdict verdict) {
    printed_verdict_ = verdict.is_printed = true;
    print_for_relay(verdict);
    std::this_thread::sleep_for(kTimeToRelayOutput);
    // This rank's own channel may not be open yet, and so cannot be relied on to bring the verdict.
    conclusion_.after({}, [this, verdict] { conclude(verdict); });
  };
  coordinator_ =
      std::make_unique<OwnCoordinator>(io_, launch_.size, options_, key, address, print_verdict);
  coordinator_->pass_on_peers([this](Connection connection) {
    if (pairing_) pairing_->admit(std::move(connection));
  });
  return coordinator_->port();
}

void ControlClient::join(std::unique_ptr<Channel> channel) {
  dialler_.reset();
  channel_ = std::move(channel);
  close_on_fork(channel_->descriptor());
  channel_->start(
      [this](const nlohmann::json& message, std::string_view bytes) { receive(message, bytes); },
      [this](const ChannelEnd& end) { lose_coordinator(end); });
  nlohmann::json message{
      {"type", "join"}, {"size", launch_.size}, {"pid", ::getpid()}, {"mpi", is_mpi_}};
  if (!launch_.ticket) message["host"] = own_host_name();
  if (launch_.ticket && !shares_network_with_daemon(*launch_.ticket)) message["apart"] = true;
  send(message);
  heartbeat_.after(kHeartbeat, [this] { beat(); });
}

void ControlClient::send(const nlohmann::json& message, std::string_view bytes) {
  if (channel_ && !over_) channel_->send(message, bytes);
}

void ControlClient::receive(const nlohmann::json& message, std::string_view bytes) {
  if (over_) return;
  const auto& type = message.at("type").get_ref<const std::string&>();
  if (launch_.ticket && std::exchange(awaits_countersign_, false)) {
    if (!same_proof(launch_.ticket->countersign, bytes))
      throw Error(Fault::system, "another process answers in its place");
  } else if (type == "beat") {
    unanswered_beats_ = digest_writer_.has_batches() ? 1 : 0;
    if (digest_writer_.has_batches()) send_beat(false);
  } else if (type == "survey") {
    const std::optional<Wait> wait = waits_.wait_among_threads();
    send(write_snapshot(journal_, message, wait,
                        message.value("links", false) ? waits_.links(wait, finalizing_)
                                                      : std::vector<LinkTraffic>()));
  } else if (type == "python_stack" && launch_.ticket) {
    send_python_frames(StackAddress(launch_.ticket->socket_name), message.at("thread").get<int>());
  } else if (type == "welcome" && !pairing_) {
    take_welcome(message.at("one_host").get<bool>(), message.value("round", 0), take_table(bytes));
  } else if (type == "gathered" && pairing_) {
    Table table = take_table(bytes);
    if (std::exchange(awaits_contacts_, false)) pairing_->set_contacts(table);
    events_.on_gathered(std::move(table));
  } else if (type == "pair" && pairing_) {
    pairing_->take_message(read_integer(message.at("peer"), 0, launch_.size - 1));
  } else if (type == "answer") {
    requests_.take_answer(message, bytes);
  } else if (type == "news") {
    listener_.take_news(read_news(bytes, launch_.size));
  } else if (type == "finalized") {
    over_ = true;
    const Task finish = [this] {
      if (launch_.pmi) launch_.pmi->finalize();
      events_.on_finalized();
    };
    coordinator_ ? coordinator_->finish(finish) : finish();
  } else if (type == "verdict") {
    conclude(read_verdict(message, launch_.size));
  } else {
    throw Error(Fault::internal, "it sent a control message that is unknown or out of turn");
  }
}

Table ControlClient::take_table(std::string_view bytes) {
  if (bytes.empty()) return {channel_->take_file(), launch_.size};
  return {std::string(bytes), launch_.size};
}

void ControlClient::take_welcome(bool one_host, int round, Table hosts) {
  hosts_ = std::move(hosts);
  world_ = {launch_.ticket ? Launcher::ringrun : Launcher::other, key_, mix(key_.job, round),
            launch_.world_number};
  PairingSettings settings{
      .key = key_,
      .rank = launch_.rank,
      .hosts = hosts_,
      .one_host = one_host,
      .own_address = launch_.ticket ? launch_.ticket->host_address : channel_->local().host(),
      .ports = options_.port_range,
      .interface = options_.interface,
      .shared_port = coordinator_ ? coordinator_->port() : std::uint16_t{0},
      .host_timeout = whole_seconds(options_.host_timeout_seconds),
      .send =
          [this](int peer) {
            send({{"type", "pair"}, {"peer", peer}});
          },
      .on_error = [this](const Error& error) { report(error); }};
  pairing_ = std::make_unique<Pairing>(io_, std::move(settings), listener_);
  events_.on_welcome(hosts_);
}

// A heartbeat is sent only once the last was answered, so that the socket of a stopped process
// never fills. TCP can then still tell a stopped process from a lost host.
void ControlClient::beat() {
  if (over_) return;
  heartbeat_.after(kHeartbeat, [this] { beat(); });
  if (redialler_) redialler_->check();
  waits_.begin_round();
  if (unanswered_beats_++ > 0) return check_coordinator_silence();
  digest_writer_.collect(journal_, finalizing_);
  send_beat(true);
}

void ControlClient::send_beat(bool is_regular) {
  const std::optional<Wait> wait = waits_.wait();
  nlohmann::json message{{"type", "beat"},
                         {"waited_seconds", seconds_waited(wait)},
                         {"marks", write_digest_batches(digest_writer_.take_batches())}};
  if (wait) message["call"] = {wait->context, wait->sequence};
  if (is_regular) timekeeper_.add_to_beat(message);
  send(message);
}

// When rank 0 is the coordinator and is stopped, another rank must report it. This counts
// heartbeats and not seconds, since this rank may have been suspended too.
void ControlClient::check_coordinator_silence() {
  if (launch_.ticket || launch_.rank == 0) return;
  const double seconds = (unanswered_beats_ - 1) * kHeartbeatSeconds;
  const std::string text =
      fmt::format("{} has not answered for {}", name_rank_zero(), format_duration(seconds));
  if (options_.stall_timeout_seconds &&
      seconds >= std::max(*options_.stall_timeout_seconds, 2 * kHeartbeatSeconds)) {
    heartbeat_.cancel();
    conclude_without_coordinator({.text = text, .fault = Fault::timeout, .culprit = 0}, 1);
  } else if (launch_.rank == 1 && seconds == kSilentRankSeconds && !redialler_->is_dialling()) {
    log_warning(text + ": stopped, in a debugger, or on a lost host");
  }
}

std::string ControlClient::name_rank_zero() const {
  return hosts_.rows() == 0 ? "rank 0" : fmt::format("rank 0 ({})", hosts_.column(0)[0]);
}

void ControlClient::lose_coordinator(const ChannelEnd& end) {
  heartbeat_.cancel();
  if (launch_.ticket)
    return conclude({.text = "the job's daemon on this host is gone: " + end.reason});
  const std::string silence =
      " has not answered for " + format_duration(options_.host_timeout_seconds);
  if (!end.host_silent || hosts_.rows() == 0) {
    const std::string how = end.host_silent ? silence : " left the job without finalizing";
    return conclude_without_coordinator({.text = name_rank_zero() + how, .culprit = 0}, 1);
  }
  JobView job;
  for (int rank = 0; rank < launch_.size; ++rank)
    job.ranks.push_back({.host = std::string(hosts_.column(0)[rank])});
  const std::string& lost = job.ranks[0].host;
  const auto elsewhere = job.select([&](const RankView& view) { return view.host != lost; });
  const std::string& own = job.ranks[launch_.rank].host;
  Verdict verdict{.text = job.name_host(lost) + silence, .culprit = 0};
  if (const std::string dead = interface_without_carrier(channel_->local().host()); !dead.empty()) {
    verdict = {.text = describe_lost_link(job.name_host(own), dead), .culprit = launch_.rank};
  } else {
    verdict.text += indent_lines({"as seen from " + own + ", so the fault may lie at either end"});
  }
  conclude_without_coordinator(verdict, elsewhere.empty() ? 1 : elsewhere[0]);
}

// With the coordinator gone, one rank prints the verdict and the others give it time to.
void ControlClient::conclude_without_coordinator(Verdict verdict, int printing_rank) {
  if (over_) return;
  printed_verdict_ = launch_.rank == printing_rank;
  if (printed_verdict_) print_for_relay(verdict);
  // Before the welcome, the printing rank may be on the host that was lost.
  verdict.is_printed = printed_verdict_ || hosts_.rows() > 0;
  conclusion_.after(printed_verdict_ ? kTimeToRelayOutput : kTimeToRelayOutput + kHeartbeat,
                    [this, verdict] { conclude(verdict); });
}

void ControlClient::conclude(const Verdict& verdict) {
  if (std::exchange(over_, true)) return;
  pairing_.reset();
  if (coordinator_) coordinator_->drain();
  // Ranks that are late or stopped would otherwise outlive the job.
  if (launch_.pmi && printed_verdict_) launch_.pmi->abort(verdict.exit_status);
  events_.on_verdict(verdict);
}

void ControlClient::gather(const TableRow& row) {
  send({{"type", "gather"}, {"columns", row.size()}}, pack_texts(row));
}

void ControlClient::gather_contacts() try {
  if (!pairing_) return;
  gather(pairing_->listen());
  awaits_contacts_ = true;
} catch (const Error& error) {
  report(error);
}

void ControlClient::dial(int peer) {
  if (pairing_) pairing_->dial(peer);
}

void ControlClient::report(const Error& error) { send(write_error_report(error, journal_)); }

void ControlClient::warn_once(const std::string& topic, const std::string& text) {
  send({{"type", "warning"}, {"topic", topic}, {"text", text}});
}

void ControlClient::ask(const ServiceRequest& request, Reply reply) {
  if (channel_ && !over_) requests_.send(*channel_, request, std::move(reply));
}

void ControlClient::abort(int exit_status) {
  send({{"type", "abort"}, {"exit_status", exit_status}});
}

void ControlClient::finalize() {
  if (std::exchange(finalizing_, true)) return;
  digest_writer_.collect(journal_, true);
  for (bool more = true; more;) {
    const nlohmann::json batches = write_digest_batches(digest_writer_.take_batches());
    more = digest_writer_.has_batches();
    nlohmann::json message{{"type", more ? "beat" : "finalize"},
                           {"waited_seconds", 0},
                           {"marks", batches},
                           {"patient", journal_.is_finalize_patient()}};
    if (!more) timekeeper_.add_to_finalize(message);
    send(message);
  }
}

void ControlClient::leave() {
  if (over_) return;
  if (!coordinator_) {
    send({{"type", "leave"}});
    over_ = true;
    // mpiexec kills every rank as soon as this one's PMI socket closes, so the verdict goes first.
    if (launch_.pmi) std::this_thread::sleep_for(kHeartbeat + kTimeToRelayOutput);
    return;
  }
  if (const auto& verdict = coordinator_->leave()) conclude(*verdict);
}

}  // namespace ringrun::detail::control
