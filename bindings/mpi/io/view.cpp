#include "bindings/mpi/io/view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <unordered_map>

namespace ringrun::detail::mpi::io {
namespace {

enum class BlockOrder { ascending, overlapping, descending };

// Checks each sequence of a layout once, and after those that it contains.
class OrderCheck {
 public:
  BlockOrder run(const Step& whole) {
    std::vector<std::pair<std::span<const Step>, std::size_t>> path{{{&whole, 1}, 0}};
    while (!path.empty() && order_ != BlockOrder::descending) {
      auto& [steps, next] = path.back();
      if (next == steps.size()) {
        span_bytes_[steps.data()] = check(steps);
        path.pop_back();
      } else if (const Sequence* body = steps[next++].body) {
        if (!span_bytes_.contains(body->steps.data())) path.emplace_back(body->steps, 0);
      }
    }
    return order_;
  }

 private:
  // Returns where the steps end.
  MPI_Count check(std::span<const Step> steps) {
    ByteRange previous{steps.front().offset_bytes, steps.front().offset_bytes};
    for (const Step& step : steps) {
      const MPI_Count block_bytes =
          step.body != nullptr ? span_bytes_.at(step.body->steps.data()) : step.bytes;
      if (step.repeats > 1) note_distance(step.stride_bytes, block_bytes);
      note_distance(step.offset_bytes - previous.first, previous.bytes());
      previous = hull_of({step.offset_bytes, block_bytes, step.repeats, step.stride_bytes});
    }
    return previous.end;
  }

  // From the start of something of `span_bytes` to the start of the next.
  void note_distance(MPI_Count distance_bytes, MPI_Count span_bytes) {
    if (distance_bytes < span_bytes) order_ = std::max(order_, BlockOrder::overlapping);
    if (distance_bytes < 0) order_ = BlockOrder::descending;
  }

  BlockOrder order_ = BlockOrder::ascending;
  std::unordered_map<const Step*, MPI_Count> span_bytes_;  // by a sequence's first step
};

BlockOrder checked_order(const Datatype& type, const char* role, bool is_writable) {
  if (type.size == 0) return BlockOrder::ascending;
  const BlockOrder order =
      type.contiguous ? BlockOrder::ascending : OrderCheck().run(type.layout.whole());
  const auto refuse = [role](const char* fault) {
    fail(MPI_ERR_IO, fmt::format("the {} {}", role, fault));
  };
  if (type.true_lower_bound < 0) refuse("has a negative displacement; add it to that of the view");
  if (order == BlockOrder::descending || type.extent < 0) {
    refuse("has displacements that decrease; sort them, and reorder the buffer's datatype instead");
  }
  if (order == BlockOrder::overlapping && is_writable) {
    refuse("has blocks that overlap, which needs MPI_MODE_RDONLY");
  }
  return order;
}

// `origin + count * step_bytes`, of numbers that are not negative.
MPI_Offset offset_in_reach(MPI_Offset origin, MPI_Count count, MPI_Count step_bytes = 1) {
  MPI_Offset distance = 0;
  if (__builtin_mul_overflow(count, step_bytes, &distance) ||
      distance >= kPastAllOffsets - origin) {
    fail(MPI_ERR_ARG, "the access lies past byte 2^62 of the file; check the offset and the view");
  }
  return origin + distance;
}

}  // namespace

View::View() : View(type_of(MPI_BYTE), type_of(MPI_BYTE), representation_named("native"), true) {}

View::View(Datatype& etype, Datatype& filetype, const Representation& representation,
           bool is_writable)
    : etype_(etype),
      filetype_(filetype),
      representation_(&representation),
      tile_(representation.layout_of(filetype)) {
  const Ref<Datatype> stored_etype = representation.layout_of(etype);
  checked_order(*stored_etype, "etype", is_writable);
  tile_overlaps_itself_ = checked_order(*tile_, "filetype", is_writable) != BlockOrder::ascending;
  etype_bytes_ = std::max<MPI_Count>(stored_etype->size, 1);
  if (tile_->size % etype_bytes_ != 0) {
    fail(MPI_ERR_ARG, fmt::format("the filetype has {} bytes, but must be made of etypes of {}",
                                  tile_->size, etype_bytes_));
  }
}

MPI_Count View::position_after(MPI_Offset etypes) const {
  if (etypes < 0) fail_value(MPI_ERR_ARG, "the offset", etypes, "must not be negative");
  return offset_in_reach(0, etypes, etype_bytes_);
}

MPI_Offset View::tile_offset(MPI_Count position) const {
  return offset_in_reach(displacement_bytes, position / tile_->size, tile_->extent);
}

MPI_Offset View::offset_at(MPI_Count position) const {
  if (is_empty()) return displacement_bytes;
  if (!has_gaps()) {
    return offset_in_reach(offset_in_reach(displacement_bytes, position), tile_->true_lower_bound);
  }
  TypeCursor cursor(*tile_, 1);
  cursor.seek(position % tile_->size);
  return offset_in_reach(tile_offset(position), cursor.next(1).offset_bytes);
}

ByteRange View::hull(MPI_Count position, MPI_Count bytes) const {
  if (bytes == 0) return {};
  const MPI_Count last = offset_in_reach(position, bytes) - 1;
  if (ascends(position, bytes)) return {offset_at(position), offset_at(last) + 1};
  const MPI_Offset end =
      offset_in_reach(tile_offset(last), tile_->true_lower_bound + tile_->true_extent);
  return {tile_offset(position) + tile_->true_lower_bound, end};
}

bool View::ascends(MPI_Count position, MPI_Count bytes) const {
  if (bytes == 0) return true;
  if (tile_overlaps_itself_) return false;
  return tile_->extent >= tile_->true_extent || bytes <= tile_->size - position % tile_->size;
}

MPI_Count View::end_position(MPI_Offset file_bytes) const {
  if (is_empty() || file_bytes <= displacement_bytes) return 0;
  const MPI_Count tiles =
      tile_->extent > 0 ? (file_bytes - displacement_bytes - 1) / tile_->extent + 1 : 1;
  MPI_Count least_etypes = 0;
  MPI_Count most_etypes = offset_in_reach(0, tiles, tile_->size) / etype_bytes_;
  while (least_etypes < most_etypes) {
    const MPI_Count middle = least_etypes + (most_etypes - least_etypes) / 2;
    if (offset_at(middle * etype_bytes_) >= file_bytes) {
      most_etypes = middle;
    } else {
      least_etypes = middle + 1;
    }
  }
  return least_etypes * etype_bytes_;
}

ViewCursor::ViewCursor(const View& view, MPI_Count position, MPI_Count bytes) {
  if (bytes == 0) return;
  if (!view.has_gaps()) {
    pending_ = {view.offset_at(position), bytes, 1, 0};
    return;
  }
  const Datatype& tile = *view.tile_;
  const MPI_Count skipped_bytes = position % tile.size;
  tiles_.emplace(tile, (skipped_bytes + bytes - 1) / tile.size + 1);
  tiles_->seek(skipped_bytes);
  origin_bytes_ = view.tile_offset(position);
  unfetched_bytes_ = bytes;
  drop_blocks(0);
}

Runs ViewCursor::next(MPI_Offset end, MPI_Count most_bytes) {
  const MPI_Offset first = offset();
  const MPI_Count bytes = std::min({pending_.bytes - taken_bytes_, most_bytes, end - first});
  if (bytes < pending_.bytes) {
    taken_bytes_ += bytes;
    if (taken_bytes_ == pending_.bytes) drop_blocks(1);
    return {first, bytes, 1, 0};
  }
  Runs whole = pending_;
  whole.repeats = std::min(whole.repeats, most_bytes / bytes);
  if (whole.stride_bytes > 0) {
    whole.repeats = std::min(whole.repeats, (end - first - bytes) / whole.stride_bytes + 1);
  }
  drop_blocks(whole.repeats);
  return whole;
}

void ViewCursor::drop_blocks(MPI_Count blocks) {
  taken_bytes_ = 0;
  pending_.repeats -= blocks;
  if (pending_.repeats > 0) {
    pending_.offset_bytes += blocks * pending_.stride_bytes;
  } else if (unfetched_bytes_ > 0) {
    pending_ = tiles_->next(unfetched_bytes_);
    pending_.offset_bytes += origin_bytes_;
    unfetched_bytes_ -= pending_.bytes * pending_.repeats;
  }
}

}  // namespace ringrun::detail::mpi::io
