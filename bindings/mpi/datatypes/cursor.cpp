#include "bindings/mpi/datatypes/cursor.hpp"

#include <algorithm>

#include "bindings/mpi/datatypes/pack_mover.hpp"

namespace ringrun::detail::mpi {
namespace {

// For copies between two layouts whose pieces are short or do not line up.
constexpr MPI_Count kBounceBytes = 4096;
constexpr MPI_Count kLeastDirectBytes = 512;

// Saves the division where all of them fit.
MPI_Count blocks_within(MPI_Count most_bytes, MPI_Count block_bytes, MPI_Count blocks) {
  return blocks * block_bytes <= most_bytes ? blocks : most_bytes / block_bytes;
}

MPI_Count elements_holding(MPI_Count bytes, const Datatype& type) {
  return bytes <= type.size ? 1 : (bytes - 1) / type.size + 1;
}

// A column or a vector needs no cursor.
bool is_one_whole_row(MPI_Count bytes, const Datatype& type) {
  return bytes == type.size && type.layout.whole().body == nullptr;
}

Runs runs_of(const Step& row) {
  return {row.offset_bytes, row.bytes, row.repeats, row.stride_bytes};
}

// Moves the next runs of `from` straight to those of `to`, if they line up and are worth a call.
bool copy_runs_directly(TypeCursor& from, const void* from_origin, TypeCursor& to,
                        const void* to_origin, MPI_Count most_bytes) {
  const Runs source = from.peek(most_bytes);
  const Runs target = to.peek(most_bytes);
  const MPI_Count bytes = std::min(source.bytes, target.bytes);
  const MPI_Count blocks =
      source.bytes == target.bytes ? std::min(source.repeats, target.repeats) : 1;
  if (bytes * blocks < kLeastDirectBytes) return false;
  copy_blocks({displace(to_origin, target.offset_bytes), target.stride_bytes},
              {displace(from_origin, source.offset_bytes), source.stride_bytes}, bytes, blocks);
  from.next(bytes * blocks);
  to.next(bytes * blocks);
  return true;
}

}  // namespace

TypeCursor::TypeCursor(const Datatype& type, MPI_Count count) {
  if (bytes_of(count, type) == 0) return;
  root_ = type.layout.repeated(count, type.extent);
  enter_innermost();
}

void TypeCursor::enter_block() {
  if (depth_ < outer_levels_.size()) {
    outer_levels_[depth_] = level_;
  } else {
    more_levels_.push_back(level_);
  }
  ++depth_;
  level_ = {.sequence = step().body, .origin_bytes = block_offset_bytes()};
}

void TypeCursor::leave_sequence() {
  if (--depth_ < outer_levels_.size()) {
    level_ = outer_levels_[depth_];
  } else {
    level_ = more_levels_.back();
    more_levels_.pop_back();
  }
}

void TypeCursor::enter_innermost() {
  while (step().body != nullptr) enter_block();
}

// Passes whole blocks of the current step, and goes on to the next run.
void TypeCursor::pass_blocks(MPI_Count blocks) {
  level_.block += blocks;
  while (level_.block == step().repeats) {
    if (level_.sequence == nullptr) return;
    level_.block = 0;
    if (++level_.index < level_.sequence->steps.size()) break;
    leave_sequence();
    ++level_.block;
  }
  enter_innermost();
}

void TypeCursor::seek(MPI_Count packed_bytes) {
  position_bytes_ = std::clamp<MPI_Count>(packed_bytes, 0, root_.total_bytes());
  level_ = {};
  cut_bytes_ = 0;
  depth_ = 0;
  more_levels_.clear();
  if (remaining_bytes() == 0) return;
  // Only the elements' count is unchecked so far, and a file's view has no end.
  checked_sum(root_.offset_bytes,
              checked_product(position_bytes_ / root_.bytes, root_.stride_bytes));
  for (cut_bytes_ = position_bytes_;;) {
    level_.block = cut_bytes_ / step().bytes;
    cut_bytes_ %= step().bytes;
    if (step().body == nullptr) return;
    enter_block();
    const auto& steps = level_.sequence->steps;
    const auto after = std::ranges::upper_bound(steps, cut_bytes_, {}, &Step::packed_before);
    level_.index = after - steps.begin() - 1;
    cut_bytes_ -= step().packed_before;
  }
}

Runs TypeCursor::peek(MPI_Count most_bytes) const {
  if (most_bytes <= 0 || remaining_bytes() == 0) return {};
  const Step& run = step();
  if (cut_bytes_ > 0 || most_bytes < run.bytes) {
    return {block_offset_bytes() + cut_bytes_, std::min(run.bytes - cut_bytes_, most_bytes), 1, 0};
  }
  return {block_offset_bytes(), run.bytes,
          blocks_within(most_bytes, run.bytes, run.repeats - level_.block), run.stride_bytes};
}

Runs TypeCursor::next(MPI_Count most_bytes) {
  const Runs runs = peek(most_bytes);
  if (runs.bytes == 0) return runs;
  position_bytes_ += runs.bytes * runs.repeats;
  cut_bytes_ += runs.bytes;
  if (cut_bytes_ == step().bytes) {
    cut_bytes_ = 0;
    pass_blocks(runs.repeats);
  }
  return runs;
}

// At the start of an innermost sequence, moves it and as many of its repetitions as fit.
template <typename Mover>
bool TypeCursor::move_sequences(Mover& mover, MPI_Count most_bytes) {
  if (level_.index > 0 || !level_.sequence->is_innermost || level_.sequence->bytes > most_bytes) {
    return false;
  }
  leave_sequence();
  const Step& outer = step();
  const MPI_Count count = blocks_within(most_bytes, outer.bytes, outer.repeats - level_.block);
  mover.sequences(block_offset_bytes(), outer, count);
  position_bytes_ += count * outer.bytes;
  pass_blocks(count);
  return true;
}

// At the start of a step, moves it and as many of the following ones as fit and have no body.
template <typename Mover>
bool TypeCursor::move_steps(Mover& mover, MPI_Count most_bytes) {
  const Sequence& sequence = *level_.sequence;
  const auto first = sequence.steps.begin() + level_.index;
  const auto bytes_through = [before = first->packed_before](const Step& step) {
    return step.packed_before - before + step.total_bytes();
  };
  const auto fits = [&](const Step& step) {
    return step.body == nullptr && bytes_through(step) <= most_bytes;
  };
  const auto end = sequence.is_innermost ? std::partition_point(first, sequence.steps.end(), fits)
                                         : std::find_if_not(first, sequence.steps.end(), fits);
  if (end == first) return false;
  const std::size_t end_index = end - sequence.steps.begin();
  mover.steps(level_.origin_bytes, sequence, level_.index, end_index);
  level_.index = end_index - 1;
  position_bytes_ += bytes_through(step());
  pass_blocks(step().repeats);
  return true;
}

template <typename Mover>
void TypeCursor::move(Mover mover, std::size_t bytes) {
  const MPI_Count end_bytes = position_bytes_ + std::min<std::size_t>(bytes, remaining_bytes());
  while (position_bytes_ < end_bytes) {
    const MPI_Count most_bytes = end_bytes - position_bytes_;
    const bool starts_step = level_.sequence != nullptr && level_.block == 0 && cut_bytes_ == 0;
    if (starts_step && (move_sequences(mover, most_bytes) || move_steps(mover, most_bytes))) {
      continue;
    }
    mover.runs(next(most_bytes));
  }
}

void TypeCursor::pack(const void* origin, std::byte* packed, std::size_t bytes) {
  move(PackMover<true>(origin, packed), bytes);
}

void TypeCursor::unpack(const std::byte* packed, std::size_t bytes, void* origin) {
  move(PackMover<false>(origin, packed), bytes);
}

void pack(const void* buffer, const Datatype& type, std::byte* packed, std::size_t bytes) {
  if (bytes == 0) return;
  if (type.dense) {
    std::memcpy(packed, displace(buffer, type.true_lower_bound), bytes);
  } else if (is_one_whole_row(bytes, type)) {
    PackMover<true>(buffer, packed).runs(runs_of(type.layout.whole()));
  } else {
    TypeCursor(type, elements_holding(bytes, type)).pack(buffer, packed, bytes);
  }
}

void unpack(const std::byte* packed, std::size_t bytes, void* buffer, const Datatype& type) {
  if (bytes == 0) return;
  if (type.dense) {
    std::memcpy(displace(buffer, type.true_lower_bound), packed, bytes);
  } else if (is_one_whole_row(bytes, type)) {
    PackMover<false>(buffer, packed).runs(runs_of(type.layout.whole()));
  } else {
    TypeCursor(type, elements_holding(bytes, type)).unpack(packed, bytes, buffer);
  }
}

void copy_on_host(const Buffer& from, const Buffer& to) {
  const std::size_t bytes = std::min(from.bytes, to.bytes);
  void* to_origin = const_cast<void*>(to.origin);
  if (to.is_one_run()) return pack(from.origin, *from.type, to.first_byte(), bytes);
  if (from.is_one_run()) return unpack(from.first_byte(), bytes, to_origin, *to.type);

  TypeCursor source(*from.type, from.count);
  TypeCursor target(*to.type, to.count);
  alignas(64) std::byte bounce[kBounceBytes];
  while (const MPI_Count left_bytes = bytes - source.position_bytes()) {
    if (copy_runs_directly(source, from.origin, target, to_origin, left_bytes)) continue;
    const MPI_Count piece_bytes = std::min(left_bytes, kBounceBytes);
    source.pack(from.origin, bounce, piece_bytes);
    target.unpack(bounce, piece_bytes, to_origin);
  }
}

}  // namespace ringrun::detail::mpi
