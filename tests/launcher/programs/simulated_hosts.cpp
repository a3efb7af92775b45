// Stands in for srun, and plays all the nodes of its --nodelist in one process. Each has a real
// Uplink and a real Relay. Only the ranks are made up: they join, and trade a real job's three
// tables. Once the launcher's standard input ends, they print a line, finalize and exit. They send
// heartbeats and timesheets throughout.
//
// With SIMULATED_CULPRIT=RANK, that rank's last call has another root. At the end the program
// prints how many messages the relays have sent to the coordinator.
#include <fmt/format.h>

#include <deque>
#include <iostream>

#include "base/descriptor_limit.hpp"
#include "launcher/daemon/tree/uplink.hpp"
#include "runtime/control/digest_writer.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/relay/relay.hpp"
#include "runtime/control/stragglers/timesheet.hpp"
#include "runtime/control/wire/byte_order.hpp"
#include "runtime/wiring/peer_table.hpp"

namespace ringrun::detail {
namespace {

using Json = nlohmann::json;

constexpr int kLeastBeats = 4;
constexpr int kCalls = 7;

// The calls of a rank. All but the culprit share one.
class Calls {
 public:
  Calls(int size, int last_root) {
    std::vector<int> everyone(size);
    for (int rank = 0; rank < size; ++rank) everyone[rank] = rank;
    CallLog& log = journal_.open(kWorldContext, everyone);
    for (int call = 1; call <= kCalls; ++call) {
      const int root = call == kCalls ? last_root : 0;
      log.begin(
          {.collective = Collective::broadcast, .root = root, .count = 8, .signature = 9U + root});
      log.end();
    }
    control::DigestWriter writer;
    for (const bool is_final : {false, true}) {
      writer.collect(journal_, is_final);
      // Named, since GCC 12 miscompiles the assignment of a braced list to a conditional.
      Json& message = is_final ? finalize : first_beat;
      message = {{"type", is_final ? "finalize" : "beat"},
                 {"waited_seconds", 0},
                 {"marks", control::write_digest_batches(writer.take_batches())}};
    }
  }

  const Json& snapshot(const Json& survey) {
    if (snapshot_.is_null() || snapshot_.at("survey") != survey.at("survey"))
      snapshot_ = control::write_snapshot(journal_, survey);
    return snapshot_;
  }

  Json first_beat, finalize;

 private:
  Journal journal_;
  Json snapshot_;
};

struct Simulation {
  control::EventLoop loop;
  StartOrder order;
  int culprit = kNoRank;
  std::optional<Calls> right_calls, wrong_calls;
  bool has_input_ended = false;
  std::size_t relay_messages = 0;
  control::Task on_connected, on_ended;
};

class SimulatedHost {
 public:
  SimulatedHost(Simulation& all, const std::string& node)
      : all_(all),
        dialler_(
            all.loop.io(),
            {.key = all.order.ticket.key,
             .self = {control::Role::daemon, all.order.host_index},
             .addresses = all.order.ticket.addresses,
             .port = all.order.ticket.port},
            [this, node](control::Connection connection) { connect(node, connection); },
            [](const std::string& attempts) { throw Error(Fault::system, attempts); }),
        next_beat_(all.loop.io()) {}

 private:
  void connect(const std::string& node, control::Connection& connection) {
    uplink_.emplace(all_.loop.io(), all_.order, connection.into_channel(), node,
                    Uplink::Events{[this](const DaemonMessage& note) { take(note); },
                                   [this](HostPlan plan) { prepare(std::move(plan)); },
                                   [this](const Json& message, std::string_view bytes) {
                                     if (message.at("type") != "take_stacks")
                                       relay_->take_from_coordinator(message, bytes);
                                   },
                                   [this](const control::ChannelEnd&) { all_.on_ended(); }});
    all_.on_connected();
  }

  void prepare(HostPlan plan) {
    plan_ = std::move(plan);
    if (!all_.right_calls) all_.right_calls.emplace(plan_.size, 0);
    if (!all_.wrong_calls) all_.wrong_calls.emplace(plan_.size, 1);
    const auto send_up = [this](const Json& message, std::string_view bytes) {
      ++all_.relay_messages;
      uplink_->send_to_coordinator(message, bytes);
    };
    relay_.emplace(all_.loop.io(),
                   control::RelaySettings{plan_.size, plan_.ranks, plan_.host_name, send_up},
                   control::RelayOutputs{std::bind_front(&SimulatedHost::take_as_rank, this),
                                         std::bind_front(&SimulatedHost::take_table, this)});
    uplink_->send({MessageType::ready});
  }

  void take(const DaemonMessage& note) {
    if (note.type == MessageType::start) {
      for (const int rank : plan_.ranks) uplink_->send({MessageType::started, rank, 1000});
      const Json join{{"type", "join"}, {"size", plan_.size}, {"pid", 1000}};
      for (int place = 0; place < places(); ++place) relay_->admit(place, join, false);
      beat_later();
    } else if (note.type == MessageType::input) {
      all_.has_input_ended = true;
    } else if (note.type == MessageType::end) {
      next_beat_.cancel();
      uplink_->send({MessageType::finished});
    }
  }

  int places() const { return static_cast<int>(plan_.ranks.size()); }

  // As runtime/wiring and Pairing make them, with each rank bound to a core of its own.
  control::TableRow row_of(int round, int rank, int place, int host) const {
    if (round == 1) return {"mapped"};
    if (round == 2) {
      std::string port;
      control::append_number(port, static_cast<std::uint16_t>(32768 + mix(1, rank) % 28000));
      return {port, fmt::format("10.0.{}.{} ", host / 256, host % 256)};
    }
    PeerInfo info;
    info.machine = info.shm_domain = mix(2, host);
    info.doorbell_name = info.doorbell_password = mix(3, rank);
    info.cpus.set(place);
    return PeerTable::row_of(info);
  }

  // Each host checks the row of the job's last rank, which it can work out.
  void take_table(const Json&, std::string_view bytes) {
    const control::Table table(std::string(bytes), plan_.size);
    const int last = plan_.size - 1;
    if (rounds_ > 0 &&
        table.row(last) != row_of(rounds_ - 1, last, places() - 1, plan_.host_count - 1))
      std::abort();
    has_all_tables_ = rounds_ == 3;
    if (has_all_tables_) return;
    for (int place = 0; place < places(); ++place) {
      const control::TableRow row = row_of(rounds_, plan_.ranks[place], place, plan_.host_number);
      if (place == 0) gather_ = {{"type", "gather"}, {"columns", row.size()}};
      relay_->take_from_rank(place, gather_, control::pack_texts(row));
    }
    ++rounds_;
  }

  Calls& calls_of(int place) {
    return plan_.ranks[place] == all_.culprit ? *all_.wrong_calls : *all_.right_calls;
  }

  void beat() {
    const Json idle{{"type", "beat"}, {"waited_seconds", 0}, {"marks", Json::array()}};
    const bool is_first = has_all_tables_ && beats_ == 0;
    const bool is_done = beats_ >= kLeastBeats && all_.has_input_ended;
    const int period_beats = control::beats_per_timesheet(plan_.size);
    const bool ends_period = has_all_tables_ && (beats_ + 1) % period_beats == 0;
    const Json timesheet = control::write_timesheet({.elapsed_us = period_beats * 500'000,
                                                     .waited_us = period_beats * 50'000,
                                                     .preempted_us = period_beats * 500,
                                                     .waits = period_beats * 10,
                                                     .awaited = {control::kWorldParty},
                                                     .called = {control::kWorldParty}});
    for (int place = 0; place < places(); ++place) {
      const Calls& calls = calls_of(place);
      Json message = is_done ? calls.finalize : is_first ? calls.first_beat : idle;
      if (is_done || ends_period) message["time"] = timesheet;
      relay_->take_from_rank(place, message, {});
    }
    if (has_all_tables_ && ++beats_ == kLeastBeats)
      uplink_->send({MessageType::output, plan_.ranks[0], 0, 0, "up\n"});
    if (!is_done) beat_later();
  }

  void beat_later() {
    next_beat_.after(std::chrono::milliseconds(500), [this] { beat(); });
  }

  void take_as_rank(int place, const Json& message, std::string_view) {
    const auto& type = message.at("type").get_ref<const std::string&>();
    const int rank = plan_.ranks[place];
    if (type == "survey") {
      all_.loop.post([this, place, message] {
        relay_->take_from_rank(place, calls_of(place).snapshot(message), {});
      });
    } else if (type == "finalized") {
      uplink_->send({MessageType::output, rank, 0, 0, fmt::format("done {}\n", rank)});
      uplink_->send({MessageType::ended, rank, 0});
    }
  }

  Simulation& all_;
  control::Dialler dialler_;
  control::Timer next_beat_;
  std::optional<Uplink> uplink_;
  std::optional<control::Relay> relay_;
  HostPlan plan_;
  Json gather_;
  int rounds_ = 0;
  bool has_all_tables_ = false;
  int beats_ = 0;  // since the last table
};

void simulate(const std::vector<std::string_view>& nodes) {
  constexpr int kDiallingAtOnce = 64;
  Simulation all;
  std::string line;
  while (!line.starts_with("ringrun-order") && std::getline(std::cin, line)) continue;
  all.order = StartOrder::from_line(line);
  if (const char* culprit = std::getenv("SIMULATED_CULPRIT"))
    all.culprit = static_cast<int>(parse_integer(culprit, "the culprit", 0, kMostRanks));

  std::deque<SimulatedHost> hosts;
  std::size_t ended = 0;
  all.on_connected = [&] {
    if (hosts.size() < nodes.size()) hosts.emplace_back(all, std::string(nodes[hosts.size()]));
  };
  all.on_ended = [&] {
    if (++ended == nodes.size()) all.loop.stop();
  };
  for (int count = 0; count < kDiallingAtOnce; ++count) all.on_connected();
  all.loop.run();
  std::cout << all.relay_messages << '\n';
}

}  // namespace
}  // namespace ringrun::detail

int main(int argc, char** argv) try {
  constexpr std::string_view kFlag = "--nodelist=";
  ringrun::detail::raise_descriptor_limit();
  for (const std::string_view word : std::span(argv, argc)) {
    if (word.starts_with(kFlag))
      ringrun::detail::simulate(ringrun::detail::split(word.substr(kFlag.size()), ','));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
