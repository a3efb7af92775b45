// The ranks of `ringrun bench` and `ringrun tune`: a program of their own, which alone loads the
// library.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>

#include "base/error.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/tuning.hpp"
#include "launcher/modes/bench/measurement.hpp"
#include "launcher/modes/bench/workload.hpp"
#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/common/worker_channel.hpp"
#include "runtime/private_api.h"

namespace ringrun::detail {
namespace {

constexpr std::size_t kLeastTimedCalls = 5;
constexpr std::size_t kMostTimedCalls = 1'000'000;
constexpr double kWarmUpShare = 0.1;

class BenchWorker {
 public:
  BenchWorker(const ringrun::Runtime& runtime, const BenchSettings& settings)
      : runtime_(runtime),
        settings_(settings),
        world_(runtime.world()),
        timed_(world_.duplicate()) {
    for (int rank = 0; rank < world_.size(); ++rank) hosts_.insert(world_.host_index(rank));
  }

  void run() {
    check_memory();
    if (settings_.memory == "cuda" && !take_gpu()) return;
    for (const BenchCall& call : settings_.calls()) {
      for (const std::uint64_t bytes : settings_.sizes_of(call.collective)) {
        Workload workload(runtime_, settings_, gpu_, call, bytes);
        if (settings_.tuning_rounds == 0) report(measure(workload), bytes);
        std::vector<std::string> rivals;
        for (int round = 0; round < settings_.tuning_rounds; ++round) {
          impl::check(ringrun_private_set_algorithm(timed_.handle(), nullptr));
          report(measure(workload), bytes);  // the library's own choice comes first
          if (round == 0) rivals = find_rivals(workload);
          for (const std::string& name : rivals) report(measure_forced(workload, name), bytes);
        }
      }
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Refuses sizes that would start the OOM killer, which might pick another program.
  void check_memory() const {
    std::uint64_t neighbours = 0;
    for (int rank = 0; rank < world_.size(); ++rank) {
      neighbours += world_.host_index(rank) == world_.host_index(world_.rank()) ? 1 : 0;
    }
    const std::uint64_t largest = *std::max_element(settings_.sizes.begin(), settings_.sizes.end());
    const std::uint64_t memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
    const std::uint64_t buffers =
        neighbours * (settings_.in_place && settings_.exchanges.empty() ? 1 : 2);
    if (largest <= memory / buffers) return;
    throw Error(Fault::out_of_memory,
                fmt::format("{} buffers of {} do not fit in this host's {} of memory", buffers,
                            format_bytes(largest), format_bytes(memory)),
                "give smaller --sizes");
  }

  // The ranks of a host take its GPUs in turn. If some rank finds none, the first tells the mode.
  bool take_gpu() {
    int local_rank = 0;
    for (int rank = 0; rank < world_.rank(); ++rank) {
      local_rank += world_.host_index(rank) == world_.host_index(world_.rank()) ? 1 : 0;
    }
    std::string obstacle;
    try {
      gpu_ = &gpu::Context::primary(local_rank % gpu::start_driver());
    } catch (const Error& error) {
      obstacle = error.what();
    }
    const int first_without =
        world_.all_reduce_value(gpu_ == nullptr ? world_.rank() : world_.size(), ringrun::Op::min);
    if (first_without == world_.rank()) {
      send_refusal(fmt::format("--memory cuda needs a GPU, but on {} {}",
                               ringrun_private_host_name(world_.handle(), world_.rank()),
                               obstacle));
    }
    return first_without == world_.size();
  }

  // The slowest rank's times for at least `least_calls` calls, and for more until `seconds` pass.
  std::vector<double> time_calls(Workload& workload, std::size_t least_calls, double seconds) {
    std::vector<double> times_us;
    const Clock::time_point start = Clock::now();
    for (double elapsed = 0; times_us.size() < least_calls ||
                             (elapsed < seconds && times_us.size() < kMostTimedCalls);) {
      workload.refill();
      world_.barrier();
      const Clock::time_point before = Clock::now();
      workload.call(timed_.handle());
      const Clock::time_point after = Clock::now();
      // Also a barrier: a fast rank must not check results on the core of one that is still timed.
      std::array slowest{std::chrono::duration<double, std::micro>(after - before).count(),
                         std::chrono::duration<double>(after - start).count()};
      world_.all_reduce(slowest, ringrun::Op::max);
      times_us.push_back(slowest[0]);
      elapsed = slowest[1];
      is_right_ = is_right_ && workload.is_right();
    }
    return times_us;
  }

  ringrun_private_choice last_choice() const {
    ringrun_private_choice choice{};
    impl::check(ringrun_private_last_choice(timed_.handle(), &choice));
    return choice;
  }

  Measurement measure(Workload& workload) {
    const bool is_counted = settings_.iterations > 0;
    const double seconds = is_counted ? 0 : settings_.seconds;
    is_right_ = true;
    time_calls(workload, settings_.warm_up_calls,
               settings_.warm_up_calls > 0 ? seconds * kWarmUpShare : 0);
    const std::vector<double> times_us =
        time_calls(workload, is_counted ? settings_.iterations : kLeastTimedCalls, seconds);
    const ringrun_private_choice choice = last_choice();
    const BenchCall& call = workload.what();
    return {.collective = call.collective,
            .bytes = workload.bytes(),
            .ranks = world_.size(),
            .hosts = int(hosts_.size()),
            .iterations = times_us.size(),
            .median_us = percentile(times_us, 0.5),
            .p99_us = percentile(times_us, 0.99),
            .verified = world_.all_reduce_value(int{is_right_}, ringrun::Op::min) == 1,
            .transport = choice.transport,
            .protocol = choice.protocol,
            .algorithm = call.exchange == Exchange::send_receive ? "none" : choice.algorithm,
            .exchange = call.exchange,
            .op = std::string(call.op ? name_of(*call.op) : "")};
  }

  // The algorithms that apply to these ranks, but for the one that ran last.
  std::vector<std::string> find_rivals(Workload& workload) {
    std::vector<std::string> names{std::string(kScheduleAlgorithm)};  // if tune has made one
    for (const Algorithm& algorithm : catalogue()) {
      if (algorithm.collective == workload.collective()) names.emplace_back(algorithm.name);
    }
    std::erase(names, std::string(last_choice().algorithm));
    std::vector<std::string> rivals;
    for (const std::string& name : names) {
      impl::check(ringrun_private_set_algorithm(timed_.handle(), name.c_str()));
      time_calls(workload, 1, 0);
      if (name == last_choice().algorithm) rivals.push_back(name);
    }
    return rivals;
  }

  Measurement measure_forced(Workload& workload, const std::string& algorithm) {
    impl::check(ringrun_private_set_algorithm(timed_.handle(), algorithm.c_str()));
    Measurement measurement = measure(workload);
    measurement.forced = true;
    return measurement;
  }

  void report(Measurement measurement, std::uint64_t requested_bytes) const {
    measurement.requested_bytes = requested_bytes;
    if (world_.rank() == 0) send_measurement(measurement);
  }

  const ringrun::Runtime& runtime_;
  const BenchSettings& settings_;
  ringrun::Communicator world_;
  ringrun::Communicator timed_;  // only the measured calls, so the rest keep their algorithms
  std::set<int> hosts_;
  gpu::Context* gpu_ = nullptr;
  bool is_right_ = true;
};

int work(CommandLine& command) {
  BenchSettings settings{.sizes = {8}};
  declare_what_to_measure(command, settings);
  declare_how_to_call(command, settings);
  declare_tuning_rounds(command, settings);
  if (!command.parse()) return 0;

  std::optional<ringrun::Runtime> runtime;
  try {
    // The mode itself warns about the measured calls, and the others do not concern the user.
    ringrun_private_mute_choice_warnings(runtime.emplace().handle());
    BenchWorker(*runtime, settings).run();
  } catch (const std::exception& error) {
    if (!runtime) return report_start_failure(error.what());
    ringrun_private_fail(runtime->handle(), error.what());
  }
  if (runtime) runtime->finalize();
  return 0;
}

}  // namespace
}  // namespace ringrun::detail

int main(int argc, char** argv) {
  using namespace ringrun::detail;
  constexpr Mode kModes[] = {{"bench-worker", "", work}};
  return run_side_program(kModes, argc, argv);
}
