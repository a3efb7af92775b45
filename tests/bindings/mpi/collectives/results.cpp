// Every collective's result, within one group or between two. Odd ranks move strided data.
#include <numeric>
#include <utility>

#include "fixtures.hpp"

namespace {

// Blocks of different sizes, last to first.
struct Uneven {
  std::vector<int> counts;
  std::vector<int> starts;
  int total = 0;

  Uneven(const std::vector<int>& world_ranks, int count, int other_world_rank)
      : counts(world_ranks.size()), starts(world_ranks.size()) {
    for (std::size_t block = world_ranks.size(); block-- > 0;) {
      counts[block] = count_for(count, world_ranks[block] + other_world_rank);
      starts[block] = total;
      total += counts[block] + 1;
    }
  }
  static int count_for(int count, int key) { return key % 3 == 1 ? 0 : count + key; }
};

std::vector<int> world_ranks_in(MPI_Group group) {
  int members = 0;
  MPI_Group_size(group, &members);
  std::vector<int> ranks(members);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> world_ranks(members);
  MPI_Group everyone = MPI_GROUP_NULL;
  MPI_Comm_group(world, &everyone);
  MPI_Group_translate_ranks(group, members, ranks.data(), everyone, world_ranks.data());
  MPI_Group_free(&everyone);
  MPI_Group_free(&group);
  return world_ranks;
}

class Results {
 public:
  Results(MPI_Comm comm, int count, bool in_place) : comm_(comm), count_(count) {
    MPI_Comm_test_inter(comm, &is_inter_);
    in_place_ = in_place && is_inter_ == 0;
    MPI_Comm_rank(comm, &own_);
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm_group(comm, &group);
    members_ = peers_ = world_ranks_in(group);
    if (is_inter_ != 0) {
      MPI_Comm_remote_group(comm, &group);
      peers_ = world_ranks_in(group);
    }
    peer_count_ = static_cast<int>(peers_.size());
    for (const int peer : peers_) peer_sum_ += value_of(peer);
  }

  void check() {
    COLLECTIVE(MPI_Barrier, MPI_Ibarrier, comm_);
    for (const int root_world_rank : {0, size - 1}) {
      choose_root(root_world_rank);
      broadcast();
      gather_and_scatter();
      gather_and_scatter_v();
      reduce();
    }
    all_gather();
    all_to_all();
    all_to_all_w();
    all_reduce();
    reduce_scatter();
    if (is_inter_ == 0) scans();
  }

 private:
  void choose_root(int world_rank) {
    is_root_ = rank == world_rank;
    root_ = is_root_ ? MPI_ROOT : MPI_PROC_NULL;
    for (int peer = 0; peer < peer_count_; ++peer) {
      if (peers_[peer] == world_rank) root_ = peer;
    }
  }
  bool talks_to_root() const { return root_ != MPI_ROOT && root_ != MPI_PROC_NULL; }
  static void* unless(bool in_place, Ints& ints) { return in_place ? MPI_IN_PLACE : ints.data(); }

  void broadcast() {
    Ints data(count_, odd_);
    if (is_root_) data.fill(0, count_, 5);
    COLLECTIVE(MPI_Bcast, MPI_Ibcast, data.data(), count_, data.type(), root_, comm_);
    EXPECT(root_ == MPI_PROC_NULL ? data.holds(0, count_, Ints::kUntouched, 0)
                                  : data.holds(0, count_, 5));
  }

  void gather_and_scatter() {
    Ints mine(count_, odd_);
    Ints all(count_ * peer_count_, true);
    Ints back(count_, !odd_);
    mine.fill(0, count_, value_of(rank));
    const bool in_place = in_place_ && is_root_;
    if (in_place) all.fill(own_ * count_, count_, value_of(rank));
    COLLECTIVE(MPI_Gather, MPI_Igather, unless(in_place, mine), count_, mine.type(), all.data(),
               count_, all.type(), root_, comm_);
    COLLECTIVE(MPI_Scatter, MPI_Iscatter, all.data(), count_, all.type(), unless(in_place, back),
               count_, back.type(), root_, comm_);
    for (int peer = 0; is_root_ && peer < peer_count_; ++peer)
      EXPECT(all.holds(peer * count_, count_, value_of(peers_[peer])));
    EXPECT(!talks_to_root() || in_place || back.holds(0, count_, value_of(rank)));
  }

  void gather_and_scatter_v() {
    const Uneven blocks(peers_, count_, 0);
    const int count = Uneven::count_for(count_, rank);
    Ints mine(count, odd_);
    Ints all(blocks.total, true);
    Ints back(count, !odd_);
    mine.fill(0, count, value_of(rank));
    const bool in_place = in_place_ && is_root_;
    if (in_place) all.fill(blocks.starts[own_], count, value_of(rank));
    COLLECTIVE(MPI_Gatherv, MPI_Igatherv, unless(in_place, mine), count, mine.type(), all.data(),
               blocks.counts.data(), blocks.starts.data(), all.type(), root_, comm_);
    COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, all.data(), blocks.counts.data(), blocks.starts.data(),
               all.type(), unless(in_place, back), count, back.type(), root_, comm_);
    for (int peer = 0; is_root_ && peer < peer_count_; ++peer)
      EXPECT(all.holds(blocks.starts[peer], blocks.counts[peer], value_of(peers_[peer])));
    EXPECT(!talks_to_root() || in_place || back.holds(0, count, value_of(rank)));
  }

  void all_gather() {
    const Uneven blocks(peers_, count_, 0);
    const int count = Uneven::count_for(count_, rank);
    Ints mine(count_ + size, !odd_);
    Ints even(count_ * peer_count_, odd_);
    Ints uneven(blocks.total, odd_);
    mine.fill(0, count_ + size, value_of(rank));
    if (in_place_) even.fill(own_ * count_, count_, value_of(rank));
    if (in_place_) uneven.fill(blocks.starts[own_], count, value_of(rank));
    COLLECTIVE(MPI_Allgather, MPI_Iallgather, unless(in_place_, mine), count_, mine.type(),
               even.data(), count_, even.type(), comm_);
    COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, unless(in_place_, mine), count, mine.type(),
               uneven.data(), blocks.counts.data(), blocks.starts.data(), uneven.type(), comm_);
    for (int peer = 0; peer < peer_count_; ++peer) {
      EXPECT(even.holds(peer * count_, count_, value_of(peers_[peer])));
      EXPECT(uneven.holds(blocks.starts[peer], blocks.counts[peer], value_of(peers_[peer])));
    }
  }

  void all_to_all() {
    Ints sent(count_ * peer_count_, true);
    Ints got(count_ * peer_count_, odd_);
    for (int peer = 0; peer < peer_count_; ++peer)
      (in_place_ ? got : sent).fill(peer * count_, count_, value_of(rank, peer));
    COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, unless(in_place_, sent), count_, sent.type(),
               got.data(), count_, got.type(), comm_);
    for (int peer = 0; peer < peer_count_; ++peer)
      EXPECT(got.holds(peer * count_, count_, value_of(peers_[peer], own_)));
  }

  // There by the v form, and back by the w form.
  void all_to_all_w() {
    const Uneven blocks(peers_, count_, rank);
    Ints sent(blocks.total, true);
    Ints got(blocks.total, odd_);
    Ints back(blocks.total, odd_);
    std::vector<int> starts_bytes;
    for (int peer = 0; peer < peer_count_; ++peer) {
      (in_place_ ? got : sent).fill(blocks.starts[peer], blocks.counts[peer], value_of(rank, peer));
      starts_bytes.push_back(blocks.starts[peer] * got.extent());
    }
    const int* counts = blocks.counts.data();
    COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, unless(in_place_, sent), counts, blocks.starts.data(),
               sent.type(), got.data(), counts, blocks.starts.data(), got.type(), comm_);
    const std::vector<MPI_Datatype> types(peer_count_, got.type());
    COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, got.data(), counts, starts_bytes.data(), types.data(),
               back.data(), counts, starts_bytes.data(), types.data(), comm_);
    for (int peer = 0; peer < peer_count_; ++peer) {
      EXPECT(got.holds(blocks.starts[peer], counts[peer], value_of(peers_[peer], own_)));
      EXPECT(back.holds(blocks.starts[peer], counts[peer], value_of(rank, peer)));
    }
  }

  void reduce() {
    Ints mine(count_, true);
    Ints sum(count_, true);
    const bool in_place = in_place_ && is_root_;
    (in_place ? sum : mine).fill(0, count_, value_of(rank));
    COLLECTIVE(MPI_Reduce, MPI_Ireduce, unless(in_place, mine), sum.data(), count_, sum.type(),
               MPI_SUM, root_, comm_);
    EXPECT(!is_root_ || sum.holds(0, count_, peer_sum_, peer_count_));
  }

  void all_reduce() {
    Ints mine(count_, true);
    Ints sum(count_, true);
    (in_place_ ? sum : mine).fill(0, count_, value_of(rank));
    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, unless(in_place_, mine), sum.data(), count_,
               sum.type(), MPI_SUM, comm_);
    EXPECT(sum.holds(0, count_, peer_sum_, peer_count_));
  }

  void reduce_scatter() {
    const int members = static_cast<int>(members_.size());
    const int block = is_inter_ != 0 ? count_ * peer_count_ : count_;
    const int total = block * members;
    Ints mine(total, true);
    Ints sum(total, true);
    (in_place_ ? sum : mine).fill(0, total, value_of(rank));
    COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, unless(in_place_, mine),
               sum.data(), block, sum.type(), MPI_SUM, comm_);
    EXPECT(sum.holds(0, block, peer_sum_ + own_ * block * peer_count_, peer_count_));
    EXPECT(!in_place_ || sum.holds(block, total - block, value_of(rank) + block));

    // The last rank takes the first one's block too.
    std::vector<int> counts(members, block);
    counts.back() += std::exchange(counts.front(), 0);
    const int start = std::accumulate(counts.begin(), counts.begin() + own_, 0);
    (in_place_ ? sum : mine).fill(0, total, value_of(rank));
    COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, unless(in_place_, mine), sum.data(),
               counts.data(), sum.type(), MPI_SUM, comm_);
    EXPECT(sum.holds(0, counts[own_], peer_sum_ + start * peer_count_, peer_count_));
    EXPECT(!in_place_ ||
           sum.holds(counts[own_], total - counts[own_], value_of(rank) + counts[own_]));
  }

  void scans() {
    Ints mine(count_, true);
    Ints sum(count_, true);
    int before = 0;
    for (int member = 0; member < own_; ++member) before += value_of(members_[member]);
    (in_place_ ? sum : mine).fill(0, count_, value_of(rank));
    COLLECTIVE(MPI_Scan, MPI_Iscan, unless(in_place_, mine), sum.data(), count_, sum.type(),
               MPI_SUM, comm_);
    EXPECT(sum.holds(0, count_, before + value_of(rank), own_ + 1));
    (in_place_ ? sum : mine).fill(0, count_, value_of(rank));
    COLLECTIVE(MPI_Exscan, MPI_Iexscan, unless(in_place_, mine), sum.data(), count_, sum.type(),
               MPI_SUM, comm_);
    EXPECT(own_ == 0 || sum.holds(0, count_, before, own_));
  }

  MPI_Comm comm_;
  int count_;
  int is_inter_ = 0;
  bool in_place_ = false;
  bool odd_ = rank % 2 == 1;
  int own_ = 0;
  std::vector<int> members_;
  std::vector<int> peers_;
  int peer_count_ = 0;
  int peer_sum_ = 0;
  bool is_root_ = false;
  int root_ = 0;
};

}  // namespace

void check_results(MPI_Comm comm, int count) {
  for (const bool in_place : {false, true}) Results(comm, count, in_place).check();
}
