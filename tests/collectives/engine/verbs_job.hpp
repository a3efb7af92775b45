// Ranks that run collectives over the strict model of an RDMA device.
#pragma once

#include <numeric>

#include "base/text.hpp"
#include "collectives/engine/communicator.hpp"
#include "tests/support/catch.hpp"
#include "tests/transport/verbs/model.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail::over_verbs {

using Values = std::vector<std::uint32_t>;

inline model::DeviceSpec device_of(int rank) {
  model::DeviceSpec device = model::roce_device("10.0.0." + std::to_string(rank + 1));
  device.transition_timeouts = 0;  // each is followed by a pause
  return device;
}

struct Rank : Connector {
  Rank(model::Fabric& fabric, int rank, int ranks)
      : host(fabric, {device_of(rank)}),
        transport(VerbsTransport::open({}, Protocol::automatic, ranks - 1, {}, host)),
        messenger(rank, ranks, *this) {
    messenger.add_transport(*transport);
  }

  void connect(Messenger&, int) override { FAIL("every link is up from the start"); }
  void poll(Messenger&) override {}

  Values input;
  Values output;
  model::Host host;
  std::unique_ptr<VerbsTransport> transport;
  Messenger messenger;
  Journal journal;
  std::optional<Communicator> world;
  Operation operation;
};

// One rank on each host, all taking turns on this thread.
class Job {
 public:
  Job(int size, const std::string& algorithm, unsigned seed)
      : fabric_(seed), random_(seed), settings_{.algorithm = algorithm, .is_over_tcp = [](int) {
                                                  return false;
                                                }} {
    std::vector<int> members(size);
    std::iota(members.begin(), members.end(), 0);
    for (const int rank : members) {
      Rank& added = ranks.emplace_back(fabric_, rank, size);
      for (int earlier = 0; earlier < rank; ++earlier) join(rank, earlier);
      added.world.emplace(Group{.context = 1,
                                .rank = rank,
                                .world_ranks = members,
                                .host_of_rank = members,
                                .messenger = &added.messenger},
                          settings_, added.journal);
    }
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  ~Job() {
    ranks.clear();
    for (const std::string& rule : fabric_.violations) FAIL_CHECK("this rule was broken: " << rule);
  }

  // Buffers hold blocks of `count` elements. Bit r of `registered` is for those of rank r.
  void prepare(Collective collective, std::size_t count, unsigned registered = ~0U) {
    const int size = static_cast<int>(ranks.size());
    for (int index = 0; index < size; ++index) {
      Rank& rank = ranks[index];
      rank.input.resize(count * input_blocks(collective, size));
      rank.output.resize(count * output_blocks(collective, size));
      std::iota(rank.input.begin(), rank.input.end(), random_());
      if ((registered >> index & 1) != 0) {
        for (const Values* buffer : {&rank.input, &rank.output}) {
          rank.transport->register_memory(buffer->data(), std::span(*buffer).size_bytes());
        }
      }
      const bool has_reducer = reduces(collective);
      rank.operation.call = {
          .collective = collective,
          .input = reinterpret_cast<const std::byte*>(rank.input.data()),
          .output = reinterpret_cast<std::byte*>(rank.output.data()),
          .count = has_reducer ? count : count * sizeof(Values::value_type),
          .reducer = has_reducer ? &builtin_reducer(DataType::u32, ReduceOp::sum) : nullptr};
    }
  }

  Values sum_of_inputs() const {
    Values sum(ranks.front().input.size());
    for (const Rank& rank : ranks) {
      std::ranges::transform(sum, rank.input, sum.begin(), std::plus());
    }
    return sum;
  }

  // An impatient rank copies out the frames that it cannot use yet, as it would before it sleeps.
  void run(bool impatient) {
    constexpr int kMostTurns = 100'000;
    for (Rank& rank : ranks) rank.world->submit(rank.operation, false);
    const auto is_done = [](const Rank& rank) { return rank.operation.done; };
    for (int turn = 0; turn < kMostTurns && !std::ranges::all_of(ranks, is_done); ++turn) {
      Rank& rank = ranks[random_() % ranks.size()];
      const bool clears = impatient && random_() % 4 == 0;
      // A rank that has returned makes no further call.
      if (!is_done(rank)) rank.messenger.pass(clears ? Drain::full : Drain::lazy);
      if (random_() % 2 == 0) fabric_.advance();
    }
    REQUIRE(std::ranges::all_of(ranks, is_done));
  }

  std::deque<Rank> ranks;

 private:
  void join(int first, int second) {
    VerbsTransport& one = *ranks[first].transport;
    VerbsTransport& other = *ranks[second].transport;
    const std::string offer = one.make_offer(second, "127.0.0.1");
    one.take_offer(second, other.make_offer(first, "127.0.0.1"));
    other.take_offer(first, offer);
    ranks[first].messenger.attach(second, one.link(second), kVerbsLimits);
    ranks[second].messenger.attach(first, other.link(first), kVerbsLimits);
  }

  model::Fabric fabric_;
  std::mt19937 random_;
  EngineSettings settings_;
};

}  // namespace ringrun::detail::over_verbs
