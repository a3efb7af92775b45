// Doctor's second worker, one on each host. The first rank searches for uplinks, and all run the
// flows that it asks for.
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <mutex>

#include "launcher/modes/common/command_line.hpp"
#include "launcher/modes/common/worker_channel.hpp"
#include "launcher/modes/common/workers.hpp"
#include "launcher/modes/doctor/documents.hpp"
#include "launcher/modes/doctor/path_check.hpp"
#include "runtime/control/messages.hpp"
#include "tcpbench/protocol/json.hpp"

namespace ringrun::detail::doctor {
namespace {

using tcpbench::now_seconds;

// Sends from its construction to its destruction, so that all flows of a round overlap for the
// whole of the time that is measured, however long some take to start.
class PacedFlow {
 public:
  PacedFlow(tcpbench::ClientOptions client, double bits_per_second, int streams,
            double most_seconds, const tcpbench::PollFlag& stop)
      : stop_(stop) {
    client.drain_seconds = 0;
    client.parameters = paced_streams(bits_per_second, streams, most_seconds);
    sending_ = std::async(std::launch::async, [this, client] {
      const auto count = [this](const auto&, const tcpbench::IntervalReport& interval) {
        return take(interval);
      };
      run_client(client, {.interval_seconds = kSampleSeconds, .interval = count}, stop_);
      has_begun_.raise();  // in case it has failed
    });
    tcpbench::wait_until(has_begun_.fd(), POLLIN, tcpbench::kNever, stop_);
  }
  PacedFlow(const PacedFlow&) = delete;
  PacedFlow& operator=(const PacedFlow&) = delete;
  ~PacedFlow() { is_wanted_ = false; }

  // What the receiver has acknowledged since the last call.
  double take_bits_per_second() {
    const std::lock_guard lock(mutex_);
    return std::exchange(delivered_, {}).bits_per_second();
  }

 private:
  static constexpr double kSampleSeconds = 0.025;

  bool take(const tcpbench::IntervalReport& interval) {
    const std::lock_guard lock(mutex_);
    delivered_.seconds += interval.streams.front().counters.seconds;
    for (const auto& stream : interval.streams) delivered_.bytes += stream.delivered_bytes;
    if (!has_begun_.raised()) has_begun_.raise();
    return is_wanted_;
  }

  const tcpbench::PollFlag& stop_;
  tcpbench::PollFlag has_begun_;
  std::atomic<bool> is_wanted_{true};
  std::mutex mutex_;
  tcpbench::Counters delivered_;
  std::future<void> sending_;  // last, since its destructor waits for the thread
};

class LoadWorker {
 public:
  LoadWorker(const LoadPlan& plan, double seconds, const Options& options)
      : plan_(plan), seconds_(seconds), workers_(options, {options.port_range}) {}

  void run() {
    if (workers_.rank() == 0) {
      int rounds = 0;
      const std::vector<Uplink> uplinks = find_uplinks(plan_, [&](const std::vector<Flow>& flows) {
        send_to_mode("progress", {rounds++, 0});
        return run_round(share(flows));
      });
      share({});
      send_to_mode("uplinks", uplinks);
    } else {
      for (std::vector<Flow> flows; !(flows = share({})).empty();) run_round(flows);
    }
    workers_.finalize();
  }

 private:
  // Gives all ranks the first one's flows, in pieces that fit a row.
  std::vector<Flow> share(const std::vector<Flow>& flows) {
    constexpr std::size_t kPieceBytes = control::kMaxRowBytes / 2;
    const std::string own = tcpbench::to_text(tcpbench::Json(flows));
    std::string text;
    for (std::size_t whole = 0; text.size() == whole; whole += kPieceBytes) {
      const std::string piece = workers_.rank() == 0 ? own.substr(whole, kPieceBytes) : "";
      text += workers_.all_gather("+" + piece).front().substr(1);
    }
    return tcpbench::Json::parse(text).get<std::vector<Flow>>();
  }

  // A flow that cannot be started has the rate 0.
  std::vector<double> run_round(const std::vector<Flow>& flows) {
    constexpr double kLeastSeconds = 0.25;
    constexpr double kMostSetUpSeconds = 30;
    const double seconds = std::max(kLeastSeconds, seconds_ / 3);
    const auto pause = [this](double length) {
      tcpbench::wait_until(-1, 0, now_seconds() + length, workers_.stop());
    };
    std::optional<PacedFlow> own;
    const auto flow = std::ranges::find(flows, workers_.rank(), &Flow::from);
    if (const auto* client = flow == flows.end() ? nullptr : client_for(flow->to)) {
      own.emplace(*client, flow->bits_per_second, plan_.streams, 2 * seconds + kMostSetUpSeconds,
                  workers_.stop());
    }
    workers_.barrier();
    pause(seconds / 2);  // for queues to fill
    if (own) own->take_bits_per_second();
    pause(seconds);
    const std::vector<std::string> texts =
        workers_.all_gather(fmt::format("{:.0f}", own ? own->take_bits_per_second() : 0));
    std::vector<double> rates;
    rates.reserve(flows.size());
    for (const Flow& each : flows) rates.push_back(std::stod(texts.at(each.from)));
    return rates;
  }

  const tcpbench::ClientOptions* client_for(int peer) try {
    if (!clients_.contains(peer)) clients_.emplace(peer, workers_.route_to(peer).client);
    return &clients_.at(peer);
  } catch (const Error&) {
    return nullptr;
  }

  const LoadPlan& plan_;
  double seconds_;
  WorkerGroup workers_;
  std::map<int, tcpbench::ClientOptions> clients_;
};

}  // namespace

int run_doctor_load_worker(CommandLine& command) {
  double seconds = kDefaultTestSeconds;
  std::string plan;
  command.seconds("--time", "The length of a test", seconds);
  command.text("--plan", "JSON", "The hosts' rates", plan);
  if (!command.parse()) return 0;
  LoadWorker(tcpbench::Json::parse(plan).get<LoadPlan>(), seconds, options_from_environment())
      .run();
  return 0;
}

}  // namespace ringrun::detail::doctor
