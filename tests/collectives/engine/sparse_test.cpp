// The v forms whose counts only the two ends know: their frames, their links and their mismatches.
#include <fmt/format.h>

#include <functional>
#include <random>

#include "tests/collectives/engine/counted_job.hpp"

namespace ringrun::detail {
namespace {

using BlockBytes = std::function<std::size_t(int sender, int receiver)>;

// One call's buffers on all ranks. A gather or scatter moves only the blocks of its root.
class Exchange {
 public:
  Exchange(Collective collective, int ranks, int root, const BlockBytes& sent,
           const BlockBytes& expected)
      : collective_(collective), root_(root), sides_(ranks) {
    for (int rank = 0; rank < ranks; ++rank) {
      Side& side = sides_[rank];
      for (int peer = 0; peer < ranks; ++peer) {
        if (moves(rank, peer)) append(side.blocks.input, side.input, rank, peer, sent);
        if (moves(peer, rank)) append(side.blocks.output, side.wanted, peer, rank, expected);
      }
      side.output.resize(side.wanted.size());
      side.own_bytes = collective == Collective::gather    ? sent(rank, root)
                       : collective == Collective::scatter ? expected(root, rank)
                                                           : sent(rank, rank);
      if (collective == Collective::gather || std::ssize(side.blocks.input.counts) < ranks)
        side.blocks.input = {};
      if (collective == Collective::scatter || std::ssize(side.blocks.output.counts) < ranks)
        side.blocks.output = {};
    }
  }

  void run_on(CountedJob& job) {
    job.run([this](int rank) {
      Side& side = sides_[rank];
      return Call{.collective = collective_,
                  .root = root_,
                  .input = side.input.data(),
                  .output = side.output.data(),
                  .count = side.own_bytes,
                  .uneven = &side.blocks};
    });
  }

  bool is_right() const {
    return std::ranges::all_of(sides_, [](const Side& side) { return side.output == side.wanted; });
  }

 private:
  struct Side {
    UnevenBlocks blocks;
    std::size_t own_bytes = 0;
    std::vector<std::byte> input, output, wanted;
  };

  bool moves(int sender, int receiver) const {
    return !has_root(collective_) ||
           (collective_ == Collective::gather ? receiver : sender) == root_;
  }

  static void append(Blocks& blocks, std::vector<std::byte>& buffer, int sender, int receiver,
                     const BlockBytes& bytes_of_block) {
    blocks.counts.push_back(bytes_of_block(sender, receiver));
    blocks.offsets_bytes.push_back(std::ssize(buffer));
    for (std::size_t index = 0; index < blocks.counts.back(); ++index)
      buffer.push_back(std::byte(1 + (sender * 31 + receiver * 7 + index) % 251));
  }

  Collective collective_;
  int root_;
  std::vector<Side> sides_;
};

FrameCounts sent_by(const CountedJob& job, int rank) {
  FrameCounts total;
  for (const auto& [peer, link] : job.links_of(rank)) {
    total.frames += link.sent.frames;
    total.empty_frames += link.sent.empty_frames;
  }
  return total;
}

TEST_CASE("A sparse all-to-all has frames and links only for its blocks and its checksum") {
  const auto [ranks, checksum_steps] = GENERATE(table<int, std::size_t>({{16, 4}, {128, 7}}));
  const BlockBytes to_third_next = [size = ranks](int sender, int receiver) {
    return receiver == (sender + 3) % size ? 100 : 0;
  };
  CountedJob job(hosts_in_blocks(ranks, 1));
  Exchange exchange(Collective::all_to_all, ranks, 0, to_third_next, to_third_next);
  exchange.run_on(job);
  CHECK(exchange.is_right());
  for (int rank = 0; rank < ranks; ++rank) {
    REQUIRE(job.links_of(rank).size() <= checksum_steps + 2);
    REQUIRE(sent_by(job, rank).frames <= checksum_steps + 1);
    REQUIRE(sent_by(job, rank).empty_frames == 0);
  }
}

TEST_CASE("The root of an uneven gather or scatter links to its children and to long blocks") {
  constexpr int kRanks = 200, kRoot = 77, kChildren = 7 + 7 + 3, kLongBlocks = 2;
  const Collective collective = GENERATE(Collective::gather, Collective::scatter);
  const BlockBytes bytes = [](int sender, int receiver) {
    const int other = sender + receiver - kRoot;
    return other % 100 == 50 ? 300'000 : other % 10 == 0 ? other : 0;
  };
  CountedJob job(hosts_in_blocks(kRanks, 1));
  Exchange exchange(collective, kRanks, kRoot, bytes, bytes);
  exchange.run_on(job);
  CHECK(exchange.is_right());
  CHECK(job.links_of(kRoot).size() <= kChildren + kLongBlocks);
  for (int rank = 0; rank < kRanks; ++rank) REQUIRE(sent_by(job, rank).empty_frames == 0);
}

TEST_CASE("Sparse calls are right while their kinds, roots and sizes change and come back") {
  constexpr int kRanks = 21;
  constexpr std::array kSizes{0, 0, 0, 0, 0, 0, 1, 9, 100, 4096, 4097};
  constexpr std::array kKinds{Collective::all_to_all, Collective::gather, Collective::scatter};
  CountedJob job(hosts_in_turn(kRanks, 4), {.algorithm = "sparse"});
  std::mt19937 random(3);
  for (int call = 0; call < 60; ++call) {
    const Collective collective = kKinds[call / 4 % kKinds.size()];
    const int root = has_root(collective) ? int(random() % 2) * 10 : 0;
    const BlockBytes bytes = [&, shape = random() % 3](int sender, int receiver) {
      return kSizes[mix(mix(shape, sender), receiver) % kSizes.size()];
    };
    Exchange exchange(collective, kRanks, root, bytes, bytes);
    exchange.run_on(job);
    CAPTURE(call);
    REQUIRE(exchange.is_right());
  }
}

TEST_CASE("Two ends that disagree about a block are named, even if one takes it for empty") {
  constexpr int kRanks = 20, kRoot = 2, kOther = 13;
  using enum Collective;
  const Collective collective = GENERATE(all_to_all, gather, scatter);
  const auto sizes = GENERATE(table<int, int>({{0, 5}, {5, 0}, {5, 6}, {9000, 0}, {5, 9000}}));
  const int sender = collective == scatter ? kRoot : kOther;
  const int receiver = collective == scatter ? kOther : kRoot;
  const auto only_block_has = [=](int bytes) {
    return [=](int from, int to) { return from == sender && to == receiver ? bytes : 0; };
  };
  const auto [sent, expected] = sizes;
  CountedJob job(hosts_in_blocks(kRanks, 1));
  Exchange exchange(collective, kRanks, has_root(collective) ? kRoot : 0, only_block_has(sent),
                    only_block_has(expected));
  CHECK_THROWS_WITH(
      exchange.run_on(job),
      Mentions(fmt::format("rank {} sent {} bytes in {}_v #1 where rank {} expected {}", sender,
                           sent, name_of(collective), receiver, expected)));
  CHECK(job.latest_algorithm() == "sparse");
}

TEST_CASE("Blocks that swap their sizes do not cancel out in the checksum") {
  const auto sizes = [](int first, int second) {
    return [=](int sender, int receiver) {
      return sender == 1 && receiver == 2 ? first : sender == 2 && receiver == 1 ? second : 0;
    };
  };
  CountedJob job(hosts_in_blocks(12, 1));
  Exchange exchange(Collective::all_to_all, 12, 0, sizes(8, 0), sizes(0, 8));
  CHECK_THROWS_WITH(exchange.run_on(job), Mentions("both ends of a block"));
}

TEST_CASE("Shapes of a v form that alternate are planned once each") {
  int plans = 0;  // each is warned of, since the algorithm that is asked for cannot serve it
  CountedJob job(hosts_in_blocks(4, 1),
                 {.algorithm = "tree", .warn = [&plans](const std::string&) { ++plans; }});
  for (int call = 0; call < 12; ++call) {
    const BlockBytes bytes = [call](int sender, int) { return sender + call % 3; };
    Exchange exchange(Collective::all_to_all, 4, 0, bytes, bytes);
    exchange.run_on(job);
    REQUIRE(exchange.is_right());
  }
  CHECK(plans == 3);
}

}  // namespace
}  // namespace ringrun::detail
