#include "collectives/algorithms/composed/composer.hpp"

#include <algorithm>
#include <iterator>

namespace ringrun::detail::algorithms {
namespace {

bool is_own_buffer(const Operand& operand) {
  return operand.place == Place::input || operand.place == Place::output;
}

bool lies_after(const Operand& start, int chunks, const Operand& next) {
  return start.place != Place::board &&
         next == Operand{start.place, start.index + chunks, start.peer};
}

// Lengthens the last step if every operand goes on from there.
void add_piece(Lane& steps, std::vector<Operand> sources, const Piece& sink) {
  const bool needs_size = !is_own_buffer(sink.at) && std::ranges::none_of(sources, is_own_buffer);
  const auto goes_on = [&steps](const Operand& start, const Operand& next) {
    return lies_after(start, steps.back().chunks, next);
  };
  if (!steps.empty() && goes_on(steps.back().sinks.front(), sink.at) &&
      std::ranges::equal(steps.back().sources, sources, goes_on)) {
    ++steps.back().chunks;
  } else {
    steps.push_back({std::move(sources), {sink.at}});
  }
  if (needs_size) steps.back().sized_like.push_back(sink.sized_like);
}

// A step that moves `bundle`, whose pieces lie side by side, to or from a link.
Step link_step(const Bundle& bundle, Operand link, bool sends) {
  Step step{{}, {link}, static_cast<int>(bundle.size())};
  if (!bundle.empty()) step.sources = {bundle.front().at};
  if (!sends) std::swap(step.sources, step.sinks);
  for (const Piece& piece : bundle) {
    if (!is_own_buffer(piece.at)) step.sized_like.push_back(piece.sized_like);
  }
  return step;
}

}  // namespace

Bundle bundle_of(Place buffer, std::span<const int> chunks) {
  Bundle bundle;
  for (const int chunk : chunks) bundle.push_back({{buffer, chunk}, chunk});
  return bundle;
}

Bundle bundle_of(Place buffer, Range chunks) {
  Bundle bundle;
  for (int chunk = chunks.first; chunk < chunks.end; ++chunk)
    bundle.push_back({{buffer, chunk}, chunk});
  return bundle;
}

Bundle slice(const Bundle& bundle, Range pieces) {
  return {bundle.begin() + pieces.first, bundle.begin() + pieces.end};
}

void append(Bundle& bundle, const Bundle& more) {
  bundle.insert(bundle.end(), more.begin(), more.end());
}

Shelf Composer::add_shelf(int capacity) {
  const Shelf shelf{static_cast<int>(posted_.size()), schedule_.shared_chunks, capacity};
  posted_.emplace_back();
  if (self_.has_boards) {
    ++schedule_.board_slots;
    if (capacity > 1) schedule_.shared_chunks += capacity;
  }
  return shelf;
}

bool Composer::shares_board_with(int rank) const {
  return self_.has_boards && self_.host_of_rank[rank] == self_.host_of_rank[self_.rank];
}

Bundle Composer::scratch_like(Bundle bundle) {
  for (Piece& piece : bundle) piece.at = scratch(schedule_.scratch_chunks++);
  return bundle;
}

void Composer::reduce(std::span<const Bundle> shares, const Bundle& to) {
  Lane steps;
  for (std::size_t index = 0; index < to.size(); ++index) {
    std::vector<Operand> sources;
    for (const Bundle& share : shares) sources.push_back(share[index].at);
    if (sources != std::vector{to[index].at}) add_piece(steps, std::move(sources), to[index]);
  }
  std::ranges::move(steps, std::back_inserter(lane()));
}

Bundle Composer::reduced(std::span<const Bundle> shares) {
  if (shares.size() == 1) return shares.front();
  Bundle result = scratch_like(shares.front());
  reduce(shares, result);
  return result;
}

// The bundle in this rank's own memory, with no gaps.
Bundle Composer::side_by_side(const Bundle& bundle) {
  const auto is_apart = [](const Piece& left, const Piece& right) {
    return !lies_after(left.at, 1, right.at);
  };
  if (bundle.empty() || (!uses_board(bundle.front().at.place) &&
                         std::ranges::adjacent_find(bundle, is_apart) == bundle.end()))
    return bundle;
  Bundle packed = scratch_like(bundle);
  copy(bundle, packed);
  return packed;
}

void Composer::send(const Bundle& bundle, int peer, int channel) {
  const Bundle packed = side_by_side(bundle);
  lane().push_back(link_step(packed, link(peer, channel), true));
}

void Composer::receive(int peer, int channel, const Bundle& to) {
  lane().push_back(link_step(to, link(peer, channel), false));
}

Bundle Composer::received(int peer, int channel, const Bundle& like) {
  Bundle bundle = scratch_like(like);
  receive(peer, channel, bundle);
  return bundle;
}

bool Composer::last_step_wrote(const Piece& piece) {
  return !lane().empty() && lane().back().chunks == 1 &&
         std::ranges::count(lane().back().sinks, piece.at) > 0;
}

void Composer::post(const Shelf& shelf, const Bundle& bundle, std::span<const int> readers) {
  posted_[shelf.slot] = bundle;
  if (std::ranges::all_of(readers, [this](int reader) { return reader == self_.rank; })) return;
  readers_.insert(readers.begin(), readers.end());

  // A rank can run far ahead only if its post is one plain copy.
  const bool may_run_ahead = !needs_every_rank(self_.collective);
  const Bundle from = may_run_ahead ? side_by_side(bundle) : bundle;
  const Operand flag = slot(self_.rank, shelf.slot);
  if (shelf.capacity != 1) {
    Bundle to = from;
    for (int chunk = shelf.first_chunk; Piece & piece : to) piece.at = shared(self_.rank, chunk++);
    copy(from, to);
    lane().push_back({{}, {flag}, 0});
  } else if (!may_run_ahead && last_step_wrote(from.front())) {
    lane().back().sinks.push_back(flag);
  } else {
    copy(from, {{flag, from.front().sized_like}});
  }
}

Bundle Composer::take(const Shelf& shelf, int owner, int first_piece, Bundle like) {
  if (owner == self_.rank)
    return slice(posted_[shelf.slot], {first_piece, first_piece + static_cast<int>(like.size())});
  const Operand flag = slot(owner, shelf.slot);
  if (shelf.capacity != 1 && awaited_.emplace(owner, shelf.slot).second)
    lane().push_back({{flag}, {}, 0});
  for (int chunk = shelf.first_chunk + first_piece; Piece & piece : like)
    piece.at = shelf.capacity == 1 ? flag : shared(owner, chunk++);
  return like;
}

void Composer::pass(const Shelf& shelf, const Bundle& bundle, std::span<const int> readers) {
  std::vector<int> on_board;
  for (const int reader : readers) {
    if (shares_board_with(reader)) {
      on_board.push_back(reader);
    } else {
      send(bundle, reader, shelf.slot);
    }
  }
  post(shelf, bundle, on_board);
}

Bundle Composer::accept(const Shelf& shelf, int owner, const Bundle& like) {
  return shares_board_with(owner) ? take(shelf, owner, 0, like) : received(owner, shelf.slot, like);
}

void Composer::start_phase() {
  const bool is_one_host =
      std::ranges::all_of(self_.host_of_rank, [](int host) { return host == 0; });
  if (is_one_host || lane().empty()) return;
  schedule_.lanes.emplace_back();
  awaited_.clear();
}

RankSchedule Composer::finish(int chunks_per_block) {
  std::vector<Lane>& lanes = schedule_.lanes;
  if (lanes.size() > 1 && lanes.back().empty()) lanes.pop_back();
  for (int index = 1; index < std::ssize(lanes); ++index)
    lanes[index].front().after = {{index - 1, static_cast<int>(lanes[index - 1].size()) - 1}};
  readers_.erase(self_.rank);
  if (self_.has_boards) schedule_.board_readers.emplace(readers_.begin(), readers_.end());
  schedule_.chunks_per_block = chunks_per_block;
  return std::move(schedule_);
}

}  // namespace ringrun::detail::algorithms
