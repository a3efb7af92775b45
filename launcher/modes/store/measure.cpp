#include "launcher/modes/store/measure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "base/mapping.hpp"
#include "launcher/modes/store/local_file.hpp"
#include "launcher/modes/store/shared.hpp"

namespace ringrun::detail::store {
namespace {

constexpr double kLeastSampleSeconds = 0.05;

double seconds_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// No two words are alike, so a piece in the wrong place shows.
void fill_with_pattern(std::span<char> data) {
  std::uint64_t word = 0;
  for (std::size_t at = 0; at < data.size(); at += sizeof word) {
    word += 0x9e3779b97f4a7c15;
    std::memcpy(&data[at], &word, std::min(sizeof word, data.size() - at));
  }
}

struct Sampler {
  BenchResult result;
  Client* client;  // null for POSIX
  std::function<void()> move_once;
  std::vector<double> rates;
  double moved_gib = 0;
  double client_seconds = 0;
  std::optional<double> server_seconds;

  void take_sample() {
    const auto server_clock = [this] {
      return client ? client->server_cpu_seconds() : std::nullopt;
    };
    const auto server_before = server_clock();
    const double cpu_before = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    const double start = seconds_on(CLOCK_MONOTONIC);
    double bytes = 0;
    double seconds = 0;
    while (seconds < kLeastSampleSeconds) {
      stop_if_interrupted();
      move_once();
      bytes += static_cast<double>(result.bytes);
      seconds = seconds_on(CLOCK_MONOTONIC) - start;
    }
    client_seconds += seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
    if (const auto server_after = server_clock(); server_before && server_after) {
      server_seconds = server_seconds.value_or(0) + *server_after - *server_before;
    }
    rates.push_back(bytes / seconds);
    moved_gib += bytes / kGiB;
  }

  BenchResult summarise() {
    std::sort(rates.begin(), rates.end());
    result.bytes_per_second = (rates[rates.size() / 2] + rates[(rates.size() - 1) / 2]) / 2;
    result.client_cpu_seconds_per_gib = client_seconds / moved_gib;
    if (server_seconds) result.server_cpu_seconds_per_gib = *server_seconds / moved_gib;
    return result;
  }
};

}  // namespace

std::vector<BenchResult> measure_size(const BenchPlan& plan, const std::vector<BenchPath>& paths,
                                      std::uint64_t bytes, Progress& progress) {
  const std::string activity = format_bytes(bytes) + " objects";
  progress.show("preparing " + activity);
  const Mapping sent_memory = Mapping::anonymous(bytes);
  const Mapping received_memory = Mapping::anonymous(bytes);
  const std::span sent(reinterpret_cast<char*>(sent_memory.data()), bytes);
  const std::span received(reinterpret_cast<char*>(received_memory.data()), bytes);
  const std::string_view data(sent.data(), bytes);
  fill_with_pattern(sent);
  DestinationFile file(plan.posix_file);
  file.write(data);
  file.commit();
  paths.front().client->write(plan.object, data);

  std::vector<Sampler> samplers;
  samplers.push_back(
      {{bytes, "read", "posix"}, nullptr, [&] { SourceFile(plan.posix_file).read(received); }});
  for (const auto& [name, client] : paths) {
    samplers.push_back({{bytes, "get", name}, client, [&, reader = client] {
                          reader->read_whole(plan.object, received);
                        }});
  }
  for (const auto& [name, client] : plan.with_puts ? paths : std::vector<BenchPath>()) {
    samplers.push_back(
        {{bytes, "put", name}, client, [&, writer = client] { writer->write(plan.object, data); }});
  }

  // A client's first call also connects, and the first of all meets the buffer's page faults.
  for (Sampler& sampler : samplers) {
    if (sampler.result.operation != "put") sampler.move_once();
  }

  double done = 0;
  for (int repeat = 0; repeat < plan.repeats; ++repeat) {
    for (Sampler& sampler : samplers) {
      progress.show(activity, done++, plan.repeats * static_cast<double>(samplers.size()));
      std::memset(received.data(), 0, bytes);
      sampler.take_sample();
      if (sampler.result.operation == "put")
        paths.front().client->read_whole(plan.object, received);
      if (std::memcmp(sent.data(), received.data(), bytes) != 0) {
        throw Error(Fault::system, fmt::format("the data is wrong after a {} of {} over {}",
                                               sampler.result.operation, format_bytes(bytes),
                                               sampler.result.path));
      }
    }
  }
  std::vector<BenchResult> results(samplers.size());
  std::transform(samplers.begin(), samplers.end(), results.begin(),
                 std::mem_fn(&Sampler::summarise));
  return results;
}

}  // namespace ringrun::detail::store
