#include "bindings/mpi/io/two_phase.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "bindings/mpi/datatypes/buffer_cursor.hpp"
#include "bindings/mpi/io/file_error.hpp"
#include "bindings/mpi/io/tags.hpp"
#include "bindings/mpi/messages/transfers.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::io {
namespace {

// Blocks that lie far apart would need a round each. After so many rounds in a row in which every
// window had one rank's data and little of it, the ranks go on alone.
constexpr int kMostWastedRounds = 8;
constexpr MPI_Count kLeastWorthwhileFraction = 16;

Choice aggregation_for(const Access& access) {
  const Tuning& tuning = access.settings->tuning;
  if (access.settings->is_atomic) return kDisabled;  // its unit is a rank's whole access
  return Choice(access.direction == Direction::read ? tuning.aggregate_reads
                                                    : tuning.aggregate_writes);
}

}  // namespace

void TwoPhase::Shares::clear() {
  all.clear();
  runs.clear();
  bytes = 0;
}

Task TwoPhase::transfer(Access& access, DiskRunner& disk, bool& goes_on) {
  access_ = &access;
  const Intent own{access.hull, access.direction,
                   access.settings->view.ascends(access.position, access.bytes)};
  intents_.resize(comm_.size);
  ringrun_request* collective = nullptr;
  check(ringrun_all_gather(comm_.native, &own, intents_.data(), sizeof own, &collective));
  co_await completion_of(collective);
  const std::optional<ByteRange> hull = hull_to_aggregate();
  goes_on = true;
  if (!hull) co_return;

  windows_ = Windows(placement_, access.settings->tuning, *hull);
  failure_.reset();
  has_met_end_ = false;
  guests_.clear();
  ViewCursor cursor = access.remaining_offsets();
  int wasted_rounds = 0;
  for (MPI_Offset start = hull->first;;) {
    const bool is_over = start == kPastAllOffsets || wasted_rounds == kMostWastedRounds;
    own_.clear();
    if (!is_over && !failure_ && !has_met_end_) cut_shares(cursor, windows_.round_end(start));
    write_notices(failure_ || has_met_end_ ? kPastAllOffsets : cursor.offset());
    check(ringrun_all_to_all(comm_.native, notices_out_.data(), notices_in_.data(), sizeof(Notice),
                             &collective));
    co_await completion_of(collective);
    read_notices();
    if (is_over) break;

    const bool was_wasted = aggregation_for(access) == kAutomatic &&
                            std::ranges::count(notices_in_, 1, &Notice::was_worthwhile) == 0;
    wasted_rounds = was_wasted ? wasted_rounds + 1 : 0;
    start = std::ranges::min(notices_in_, {}, &Notice::next_offset).next_offset;
    if (access.direction == Direction::write) {
      co_await write_round(disk);
    } else {
      co_await read_round(disk);
    }
  }
  if (failure_) throw MpiError(*failure_);
  goes_on = !has_met_end_;
}

// Every rank comes to the same answer.
std::optional<ByteRange> TwoPhase::hull_to_aggregate() {
  std::vector<int> dissenters;
  for (int rank = 0; rank < comm_.size; ++rank) {
    if (intents_[rank].direction == access_->direction) continue;
    dissenters.push_back(ringrun_world_rank(comm_.native, rank));
  }
  if (!dissenters.empty()) {
    fail(MPI_ERR_NOT_SAME,
         fmt::format("{} made a collective {} of {} at this point", format_ranks(dissenters),
                     access_->direction == Direction::read ? "write" : "read",
                     quote_path(access_->storage.path())));
  }
  const Choice choice = aggregation_for(*access_);
  std::erase_if(intents_, [](const Intent& intent) { return intent.hull.is_empty(); });
  if (choice == kDisabled || intents_.empty()) return std::nullopt;

  std::ranges::sort(intents_, {}, [](const Intent& intent) { return intent.hull.first; });
  ByteRange hull{intents_.front().hull.first, intents_.front().hull.first};
  bool interleaves = false;
  for (const Intent& intent : intents_) {
    if (intent.ascends == 0) return std::nullopt;
    interleaves = interleaves || intent.hull.first < hull.end;
    hull.end = std::max(hull.end, intent.hull.end);
  }
  return interleaves || choice == kEnabled ? std::optional(hull) : std::nullopt;
}

void TwoPhase::cut_shares(ViewCursor& cursor, MPI_Offset round_end) {
  while (cursor.offset() < round_end) {
    Share share{windows_.aggregator_at(cursor.offset()), own_.runs.size(), 0, 0, own_.bytes};
    const MPI_Offset end = std::min(windows_.around(cursor.offset()).end, round_end);
    for (; cursor.offset() < end; ++share.runs) {
      const Runs& runs = own_.runs.emplace_back(cursor.next(end, access_->bytes));
      share.bytes += runs.bytes * runs.repeats;
    }
    own_.bytes += share.bytes;
    own_.all.push_back(share);
  }
  if (own_.all.empty()) return;
  keep_failure(failure_, [&] {
    DataStream& data = access_->data;
    data_ = access_->direction == Direction::write ? data.produce(own_.bytes) : nullptr;
    room_ = access_->direction == Direction::read ? data.room_for(own_.bytes) : nullptr;
  });
  if (failure_) own_.clear();
}

// `guests_` is still that of the last round.
void TwoPhase::write_notices(MPI_Offset next_offset) {
  const bool was_worthwhile =
      guests_.all.size() > 1 || guests_.bytes * kLeastWorthwhileFraction >= windows_.bytes_each();
  notices_out_.assign(comm_.size, {.next_offset = next_offset, .was_worthwhile = was_worthwhile});
  notices_in_.resize(comm_.size);
  for (const Share& guest : guests_.all) notices_out_[guest.peer].error_number = error_number_;
  for (const Share& share : own_.all) {
    notices_out_[share.peer].runs = static_cast<MPI_Count>(share.runs);
    notices_out_[share.peer].bytes = share.bytes;
  }
}

void TwoPhase::read_notices() {
  guests_.clear();
  std::size_t runs = 0;
  for (int rank = 0; rank < comm_.size; ++rank) {
    const Notice& notice = notices_in_[rank];
    if (notice.error_number != 0 && !failure_) {
      const FileError error(access_->direction == Direction::read ? "read" : "write",
                            access_->storage.path(), notice.error_number);
      failure_.emplace(error.error_code(),
                       fmt::format("rank {}, the aggregator of this rank's data, {}",
                                   ringrun_world_rank(comm_.native, rank), error.what()));
    }
    if (notice.runs == 0) continue;
    guests_.all.push_back({rank, runs, static_cast<std::size_t>(notice.runs), notice.bytes});
    guests_.bytes += notice.bytes;
    runs += notice.runs;
  }
  guests_.runs.resize(runs);
}

void TwoPhase::begin_layouts() {
  const auto bytes_of_layout = [](std::span<Runs> runs) {
    return raw_bytes(runs.data(), runs.size_bytes());
  };
  for (const Share& guest : guests_.all) {
    if (guest.peer == comm_.rank) {
      std::ranges::copy(own_.layout_of(share_kept_here()), guests_.layout_of(guest).begin());
    } else {
      begin_receive(next_request(), bytes_of_layout(guests_.layout_of(guest)), guest.peer,
                    kLayoutTag, Traffic::collective);
    }
  }
  for (const Share& share : own_.all) {
    if (share.peer == comm_.rank) continue;
    begin_send(next_request(), bytes_of_layout(own_.layout_of(share)), share.peer, kLayoutTag,
               Traffic::collective);
  }
}

Task TwoPhase::write_round(DiskRunner& disk) {
  begin_layouts();
  const std::size_t layouts = requests_begun_;
  for (const Share& share : own_.all) {
    if (share.peer == comm_.rank) continue;
    begin_send(next_request(), raw_bytes(data_ + share.place_bytes, share.bytes), share.peer,
               kDataTag, Traffic::collective);
  }
  co_await end_requests(layouts);

  if (!guests_.all.empty()) aggregator_.move_to(windows_.around(guests_.runs[0].offset_bytes));
  for (const Share& guest : guests_.all) {
    const Aggregator::Blocks blocks = aggregator_.memory_of(guests_.layout_of(guest));
    if (guest.peer == comm_.rank) {
      copy_typed(raw_bytes(data_ + share_kept_here().place_bytes, guest.bytes), blocks.buffer);
    } else {
      begin_receive(next_request(), blocks.buffer, guest.peer, kDataTag, Traffic::collective);
    }
  }
  co_await end_requests(requests_begun_);
  access_->done_bytes += own_.bytes;
  co_await use_disk(disk);
}

Task TwoPhase::read_round(DiskRunner& disk) {
  begin_layouts();
  co_await end_requests(requests_begun_);
  for (Share& share : own_.all) {
    if (share.peer == comm_.rank) continue;
    share.request = &next_request();
    begin_receive(*share.request, raw_bytes(room_ + share.place_bytes, share.bytes), share.peer,
                  kDataTag, Traffic::collective);
  }
  if (!guests_.all.empty()) aggregator_.move_to(windows_.around(guests_.runs[0].offset_bytes));
  co_await use_disk(disk);

  MPI_Count kept_bytes = 0;
  for (const Share& guest : guests_.all) {
    const Aggregator::Blocks blocks = aggregator_.memory_of(guests_.layout_of(guest), loaded_end_);
    if (guest.peer == comm_.rank) {
      copy_typed(blocks.buffer, raw_bytes(room_ + share_kept_here().place_bytes, guest.bytes));
      kept_bytes = static_cast<MPI_Count>(blocks.buffer.bytes);
    } else {
      begin_send(next_request(), blocks.buffer, guest.peer, kDataTag, Traffic::collective);
    }
  }
  co_await end_requests(requests_begun_);

  MPI_Count read_bytes = 0;
  for (const Share& share : own_.all) {
    const MPI_Count bytes = share.request != nullptr ? share.request->envelope.bytes : kept_bytes;
    read_bytes += bytes;
    has_met_end_ = bytes < share.bytes;
    if (has_met_end_) break;
  }
  access_->done_bytes += read_bytes;
  if (read_bytes > 0) keep_failure(failure_, [&] { access_->data.consume(read_bytes); });
}

// An error goes to the window's guests in the next notices. A failed read sends them nothing.
Task TwoPhase::use_disk(DiskRunner& disk) {
  if (guests_.all.empty()) co_return;
  DiskJob job(disk, access_->storage, [this] {
    const Tuning& tuning = access_->settings->tuning;
    error_number_ = 0;
    loaded_end_ = 0;
    try {
      if (access_->direction == Direction::write) {
        aggregator_.store(access_->storage, guests_.runs, tuning.map_writes != kDisabled);
      } else {
        loaded_end_ =
            aggregator_.load(access_->storage, guests_.runs, tuning.sieve_reads != kDisabled);
      }
    } catch (const FileError& error) {
      error_number_ = error.error_number();
    } catch (const std::bad_alloc&) {
      error_number_ = ENOMEM;
    }
  });
  co_await job;
}

std::optional<Wait> TwoPhase::describe_messages() const {
  if (requests_ended_ == requests_begun_) return std::nullopt;
  const ringrun_request* const awaited = requests_[requests_ended_].native;
  if (awaited == nullptr || awaited->is_done()) return std::nullopt;
  return describe_wait(*awaited, awaited->runtime->journal());
}

const TwoPhase::Share& TwoPhase::share_kept_here() const {
  return *std::ranges::find(own_.all, comm_.rank, &Share::peer);
}

Request& TwoPhase::next_request() {
  if (requests_begun_ == requests_.size()) requests_.emplace_back(comm_);
  return requests_[requests_begun_++];
}

// Awaits the first `count`. Once all have ended, they are free to be used again. After a failure it
// awaits all, since they use the program's buffer.
Task TwoPhase::end_requests(std::size_t count) {
  std::exception_ptr failure;
  for (; requests_ended_ < (failure ? requests_begun_ : count); ++requests_ended_) {
    try {
      co_await end_of(requests_[requests_ended_]);
    } catch (const MpiError&) {
      failure = std::current_exception();
    }
  }
  if (requests_ended_ == requests_begun_) requests_ended_ = requests_begun_ = 0;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ringrun::detail::mpi::io
