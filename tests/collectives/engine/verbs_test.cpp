// Collectives on registered memory, over the strict model of an RDMA device. It reads a buffer as
// late as it may, so a step that overwrites the source of a zero-copy send breaks a rule.
#include <numeric>

#include "base/text.hpp"
#include "collectives/engine/communicator.hpp"
#include "tests/support/catch.hpp"
#include "tests/transport/verbs/model.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail {
namespace {

using Values = std::vector<std::uint32_t>;

model::DeviceSpec device_of(int rank) {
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

constexpr std::size_t kChunkBytes = kMiB;  // several tiles, of several frames each
constexpr std::size_t kChunkCount = kChunkBytes / sizeof(Values::value_type);

TEST_CASE("an all-reduce stages its partial sums and writes its results straight into place") {
  const auto [algorithm, size, chunk_bytes] = GENERATE(table<std::string, int, std::size_t>(
      {{"ring", 2, kChunkBytes}, {"ring", 3, kChunkBytes}, {"halving_doubling", 4, 128 * kKiB}}));
  CAPTURE(algorithm, size);
  Job job(size, algorithm, size);
  job.prepare(Collective::all_reduce, size * chunk_bytes / sizeof(Values::value_type));
  job.run(false);

  const Values sum = job.sum_of_inputs();
  for (const Rank& rank : job.ranks) {
    CHECK((rank.output == sum));
    CHECK(rank.transport->traffic().staged_bytes == (size - 1) * chunk_bytes);
    CHECK(rank.transport->traffic().direct_bytes == (size - 1) * chunk_bytes);
  }
}

TEST_CASE("a reduce-scatter asks for no grant") {
  Job job(3, "ring", 1);
  job.prepare(Collective::reduce_scatter, kChunkCount);
  job.run(false);

  const Values sum = job.sum_of_inputs();
  for (const Rank& rank : job.ranks) {
    const auto block = std::span(sum).subspan(rank.world->rank() * kChunkCount, kChunkCount);
    CHECK(std::ranges::equal(rank.output, block));
    CHECK(rank.transport->traffic().staged_bytes == 2 * kChunkBytes);
  }
}

TEST_CASE("an all-gather copies nothing that it sends") {
  Job job(3, "ring", 1);
  job.prepare(Collective::all_gather, kChunkCount);
  job.run(false);

  Values all;
  for (const Rank& rank : job.ranks) all.insert(all.end(), rank.input.begin(), rank.input.end());
  for (const Rank& rank : job.ranks) {
    CHECK((rank.output == all));
    CHECK(rank.transport->traffic().direct_bytes == 2 * kChunkBytes);
  }
}

TEST_CASE("no default algorithm waits until a frame is copied out of the way") {
  using enum Collective;
  const Collective collective = GENERATE(all_reduce, reduce_scatter, all_gather, broadcast, reduce,
                                         gather, scatter, all_to_all, scan, exclusive_scan);
  const int size = GENERATE(2, 3, 4);
  const std::size_t count = GENERATE(30'000, 150'000);
  CAPTURE(name_of(collective), size, count);
  Job job(size, "", size);
  job.prepare(collective, count);
  job.run(false);  // which requires that every rank finishes
}

TEST_CASE("sums are right whichever ranks have registered their buffers, and in place too") {
  const unsigned seed = GENERATE(range(1U, 25U));
  std::mt19937 random(seed);
  const std::array algorithms{"ring", "halving_doubling", "recursive_doubling", "ordered"};
  const std::string algorithm = algorithms[seed % algorithms.size()];
  const int size = 2 + static_cast<int>(random() % 4);
  const std::size_t count = 1 + random() % (3 * kChunkCount / 2);
  const unsigned registered = seed % 3 == 0 ? ~0U : random();
  const bool in_place = random() % 2 == 0;
  CAPTURE(seed, algorithm, size, count, registered, in_place);

  Job job(size, algorithm, seed);
  job.prepare(Collective::all_reduce, count, registered);
  const Values sum = job.sum_of_inputs();
  for (Rank& rank : job.ranks) {
    if (in_place) rank.operation.call.output = reinterpret_cast<std::byte*>(rank.input.data());
  }
  job.run(true);
  for (const Rank& rank : job.ranks) CHECK(((in_place ? rank.input : rank.output) == sum));
}

}  // namespace
}  // namespace ringrun::detail
