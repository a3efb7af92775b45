#include <array>
#include <csignal>
#include <cstdio>
#include <numeric>

#include "tests/runtime/scenarios/scenarios.hpp"

namespace ringrun::scenarios {
namespace {

using Ints = std::vector<int>;
using Sizes = std::vector<std::size_t>;

template <typename T>
constexpr bool kOnlyMoves =
    std::is_nothrow_move_constructible_v<T> && !std::is_copy_constructible_v<T>;
static_assert(kOnlyMoves<Runtime> && kOnlyMoves<Communicator> && kOnlyMoves<Request> &&
              kOnlyMoves<Buffer<int>> && kOnlyMoves<Registration> && kOnlyMoves<Operator<int>>);

template <typename Range>
constexpr bool kIsOutput = requires(Communicator world, Range data) {
  world.broadcast(std::forward<Range>(data), 0);
};
static_assert(kIsOutput<Ints&> && kIsOutput<std::span<int>> && kIsOutput<Buffer<int>&>);
static_assert(!kIsOutput<Ints> && !kIsOutput<const Ints&> && !kIsOutput<std::vector<Ints>&>);

template <typename Call>
bool is_refused(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code() == ErrorCode::invalid_argument;
  }
  return false;
}

void check_reductions(const Communicator& world) {
  const int rank = world.rank();
  const Ints own{rank + 1, 10};
  Ints result(2);
  world.all_reduce(own, result, Op::sum);
  EXPECT((result == Ints{6, 30}));
  world.scan(own, result, Op::sum);
  EXPECT(result[1] == 10 * (rank + 1));
  world.exclusive_scan(own, result, Op::max);
  EXPECT(rank == 0 || result[0] == rank);
  world.reduce(own, std::span(result).first(rank == 2 ? 2 : 0), Op::product, 2);
  EXPECT(rank != 2 || (result == Ints{6, 1000}));

  const Ints six{1, 2, 3, 4, 5, 6};
  world.reduce_scatter(six, result, Op::sum);
  EXPECT(result[0] == 3 * six[2 * rank]);
  result.resize(rank + 1);
  world.reduce_scatter(six, Sizes{1, 2, 3}, result, Op::min);
  EXPECT(result.back() == (rank + 1) * (rank + 2) / 2);

  EXPECT(world.all_reduce_value(BFloat16{0x3F80}, Op::sum).bits == 0x4040);
  EXPECT(world.all_reduce_value(Float16{0x3C00}, Op::sum).bits == 0x4200);
  EXPECT(world.all_reduce_value(rank - 1LL, Op::min) == -1);

  struct Digits {
    int value;
    int scale;
  };
  const Operator<Digits> append("append", [](Digits left, Digits right) {
    return Digits{left.value * right.scale + right.value, left.scale * right.scale};
  });
  EXPECT(world.all_reduce_value(Digits{rank + 1, 10}, append).value == 123);
}

void check_movements(const Communicator& world) {
  const int rank = world.rank();
  std::array<int, 1> one{rank};
  Ints three(3);
  world.all_gather(one, three);
  EXPECT((three == Ints{0, 1, 2}));
  world.all_to_all(Ints{rank, rank + 10, rank + 20}, three);
  EXPECT((three == Ints{10 * rank, 10 * rank + 1, 10 * rank + 2}));
  world.scatter(three, one, 1);
  EXPECT(one[0] == 10 + rank);
  world.gather(one, three, 0);
  world.broadcast(three, 0);
  EXPECT((three == Ints{10, 11, 12}));

  const Sizes counts{0, 1, 2};
  Ints own(rank, rank);
  world.all_gather(own, three, counts);
  EXPECT((three == Ints{1, 2, 2}));
  world.scatter(Ints{7, 8, 9}, counts, own, 0);
  world.gather(own, three, counts, 1);
  EXPECT(rank != 1 || (three == Ints{7, 8, 9}));
  Ints received(3 * rank);
  world.all_to_all(Ints(3, rank), counts, received, Sizes(3, rank));
  EXPECT(std::accumulate(received.begin(), received.end(), 0) == 3 * rank);

  EXPECT(is_refused([&] { world.all_gather(three, three); }));
  EXPECT(is_refused([&] { world.all_gather(own, three, Sizes{1, 2}); }));
  EXPECT(is_refused([&] { world.all_to_all(one, one); }));
}

void check_messages(const Communicator& world) {
  const int next = (world.rank() + 1) % 3;
  const int previous = (world.rank() + 2) % 3;
  const Ints own{world.rank()};
  Ints inbox(4);
  world.send(own, next, 5);
  EXPECT(world.probe().tag == 5 && world.try_probe(previous, 5) && !world.try_probe(previous, 6));
  EXPECT(world.recv(inbox).bytes == sizeof(int) && inbox[0] == previous);
  world.barrier();

  std::array requests{world.start().recv(inbox, previous, 6),
                      world.start().send_synchronous(own, next, 6)};
  EXPECT(Request::wait_any(requests) && Request::wait_any(requests));
  EXPECT(!Request::wait_any(requests) && requests[0].test() && requests[0].wait().tag == 6);

  Request unmatched = world.start().recv(inbox, previous, 7);
  EXPECT(!unmatched.test());
  unmatched.cancel();
  EXPECT(unmatched.wait().cancelled != 0);
}

}  // namespace

void wrapper_calls(const std::string&) {
  Runtime runtime;
  const Communicator world = runtime.world();
  EXPECT(world.size() == 3);
  check_reductions(world);
  check_movements(world);
  check_messages(world);
  runtime.finalize();
}

void wrapper_owners(const std::string&) {
  Runtime first_owner;
  const Communicator world = first_owner.world();
  Runtime runtime = std::move(first_owner);

  Communicator part = world.split(world.rank() == 0 ? -1 : 0, -world.rank());
  EXPECT(bool(part) == (world.rank() != 0));
  EXPECT(!part || part.world_rank(0) == world.size() - 1);
  part = world.subset(Ints{world.rank()});
  EXPECT(part.size() == 1 && part.host_index(0) == world.host_index(world.rank()));
  part = world.duplicate();

  const Buffer<int> shared = runtime.allocate<int>(100'000);
  std::iota(shared.begin(), shared.end(), 0);
  Ints own(100'000);
  const Registration registration = runtime.register_memory(own);
  {
    // Leaving this block withdraws the one and waits for the other.
    const Request receiving = part.start().recv(own);
    const Request reducing = part.start().all_reduce(shared, Op::sum);
  }
  EXPECT(shared[99'999] == 99'999 * world.size());

  // The owners outlive the runtime.
  const int size = world.size();
  runtime.finalize();
  EXPECT(!part && shared.size() == 100'000 && shared[99'999] == 99'999 * size);
  EXPECT(is_refused([&] { world.barrier(); }));
  EXPECT(is_refused([&] { world.all_to_all(own, own); }));
}

void unwinding(const std::string&) {
  const Runtime runtime;
  if (runtime.world().rank() == 1) throw std::runtime_error("the disk is full");
  runtime.world().barrier();
}

// The ranks ignore SIGTERM, so that they live to report their errors.
void catch_mismatch(const std::string&) {
  std::signal(SIGTERM, SIG_IGN);
  const Runtime runtime;
  const Communicator world = runtime.world();
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      std::printf("sum %d\n", world.all_reduce_value(1, world.rank() == 2 ? Op::max : Op::sum));
    } catch (const Error& error) {
      std::printf("code %d, culprit %d\n", int(error.code()), error.culprit());
    }
    std::fflush(stdout);
  }
}

}  // namespace ringrun::scenarios
