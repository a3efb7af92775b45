// Random operations with random datatypes, in every kind of epoch. Each origin has a slice of every
// target's part to itself, and repeats its operations with plain loops on a mirror of that slice.
#include <algorithm>
#include <deque>
#include <numeric>
#include <random>

#include "tests/bindings/mpi/rma/cases.hpp"

namespace {

constexpr int kSliceInts = 120'000;
constexpr int kZoneInts = kSliceInts / 2;  // longer than any link's frame
constexpr int kUntouched = -7;

enum class Sync { fence, post_and_start, lock, lock_all, requests };

// Where a buffer's elements lie, both as MPI is told and as a list.
struct Shape {
  MPI_Datatype type = MPI_INT;
  int count = 0;
  int origin = 0;  // the index that the call's address or displacement names
  std::vector<int> indices;
};

// A buffer of the origin's, and what it must hold when the epoch has ended.
struct LocalBuffer {
  Shape shape;
  std::vector<int> ints;
  std::vector<int> expected;

  int* address() { return ints.data() + shape.origin; }
};

class RandomEpochs {
 public:
  RandomEpochs(Flavor flavor, unsigned seed)
      : window_(flavor, size * kSliceInts),
        random_(seed * 1000 + rank),
        mirror_(size * kSliceInts) {
    MPI_Comm_group(world, &everyone_);
  }
  RandomEpochs(const RandomEpochs&) = delete;
  RandomEpochs& operator=(const RandomEpochs&) = delete;
  ~RandomEpochs() { MPI_Group_free(&everyone_); }

  void run(Sync sync);

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }
  Shape make_shape(int elements);
  LocalBuffer& make_buffer(int elements, bool is_source);
  MPI_Request* next_request() { return &requests_.emplace_back(); }
  void operate(int target, int zone, bool accumulates);
  void swap_atomically(int target, int index);
  void operate_on(int target);
  void check_buffers();

  IntWindow window_;
  std::mt19937 random_;
  std::vector<int> mirror_;  // by target
  MPI_Group everyone_ = MPI_GROUP_NULL;
  bool uses_requests_ = false;
  std::deque<LocalBuffer> buffers_;
  std::vector<MPI_Request> requests_;
  std::vector<MPI_Datatype> new_types_;
};

// Its indices are below 3 * elements.
Shape RandomEpochs::make_shape(int elements) {
  Shape shape{.count = 1, .indices = std::vector<int>(elements)};
  std::vector<int>& indices = shape.indices;
  const int block = elements % 3 == 0 ? 3 : 1;
  switch (below(7)) {
    case 0:
      MPI_Type_vector(elements / block, block, 2 * block, MPI_INT, &shape.type);
      for (int at = 0; at < elements; ++at) indices[at] = at / block * 2 * block + at % block;
      break;
    case 1:
      shape.origin = 2 * (elements - 1);
      MPI_Type_vector(elements, 1, -2, MPI_INT, &shape.type);
      for (int at = 0; at < elements; ++at) indices[at] = shape.origin - 2 * at;
      break;
    case 2:
      for (int at = 0; at < elements; ++at) indices[at] = 3 * at + below(3);
      std::shuffle(indices.begin(), indices.end(), random_);
      MPI_Type_create_indexed_block(elements, 1, indices.data(), MPI_INT, &shape.type);
      break;
    case 3:
      shape.count = elements;
      MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &shape.type);
      for (int at = 0; at < elements; ++at) indices[at] = 3 * at;
      break;
    case 4:
      MPI_Type_indexed(1, &elements, &elements, MPI_INT, &shape.type);
      std::iota(indices.begin(), indices.end(), elements);
      break;
    default:
      shape.count = elements;
      std::iota(indices.begin(), indices.end(), 0);
      return shape;
  }
  MPI_Type_commit(&shape.type);
  new_types_.push_back(shape.type);
  return shape;
}

LocalBuffer& RandomEpochs::make_buffer(int elements, bool is_source) {
  LocalBuffer& buffer = buffers_.emplace_back();
  buffer.shape = make_shape(elements);
  buffer.ints.assign(3 * static_cast<std::size_t>(elements), kUntouched);
  if (is_source) {
    for (const int index : buffer.shape.indices) buffer.ints[index] = below(1000);
  }
  buffer.expected = buffer.ints;
  return buffer;
}

int apply_operator(MPI_Op op, int held, int operand) {
  if (op == MPI_SUM) return held + operand;
  if (op == MPI_MAX) return std::max(held, operand);
  if (op == MPI_BXOR) return held ^ operand;
  return op == MPI_REPLACE ? operand : held;
}

void RandomEpochs::operate(int target, int zone, bool accumulates) {
  const int elements = below(8) == 0 ? kZoneInts / 3 - below(100) : 1 + below(2 << below(11));
  const Shape shape = make_shape(elements);
  // The two ends of a part are where RDMA may stop, and accumulates there overlap.
  const int slack = kZoneInts - 3 * elements;
  const int start = zone == 0 ? below(std::min(slack, 8) + 1) : kZoneInts + slack;
  const MPI_Aint place = window_.at(target, rank * kSliceInts + start + shape.origin);
  const bool fetches = below(2) == 0;
  const MPI_Op operators[]{MPI_SUM, MPI_MAX, MPI_BXOR, MPI_REPLACE, MPI_NO_OP};
  const MPI_Op copy = fetches ? MPI_NO_OP : MPI_REPLACE;
  const MPI_Op op = accumulates ? operators[below(fetches ? 5 : 4)] : copy;
  LocalBuffer& in = make_buffer(elements, true);
  LocalBuffer& out = make_buffer(elements, false);

  int* const mirror = &mirror_[target * kSliceInts + start];
  for (int at = 0; at < elements; ++at) {
    int& held = mirror[shape.indices[at]];
    if (fetches) out.expected[out.shape.indices[at]] = held;
    held = apply_operator(op, held, in.ints[in.shape.indices[at]]);
  }

  const auto call = [&](auto plain, auto with_request, auto... arguments) {
    if (uses_requests_) return with_request(arguments..., window_, next_request());
    return plain(arguments..., window_);
  };
  if (accumulates && fetches) {
    call(MPI_Get_accumulate, MPI_Rget_accumulate, in.address(), in.shape.count, in.shape.type,
         out.address(), out.shape.count, out.shape.type, target, place, shape.count, shape.type,
         op);
  } else if (accumulates) {
    call(MPI_Accumulate, MPI_Raccumulate, in.address(), in.shape.count, in.shape.type, target,
         place, shape.count, shape.type, op);
  } else if (fetches) {
    call(MPI_Get, MPI_Rget, out.address(), out.shape.count, out.shape.type, target, place,
         shape.count, shape.type);
  } else {
    call(MPI_Put, MPI_Rput, in.address(), in.shape.count, in.shape.type, target, place, shape.count,
         shape.type);
  }
  for (MPI_Datatype& type : new_types_) MPI_Type_free(&type);
  new_types_.clear();
}

void RandomEpochs::swap_atomically(int target, int index) {
  int& held = mirror_[target * kSliceInts + index];
  const MPI_Aint place = window_.at(target, rank * kSliceInts + index);
  const int operand = below(1000);
  const int guess = held + below(2);
  const bool compares = below(2) == 0;
  LocalBuffer& buffer = buffers_.emplace_back();
  buffer.ints = {operand, guess, kUntouched};
  buffer.expected = {operand, guess, held};
  int* const ints = buffer.ints.data();
  if (compares) {
    MPI_Compare_and_swap(ints, ints + 1, ints + 2, MPI_INT, target, place, window_);
    if (guess == held) held = operand;
  } else {
    const MPI_Op op = below(2) == 0 ? MPI_SUM : MPI_REPLACE;
    MPI_Fetch_and_op(ints, ints + 2, MPI_INT, target, place, op, window_);
    held = apply_operator(op, held, operand);
  }
}

// Accumulates may overlap, since they keep their order. A put or a get has its zone to itself.
void RandomEpochs::operate_on(int target) {
  for (const int zone : {0, 1}) {
    const bool accumulates = below(2) == 0;
    for (int turns = accumulates ? 1 + below(3) : 1; turns > 0; --turns) {
      operate(target, zone, accumulates);
      if (accumulates && zone == 0 && !uses_requests_) swap_atomically(target, below(8));
    }
  }
}

// Then spoils them, since the operations must have no more use for them.
void RandomEpochs::check_buffers() {
  for (LocalBuffer& buffer : buffers_) {
    EXPECT(buffer.ints == buffer.expected);
    std::ranges::fill(buffer.ints, kUntouched);
  }
  buffers_.clear();
}

void RandomEpochs::run(Sync sync) {
  uses_requests_ = sync == Sync::requests;
  if (sync == Sync::fence) MPI_Win_fence(MPI_MODE_NOPRECEDE, window_);
  if (sync == Sync::post_and_start) {
    MPI_Win_post(everyone_, 0, window_);
    MPI_Win_start(everyone_, 0, window_);
  }
  if (sync >= Sync::lock_all) MPI_Win_lock_all(below(2) == 0 ? MPI_MODE_NOCHECK : 0, window_);

  for (int target = 0; target < size; ++target) {
    if (sync == Sync::lock) {
      MPI_Win_lock(below(2) == 0 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, window_);
    }
    operate_on(target);
    if (sync == Sync::lock) {
      MPI_Win_unlock(target, window_);
    } else if (sync == Sync::lock_all) {
      MPI_Win_flush(target, window_);
      operate_on(target);
      MPI_Win_flush_local(target, window_);
    } else if (sync == Sync::requests) {
      MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
      requests_.clear();
    }
    if (sync >= Sync::lock) check_buffers();
  }

  if (sync == Sync::fence) MPI_Win_fence(MPI_MODE_NOSUCCEED, window_);
  if (sync == Sync::post_and_start) {
    MPI_Win_complete(window_);
    check_buffers();
    for (int has_ended = 0; has_ended == 0;) MPI_Win_test(window_, &has_ended);
  }
  if (sync >= Sync::lock_all) MPI_Win_unlock_all(window_);
  check_buffers();

  if (sync >= Sync::lock) window_.settle();
  const std::vector<int> found(window_.ints(), window_.ints() + mirror_.size());
  std::vector<int> expected(mirror_.size());
  MPI_Alltoall(mirror_.data(), kSliceInts, MPI_INT, expected.data(), kSliceInts, MPI_INT, world);
  EXPECT(found == expected);
}

}  // namespace

void check_random_epochs(unsigned seed, int rounds) {
  for (const Flavor flavor : all_flavors()) {
    RandomEpochs epochs(flavor, seed++);
    for (int epoch = 0; epoch < 5 * rounds; ++epoch) epochs.run(static_cast<Sync>(epoch % 5));
  }
}
