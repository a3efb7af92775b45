#include "bindings/mpi/datatypes/builder.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ringrun::detail::mpi {
namespace {

void update_density(Datatype& type) { type.dense = type.contiguous && type.extent == type.size; }

MPI_Count padding_after(MPI_Count bytes, MPI_Count alignment) {
  return (alignment - bytes % alignment) % alignment;
}

}  // namespace

void TypeBuilder::Interval::cover(MPI_Count first, MPI_Count end) {
  low = is_empty ? first : std::min(low, first);
  high = is_empty ? end : std::max(high, end);
  is_empty = false;
}

TypeBuilder& TypeBuilder::add(Datatype& element, const ElementBlocks& blocks) {
  checked_count(blocks.length, "a block length");
  checked_count(blocks.repeats);
  if (element.depth == kMostTypeDepth) {
    fail(MPI_ERR_TYPE, fmt::format("a datatype can be nested at most {} deep; list its pieces in "
                                   "one MPI_Type_create_struct",
                                   kMostTypeDepth));
  }
  type_->depth = std::max(type_->depth, element.depth + 1);
  if (blocks.length == 0 || blocks.repeats == 0) return *this;
  add_bounds(element, blocks);
  if (element.size == 0) return *this;

  add_member(element, checked_product(blocks.length, blocks.repeats));
  Step block = element.layout.repeated(blocks.length, element.extent);
  block.offset_bytes += blocks.offset_bytes;
  steps_.push_back(type_->layout.repeat(block, blocks.repeats, blocks.stride_bytes));
  return *this;
}

void TypeBuilder::add_bounds(const Datatype& element, const ElementBlocks& blocks) {
  if (element.size == 0 && !element.has_lower_marker && !element.has_upper_marker) return;
  MPI_Count lowest_origin = blocks.offset_bytes;
  MPI_Count highest_origin = blocks.offset_bytes;
  for (const MPI_Count reach : {checked_product(blocks.length - 1, element.extent),
                                checked_product(blocks.repeats - 1, blocks.stride_bytes)}) {
    MPI_Count& origin = reach < 0 ? lowest_origin : highest_origin;
    origin = checked_sum(origin, reach);
  }
  const auto cover = [&](Interval& interval, MPI_Count start, MPI_Count length) {
    interval.cover(checked_sum(lowest_origin, start), checked_sum(highest_origin, start + length));
  };
  cover(entries_, element.lower_bound, element.extent);
  if (element.has_lower_marker) cover(lower_markers_, element.lower_bound, element.extent);
  if (element.has_upper_marker) cover(upper_markers_, element.lower_bound, element.extent);
  if (element.size > 0) cover(data_, element.true_lower_bound, element.true_extent);
}

void TypeBuilder::add_member(Datatype& element, MPI_Count count) {
  Datatype& type = *type_;
  const MPI_Count bytes = checked_product(count, element.size);
  type.size = checked_sum(type.size, bytes);
  // Neither of these is more than the size.
  type.basic_elements += count * element.basic_elements;
  type.external32_bytes += count * element.external32_bytes;
  type.alignment = std::max(type.alignment, element.alignment);
  const bool is_uniform = type.members.empty() || type.basic == element.basic;
  type.basic = is_uniform ? element.basic : MPI_DATATYPE_NULL;
  if (type.members.empty() || type.members.back().type.get() != &element) {
    type.members.push_back({Ref(element)});
  }
  type.members.back().bytes += bytes;
}

void TypeBuilder::finish_bounds() {
  Datatype& type = *type_;
  type.has_lower_marker = !lower_markers_.is_empty;
  type.has_upper_marker = !upper_markers_.is_empty;
  type.lower_bound = (type.has_lower_marker ? lower_markers_ : entries_).low;
  type.extent = checked_difference((type.has_upper_marker ? upper_markers_ : entries_).high,
                                   type.lower_bound);
  type.true_lower_bound = data_.low;
  type.true_extent = checked_difference(data_.high, data_.low);
}

void TypeBuilder::finish_signature() {
  Datatype& type = *type_;
  if (type.members.size() == 1) type.signature_unit = type.members.front().type->signature_unit;
  if (type.basic == MPI_DATATYPE_NULL) return;
  // Every member is made of the same basic type, so the first is representative.
  const Datatype& element = *type.members.front().type;
  type.signature_unit = element.signature_unit;
  type.native = element.native;
  type.native.count = type.size / (element.size / element.native.count);
}

Ref<Datatype> TypeBuilder::finish() {
  finish_bounds();
  finish_signature();
  set_layout(*type_, type_->layout.concatenate(std::move(steps_)));
  return std::move(type_);
}

void set_layout(Datatype& type, const Step& whole) {
  type.layout.set_whole(whole);
  type.contiguous = whole.is_one_run();
  update_density(type);
}

void pad_to_alignment(Datatype& type) {
  if (type.has_upper_marker) return;
  type.extent = checked_sum(type.extent, padding_after(type.extent, type.alignment));
  checked_sum(type.lower_bound, type.extent);
  update_density(type);
}

void set_bounds(Datatype& type, MPI_Count lower_bound, MPI_Count extent) {
  checked_sum(lower_bound, extent);
  type.lower_bound = lower_bound;
  type.extent = extent;
  type.has_lower_marker = type.has_upper_marker = true;
  update_density(type);
}

Ref<Datatype> make_pair_type(Datatype& value, Datatype& index) {
  const MPI_Count index_offset_bytes = value.size + padding_after(value.size, index.alignment);
  auto pair = TypeBuilder().add(value).add(index, {index_offset_bytes}).finish();
  pad_to_alignment(*pair);
  pair->family = Family::pair;
  pair->native = {};
  pair->depth = 0;
  return pair;
}

}  // namespace ringrun::detail::mpi
