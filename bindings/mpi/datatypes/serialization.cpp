// The form is a list of signed numbers, each in zigzag LEB128:
//
//   type      basic, index, lower bound, extent, sequence count, sequences, step
//   sequence  step count, steps
//   step      offset, bytes or minus the number of its body, repeats, stride if it has repeats
//
// `basic` and `index` are distances from MPI_DATATYPE_NULL, and `index` is 0 except for a pair with
// no name. Sequences are numbered from 1, and each comes before those that use it.
#include "bindings/mpi/datatypes/serialization.hpp"

#include <algorithm>
#include <unordered_map>

#include "bindings/mpi/datatypes/builder.hpp"
#include "bindings/mpi/datatypes/parameterized_types.hpp"

namespace ringrun::detail::mpi {
namespace {

class TypeWriter {
 public:
  std::vector<std::byte> write(const Datatype& type) {
    bytes_.reserve(64);
    put_basic(type.basic);
    put(type.lower_bound);
    put(type.extent);
    const std::vector<const Sequence*> sequences = number_sequences(type.layout.whole().body);
    put(std::ssize(sequences));
    for (const Sequence* sequence : sequences) {
      put(std::ssize(sequence->steps));
      for (const Step& step : sequence->steps) put_step(step);
    }
    put_step(type.layout.whole());
    return std::move(bytes_);
  }

 private:
  void put(MPI_Count number) {
    auto zigzag =
        static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63);
    for (; zigzag >= 0x80; zigzag >>= 7) bytes_.push_back(static_cast<std::byte>(zigzag | 0x80));
    bytes_.push_back(static_cast<std::byte>(zigzag));
  }

  void put_named(MPI_Datatype handle) { put(number_of(handle) - number_of(MPI_DATATYPE_NULL)); }

  void put_basic(MPI_Datatype basic) {
    const bool is_named = number_of(basic) < kFirstAddress;
    put_named(is_named ? basic : type_of(basic).members.front().type->basic);
    put_named(is_named ? MPI_DATATYPE_NULL : type_of(basic).members.back().type->basic);
  }

  void put_step(const Step& step) {
    put(step.offset_bytes);
    put(step.body != nullptr ? -numbers_.at(step.body) : step.bytes);
    put(step.repeats);
    if (step.repeats > 1) put(step.stride_bytes);
  }

  // Each once, however many steps share it.
  std::vector<const Sequence*> number_sequences(const Sequence* outermost) {
    std::vector<const Sequence*> in_order;
    std::vector<std::pair<const Sequence*, std::size_t>> path;  // each with its next step
    if (outermost != nullptr) path.emplace_back(outermost, 0);
    while (!path.empty()) {
      auto& [sequence, index] = path.back();
      if (sequence->is_innermost || index == sequence->steps.size()) {
        in_order.push_back(sequence);
        numbers_.emplace(sequence, in_order.size());
        path.pop_back();
      } else if (const Sequence* body = sequence->steps[index++].body) {
        if (!numbers_.contains(body)) path.emplace_back(body, 0);
      }
    }
    return in_order;
  }

  std::vector<std::byte> bytes_;
  std::unordered_map<const Sequence*, MPI_Count> numbers_;
};

class TypeReader {
 public:
  explicit TypeReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  Ref<Datatype> read() {
    Datatype* basic = take_basic();
    const MPI_Count lower_bound = take();
    const MPI_Count extent = take();
    for (MPI_Count left = take_count(); left > 0; --left) bodies_.push_back(take_sequence());
    const BoundedStep whole = take_step();
    Datatype& unit = basic != nullptr ? *basic : type_of(MPI_BYTE);
    require(bytes_.empty() && whole.step.total_bytes() % unit.size == 0);
    require(whole.step.bytes > 0 || whole.step.repeats == 1);

    // An array of the unit has the signature. Its place in memory is then replaced.
    auto type = TypeBuilder().add(unit, {.repeats = whole.step.total_bytes() / unit.size}).finish();
    if (basic == nullptr) {
      type->basic = MPI_DATATYPE_NULL;
      type->native = {};
    }
    type->layout = std::move(layout_);
    type->true_lower_bound = whole.low_bytes;
    type->true_extent = checked_difference(whole.high_bytes, whole.low_bytes);
    set_layout(*type, whole.step);
    set_bounds(*type, lower_bound, extent);
    type->committed = true;
    return type;
  }

 private:
  // Its data lies in [low_bytes, high_bytes).
  struct BoundedStep {
    Step step;
    MPI_Count low_bytes = 0;
    MPI_Count high_bytes = 0;
  };

  static void require(bool holds) {
    if (!holds) fail(MPI_ERR_TYPE, "another rank's description of a datatype is damaged");
  }

  MPI_Count take() {
    std::uint64_t zigzag = 0;
    for (int shift = 0;; shift += 7) {
      require(!bytes_.empty() && shift < 64);
      const auto byte = static_cast<std::uint64_t>(bytes_.front());
      bytes_ = bytes_.subspan(1);
      zigzag |= (byte & 0x7f) << shift;
      if (byte < 0x80) return static_cast<MPI_Count>(zigzag >> 1 ^ -(zigzag & 1));
    }
  }

  // Of things that follow, each of which takes three bytes or more.
  MPI_Count take_count() {
    const MPI_Count count = take();
    require(count >= 0 && count <= std::ssize(bytes_) / 3);
    return count;
  }

  Datatype* take_named() {
    const auto slot = static_cast<std::size_t>(take());
    if (slot == 0) return nullptr;
    require(slot < kPredefinedTypeSlots && predefined_types[slot] != nullptr &&
            predefined_types[slot]->size > 0);
    return predefined_types[slot];
  }

  Datatype* take_basic() {
    Datatype* basic = take_named();
    Datatype* index = take_named();
    if (index == nullptr) return basic;
    Datatype* pair = basic != nullptr ? value_index_type(*basic, *index) : nullptr;
    require(pair != nullptr);
    return pair;
  }

  BoundedStep take_step() {
    const MPI_Count offset_bytes = take();
    const MPI_Count content = take();
    require(content >= -std::ssize(bodies_));
    BoundedStep result =
        content < 0 ? bodies_[-content - 1] : BoundedStep{{.bytes = content}, 0, content};
    Step& step = result.step;
    step.offset_bytes = offset_bytes;
    step.repeats = take();
    require(step.repeats > 0);
    if (step.repeats > 1) step.stride_bytes = take();
    checked_product(step.bytes, step.repeats);
    const MPI_Count reach = checked_product(step.repeats - 1, step.stride_bytes);
    result.low_bytes = checked_sum(result.low_bytes, offset_bytes);
    result.high_bytes = checked_sum(result.high_bytes, offset_bytes);
    MPI_Count& moved_end = reach < 0 ? result.low_bytes : result.high_bytes;
    moved_end = checked_sum(moved_end, reach);
    return result;
  }

  BoundedStep take_sequence() {
    std::vector<Step> steps(take_count());
    BoundedStep result;
    MPI_Count bytes = 0;
    for (Step& step : steps) {
      const BoundedStep taken = take_step();
      require(taken.step.bytes > 0);
      step = taken.step;
      bytes = checked_sum(bytes, step.total_bytes());
      result.low_bytes = std::min(result.low_bytes, taken.low_bytes);
      result.high_bytes = std::max(result.high_bytes, taken.high_bytes);
    }
    require(!steps.empty() && steps[0].offset_bytes == 0);
    require(steps.size() > 1 || steps[0].repeats > 1);
    result.step = layout_.enclose(std::move(steps));
    return result;
  }

  std::span<const std::byte> bytes_;  // still to read
  Layout layout_;
  std::vector<BoundedStep> bodies_;  // one block of each sequence
};

}  // namespace

std::vector<std::byte> serialize(const Datatype& type) { return TypeWriter().write(type); }

Ref<Datatype> deserialize(std::span<const std::byte> bytes) { return TypeReader(bytes).read(); }

}  // namespace ringrun::detail::mpi
