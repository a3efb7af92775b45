// Many origins at one target.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>
#include <thread>

#include "tests/bindings/mpi/rma/cases.hpp"

namespace {

int fetch_and(MPI_Op op, int operand, int target, int index, const IntWindow& window) {
  int previous = 0;
  MPI_Fetch_and_op(&operand, &previous, MPI_INT, target, window.at(target, index), op, window);
  MPI_Win_flush(target, window);
  return previous;
}

void increment_by_swapping(int target, int index, const IntWindow& window) {
  for (int guess = 0, found = -1;; guess = found) {
    const int next = guess + 1;
    MPI_Compare_and_swap(&next, &guess, &found, MPI_INT, target, window.at(target, index), window);
    MPI_Win_flush(target, window);
    if (found == guess) return;
  }
}

// Every rank offers each pair's best value to all, so that the lowest index must win the tie.
template <typename Value, typename Index>
void check_pair(MPI_Datatype type) {
  struct Pair {
    Value value;
    Index index;
  };
  constexpr int kPairs = 7001;
  const auto fill = [](std::vector<Pair>& pairs, int gap_byte, auto value_at, int index) {
    std::memset(pairs.data(), gap_byte, pairs.size() * sizeof(Pair));
    for (int at = 0; at < kPairs; ++at) {
      pairs[at].value = static_cast<Value>(value_at(at));
      pairs[at].index = static_cast<Index>(index < 0 ? at % size : index);
    }
  };
  std::vector<Pair> held(kPairs), offered(kPairs), expected(kPairs);
  fill(
      held, 0x55, [](int) { return 0; }, 99);
  fill(
      offered, 0x11, [](int at) { return rank >= at % size ? 2 + at % 100 : 1; }, rank);
  fill(
      expected, 0x55, [](int at) { return 2 + at % 100; }, -1);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(held.data(), kPairs * sizeof(Pair), 1, MPI_INFO_NULL, world, &window);
  MPI_Win_fence(0, window);
  for (int target = 0; target < size; ++target) {
    MPI_Accumulate(offered.data(), kPairs, type, target, 0, kPairs, type, MPI_MAXLOC, window);
  }
  MPI_Win_fence(0, window);
  // As bytes, since the gaps must be as they were.
  EXPECT(std::ranges::equal(std::as_bytes(std::span(held)), std::as_bytes(std::span(expected))));
  MPI_Win_free(&window);
}

}  // namespace

// Single elements and whole arrays meet on the same words.
void check_atomicity() {
  constexpr int kInts = 5000;
  constexpr int kTurns = 40;
  const std::vector<int> ones(kInts, 1);
  for (const Flavor flavor : all_flavors()) {
    const IntWindow window(flavor, kInts + 1);
    std::vector<int> tickets;
    MPI_Win_lock_all(0, window);
    for (int turn = 0; turn < kTurns; ++turn) {
      MPI_Accumulate(ones.data(), kInts, MPI_INT, 0, window.at(0, 0), kInts, MPI_INT, MPI_SUM,
                     window);
      fetch_and(MPI_SUM, 1, 0, 1, window);
      increment_by_swapping(0, 2, window);
      tickets.push_back(fetch_and(MPI_SUM, 1, 0, kInts, window));
    }
    // More than a channel takes at once.
    for (int index = 0; index < 600; ++index) {
      MPI_Accumulate(ones.data(), 1, MPI_INT, 0, window.at(0, 3), 1, MPI_INT, MPI_SUM, window);
    }
    MPI_Win_unlock_all(window);
    window.settle();

    std::vector<int> expected(kInts + 1, size * kTurns);
    expected[1] = expected[2] = 2 * size * kTurns;
    expected[3] += 600 * size;
    EXPECT(rank != 0 || std::equal(expected.begin(), expected.end(), window.ints()));
    std::vector<int> all(tickets.size() * size), each_once(all.size());
    MPI_Allgather(tickets.data(), kTurns, MPI_INT, all.data(), kTurns, MPI_INT, world);
    std::ranges::sort(all);
    std::iota(each_once.begin(), each_once.end(), 0);
    EXPECT(all == each_once);
  }
}

void check_pairs() {
  check_pair<short, int>(MPI_SHORT_INT);
  check_pair<double, int>(MPI_DOUBLE_INT);
  MPI_Datatype unnamed = MPI_DATATYPE_NULL;
  MPI_Type_get_value_index(MPI_SHORT, MPI_UNSIGNED_LONG, &unnamed);
  check_pair<short, unsigned long>(unnamed);
}

// A writer raises two words one after the other, and a reader must find them equal.
void check_locks() {
  constexpr int kTurns = 20;
  for (const Flavor flavor : all_flavors()) {
    const IntWindow window(flavor, 2);
    for (int turn = 0; turn < kTurns; ++turn) {
      int words[2]{};
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
      MPI_Get(words, 2, MPI_INT, 0, window.at(0, 0), 2, MPI_INT, window);
      for (const int index : {0, 1}) {
        MPI_Win_flush(0, window);
        std::this_thread::yield();
        MPI_Put(&++words[index], 1, MPI_INT, 0, window.at(0, index), 1, MPI_INT, window);
      }
      MPI_Win_unlock(0, window);

      const bool locks_all = turn % 2 == 0;
      locks_all ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
      MPI_Get(words, 2, MPI_INT, 0, window.at(0, 0), 2, MPI_INT, window);
      locks_all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window);
      EXPECT(words[0] == words[1] && words[0] > turn);
    }
    window.settle();
    EXPECT(rank != 0 || window.ints()[1] == size * kTurns);

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Barrier(world);  // which only ends if all hold the lock together
    MPI_Win_unlock(0, window);
  }
}

void check_window_threads() {
  constexpr int kTurns = 50;
  const auto run_threads = [](auto work) {
    std::vector<std::jthread> threads;
    threads.reserve(size);
    for (int thread = 0; thread < size; ++thread) threads.emplace_back(work, thread);
  };
  for (const Flavor flavor : all_flavors()) {
    const IntWindow window(flavor, 2);
    MPI_Win_lock_all(0, window);
    run_threads([&](int /*thread*/) {
      for (int turn = 0; turn < kTurns; ++turn) fetch_and(MPI_SUM, 1, turn % size, 0, window);
    });
    MPI_Win_unlock_all(window);
    // Each thread has an epoch of its own, at another target.
    run_threads([&](int target) {
      for (int turn = 0; turn < kTurns; ++turn) {
        int count = 0;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        MPI_Rget(&count, 1, MPI_INT, target, window.at(target, 1), 1, MPI_INT, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Put(&++count, 1, MPI_INT, target, window.at(target, 1), 1, MPI_INT, window);
        MPI_Win_unlock(target, window);
      }
    });
    window.settle();
    const int own_turns = (kTurns - rank + size - 1) / size;
    EXPECT(window.ints()[0] == size * size * own_turns && window.ints()[1] == size * kTurns);
  }
}
