// A job whose ranks take turns on this thread, over links in memory that count what they carry.
#pragma once

#include <deque>
#include <map>
#include <numeric>

#include "collectives/engine/communicator.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {

struct FrameCounts {
  std::size_t frames = 0;
  std::size_t empty_frames = 0;
  std::size_t bytes = 0;
};

class CountingLink final : public Link {
 public:
  CountingLink() : Link(64 << 10) {}

  std::byte* reserve(std::size_t bytes) override {
    building_.resize(bytes + 1);  // so that the address is never null
    return building_.data();
  }
  void commit(const FrameHeader& header, std::size_t bytes) override {
    if (header.kind == kStreamFrame) {
      ++sent.frames;
      sent.empty_frames += bytes == 0 ? 1 : 0;
      sent.bytes += bytes;
    }
    other_end->arrived_.emplace_back(header, std::exchange(building_, {}));
    other_end->note_news();
  }
  bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) override {
    std::copy_n(data, bytes, reserve(bytes));
    commit(header, bytes);
    return true;
  }
  Arrival peek(Frame& frame) override {
    if (arrived_.empty()) return Arrival::none;
    const auto& [header, payload] = arrived_.front();
    frame = {header, payload.data(), payload.size() - 1};
    return Arrival::frame;
  }
  void release() override { arrived_.pop_front(); }

  bool moves_directly(const std::byte*, std::size_t) const noexcept override { return false; }
  void recv_into(std::byte*) override {}
  bool drained() const noexcept override { return true; }
  void close() noexcept override {}

  CountingLink* other_end = nullptr;
  FrameCounts sent;

 private:
  std::vector<std::byte> building_;
  std::deque<std::pair<FrameHeader, std::vector<std::byte>>> arrived_;
};

class CountedJob {
 public:
  explicit CountedJob(const std::vector<int>& host_of_rank, EngineSettings settings = {})
      : settings_(std::move(settings)), links_(host_of_rank.size()) {
    settings_.is_over_tcp = [](int) { return false; };
    std::vector<int> members(host_of_rank.size());
    std::iota(members.begin(), members.end(), 0);
    for (const int rank : members) {
      Rank& added = ranks_.emplace_back(*this, rank, int(members.size()));
      added.world.emplace(Group{.context = 1,
                                .rank = rank,
                                .world_ranks = members,
                                .host_of_rank = host_of_rank,
                                .messenger = &added.messenger},
                          settings_, added.journal);
    }
  }
  CountedJob(const CountedJob&) = delete;
  CountedJob& operator=(const CountedJob&) = delete;

  // Makes `call_of(rank)` on every rank. Throws the first error of any.
  void run(auto call_of) {
    for (Rank& rank : ranks_) {
      rank.operation = {call_of(rank.number)};
      rank.world->submit(rank.operation, false);
    }
    const auto is_done = [](const Rank& rank) { return rank.operation.done; };
    for (int turn = 0; turn < 10'000 && !std::ranges::all_of(ranks_, is_done); ++turn) {
      for (Rank& rank : ranks_) rank.messenger.pass(Drain::full);
    }
    REQUIRE(std::ranges::all_of(ranks_, is_done));
  }

  std::string_view latest_algorithm() const { return ranks_.front().world->latest_algorithm(); }
  // By peer, all that this rank has sent so far.
  const std::map<int, CountingLink>& links_of(int rank) const { return links_[rank]; }

 private:
  struct Rank : Connector {
    Rank(CountedJob& owner, int rank, int ranks)
        : job(owner), number(rank), messenger(rank, ranks, *this) {}
    void connect(Messenger&, int peer) override { job.join(number, peer); }
    void poll(Messenger&) override {}

    CountedJob& job;
    int number;
    Messenger messenger;
    Journal journal;
    std::optional<Communicator> world;
    Operation operation;
  };

  void join(int first, int second) {
    CountingLink& there = links_[first][second];
    CountingLink& back = links_[second][first];
    there.other_end = &back;
    back.other_end = &there;
    ranks_[first].messenger.attach(second, there, kTcpLimits);
    ranks_[second].messenger.attach(first, back, kTcpLimits);
  }

  EngineSettings settings_;
  std::vector<std::map<int, CountingLink>> links_;
  std::deque<Rank> ranks_;
};

inline std::vector<int> hosts_in_blocks(int ranks, int ranks_per_host) {
  std::vector<int> host_of_rank(ranks);
  for (int rank = 0; rank < ranks; ++rank) host_of_rank[rank] = rank / ranks_per_host;
  return host_of_rank;
}

inline std::vector<int> hosts_in_turn(int ranks, int hosts) {
  std::vector<int> host_of_rank(ranks);
  for (int rank = 0; rank < ranks; ++rank) host_of_rank[rank] = rank % hosts;
  return host_of_rank;
}

}  // namespace ringrun::detail
