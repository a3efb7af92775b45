// Every reproducible algorithm gives the same bits, wherever the ranks are.
#include <random>

#include "tests/collectives/engine/counted_job.hpp"
#include "tests/support/reference.hpp"

namespace ringrun::detail {
namespace {

using Buffers = std::vector<std::vector<std::byte>>;

struct Reduction {
  Collective collective;
  DataType type;
  ReduceOp op;
  std::size_t count;  // in a block
  int root = 0;
};

// Most values are near 1, so that each step rounds. The others are any bits, NaNs too, or so large
// that their sum overflows.
Buffers random_inputs(const Reduction& call, int ranks, std::mt19937_64& random) {
  const std::size_t count = call.count * input_blocks(call.collective, ranks);
  const reference::FloatLimits limits = reference::limits_of(call.type);
  const double huge = std::ldexp(1, limits.most_exponent + limits.significant_bits - 2);
  std::uniform_real_distribution near_one(0.3, 3.0);
  Buffers inputs(ranks, std::vector<std::byte>(count * bytes_of(call.type)));
  for (std::vector<std::byte>& input : inputs) {
    for (std::size_t index = 0; index < count; ++index) {
      const double value = near_one(random) * (index % 16 == 7 ? huge : 1);
      reference::store(call.type, input.data(), index,
                       index % 16 == 3 ? random() : reference::from_number(call.type, value));
    }
  }
  return inputs;
}

Buffers results_on(CountedJob& job, const Reduction& call, const Buffers& inputs) {
  Buffers outputs(inputs.size(), std::vector<std::byte>(call.count * bytes_of(call.type)));
  job.run([&](int rank) {
    return Call{.collective = call.collective,
                .root = call.root,
                .input = inputs[rank].data(),
                .output = outputs[rank].data(),
                .count = call.count,
                .reducer = &builtin_reducer(call.type, call.op)};
  });
  return outputs;
}

// At the last rank, whose result has two shares or more in every collective.
bool matches_reference(const Reduction& call, const Buffers& inputs, const Buffers& outputs) {
  const std::size_t rank = has_root(call.collective) ? call.root : inputs.size() - 1;
  const std::size_t first = call.collective == Collective::reduce_scatter ? rank * call.count : 0;
  std::vector<reference::Bits> shares(inputs.size() -
                                      (call.collective == Collective::exclusive_scan ? 1 : 0));
  for (std::size_t index = 0; index < call.count; ++index) {
    for (std::size_t share = 0; share < shares.size(); ++share)
      shares[share] = reference::load(call.type, inputs[share].data(), first + index);
    if (reference::load(call.type, outputs[rank].data(), index) !=
        reference::fold(call.type, call.op, shares))
      return false;
  }
  return true;
}

TEST_CASE("The chain and the gathered shares give the bits of one pass in rank order") {
  using enum Collective;
  using enum DataType;
  using enum ReduceOp;
  const auto [algorithm, collective] =
      GENERATE(table<std::string, Collective>({{"chain", all_reduce},
                                               {"chain", reduce},
                                               {"chain", reduce_scatter},
                                               {"ring", scan},
                                               {"ring", exclusive_scan},
                                               {"gathered", all_reduce},
                                               {"gathered", reduce},
                                               {"gathered", reduce_scatter},
                                               {"gathered", scan},
                                               {"gathered", exclusive_scan}}));
  const std::vector<int> host_of_rank =
      GENERATE(hosts_in_blocks(6, 3), hosts_in_blocks(10, 3), hosts_in_turn(7, 3));
  const int ranks = int(host_of_rank.size());
  CountedJob job(host_of_rank, {.algorithm = algorithm, .reproducible = true});
  CountedJob one_pass(host_of_rank, {.algorithm = "ordered", .reproducible = true});
  std::mt19937_64 random(ranks);
  for (const DataType type : {f16, bf16, f32, f64}) {
    for (const ReduceOp op : {sum, product, average}) {
      const Reduction call{collective, type, op, 1 + random() % 90,
                           has_root(collective) ? int(random() % ranks) : 0};
      CAPTURE(algorithm, name_of(collective), ranks, name_of(type), name_of(op), call.count);
      const Buffers inputs = random_inputs(call, ranks, random);
      const Buffers outputs = results_on(job, call, inputs);
      REQUIRE((outputs == results_on(one_pass, call, inputs)));
      if (op != average) REQUIRE(matches_reference(call, inputs, outputs));
      const bool needs_one_pass = algorithm == "ring" && (op == average || bytes_of(type) == 2);
      REQUIRE((job.latest_algorithm() == algorithm) == !needs_one_pass);
    }
  }
}

TEST_CASE("The chain gives those bits in every segment of a long message, in place too") {
  const ReduceOp op = GENERATE(ReduceOp::sum, ReduceOp::average);
  Reduction call{Collective::all_reduce, DataType::bf16, op, 1009};
  CountedJob job({0, 1, 2}, {.algorithm = "chain", .reproducible = true});
  CountedJob one_pass({0, 1, 2}, {.algorithm = "ordered", .reproducible = true});
  std::mt19937_64 random(5);
  Buffers data = random_inputs(call, 3, random);
  Buffers wanted = results_on(one_pass, call, data);
  for (; call.count < 1'500'000; call.count *= 2) {
    for (Buffers* buffers : {&data, &wanted}) {
      for (std::vector<std::byte>& buffer : *buffers) {
        const std::vector<std::byte> again = buffer;
        buffer.insert(buffer.end(), again.begin(), again.end());
      }
    }
  }
  job.run([&](int rank) {
    return Call{.collective = call.collective,
                .input = data[rank].data(),
                .output = data[rank].data(),
                .count = call.count,
                .reducer = &builtin_reducer(call.type, op)};
  });
  CHECK((data == wanted));
}

TEST_CASE("A long reproducible all-reduce sends its partial results wide and its result narrow") {
  constexpr int kRanks = 12, kRanksPerHost = 4;
  // Of three hosts, the first passes on both.
  const auto [type, passes] =
      GENERATE(table<DataType, std::size_t>({{DataType::f32, 2}, {DataType::bf16, 3}}));
  const Reduction call{Collective::all_reduce, type, ReduceOp::sum, 200'000};
  const std::size_t message_bytes = call.count * bytes_of(type);
  CountedJob job(hosts_in_blocks(kRanks, kRanksPerHost), {.reproducible = true});
  const Buffers zeros(kRanks, std::vector<std::byte>(message_bytes));
  results_on(job, call, zeros);
  CHECK(job.latest_algorithm() == "chain");

  std::array<std::size_t, kRanks / kRanksPerHost> leaving_bytes{};
  for (int rank = 0; rank < kRanks; ++rank) {
    for (const auto& [peer, link] : job.links_of(rank)) {
      if (peer / kRanksPerHost != rank / kRanksPerHost)
        leaving_bytes[rank / kRanksPerHost] += link.sent.bytes;
    }
  }
  CHECK(std::ranges::max(leaving_bytes) <= passes * message_bytes);
}

TEST_CASE("A reduction that is exact in any order keeps its usual algorithm") {
  const auto [type, op] = GENERATE(
      table<DataType, ReduceOp>({{DataType::i32, ReduceOp::sum}, {DataType::f32, ReduceOp::max}}));
  const Reduction call{Collective::all_reduce, type, op, 100};
  const Buffers zeros(4, std::vector<std::byte>(400));
  CountedJob usual(hosts_in_blocks(4, 2));
  CountedJob reproducible(hosts_in_blocks(4, 2), {.reproducible = true});
  results_on(usual, call, zeros);
  results_on(reproducible, call, zeros);
  CHECK(reproducible.latest_algorithm() == usual.latest_algorithm());
}

}  // namespace
}  // namespace ringrun::detail
