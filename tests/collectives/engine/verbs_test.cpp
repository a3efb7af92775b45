// Collectives on registered memory, over the strict model of an RDMA device. It reads a buffer as
// late as it may, so a step that overwrites the source of a zero-copy send breaks a rule.
#include "tests/collectives/engine/verbs_job.hpp"

namespace ringrun::detail::over_verbs {
namespace {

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
}  // namespace ringrun::detail::over_verbs
