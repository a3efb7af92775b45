#include "collectives/algorithms/composed/slicing.hpp"

#include <algorithm>

namespace ringrun::detail::algorithms {

Slicing::Slicing(const Participant& self, const Levels& levels, int chunks, int most_holders)
    : rank_(self.rank), chunks_{0, chunks}, most_holders_(most_holders) {
  for (const Range host : levels.hosts()) holders_.push_back(find_holders(levels, host, 0));
  const std::vector<int>& here = holders_[levels.own_host_index()];
  if (const auto own = std::ranges::find(here, rank_); own != here.end())
    own_index_ = static_cast<int>(own - here.begin());
}

// The parts take turns to supply a holder. Among even parts, each then holds a piece of its own
// last slice, and finds each other part's share with a single rank.
std::vector<int> Slicing::find_holders(const Levels& levels, Range group, int depth) {
  if (group.size() == 1) return {levels.rank_at(group.first)};
  Stage stage{depth};
  int candidates = 0;
  for (const Range part : levels.split(group)) {
    const std::vector<int> ranks = find_holders(levels, part, depth + 1);
    const int count = static_cast<int>(ranks.size());
    std::vector<Offer>& offers = stage.parts.emplace_back();
    for (int index = 0; index < count; ++index)
      offers.push_back({ranks[index], chunks_.part(index, count), {}});
    candidates += count;
  }
  const int count = std::min(candidates, most_holders_);
  if (std::ssize(most_posted_) <= depth) most_posted_.resize(depth + 1);
  for (std::size_t turn = 0; candidates > 0; ++turn) {
    for (std::vector<Offer>& offers : stage.parts) {
      if (turn >= offers.size()) continue;
      --candidates;
      Offer& offer = offers[turn];
      if (const int index = static_cast<int>(stage.holders.size()); index < count) {
        offer.kept = offer.held.overlap(chunks_.part(index, count));
        stage.holders.push_back(offer.rank);
      }
      most_posted_[depth] = std::max(most_posted_[depth], offer.held.size() - offer.kept.size());
    }
  }
  if (group.contains(levels.own_position())) stages_.push_back(stage);
  return std::move(stage.holders);
}

Range Slicing::slice_of_self(const std::vector<int>& holders) const {
  const auto own = std::ranges::find(holders, rank_);
  if (own == holders.end()) return {};
  return chunks_.part(static_cast<int>(own - holders.begin()), static_cast<int>(holders.size()));
}

std::vector<Bundle> Slicing::reduce_in_host(Composer& composer, const Bundle& own) const {
  std::vector<Shelf> shelves(most_posted_.size());
  for (std::size_t depth = shelves.size(); depth-- > 0;)
    shelves[depth] = composer.add_shelf(most_posted_[depth]);

  std::vector<Bundle> shares{own};
  for (const Stage& stage : stages_) {
    const Shelf& shelf = shelves[stage.depth];
    const Bundle partial = composer.reduced(shares);
    Bundle kept;
    for (const std::vector<Offer>& part : stage.parts) {
      const auto offer = std::ranges::find(part, rank_, &Offer::rank);
      if (offer == part.end()) continue;
      post_offer(composer, shelf, stage, *offer, partial);
      for (int chunk = offer->kept.first; chunk < offer->kept.end; ++chunk)
        kept.push_back(partial[chunk - offer->held.first]);
    }
    const Range wanted = slice_of_self(stage.holders);
    shares.clear();
    if (wanted.size() == 0) break;
    for (const std::vector<Offer>& part : stage.parts)
      shares.push_back(share_of(composer, shelf, part, wanted, own, kept));
  }
  return shares;
}

void Slicing::post_offer(Composer& composer, const Shelf& shelf, const Stage& stage,
                         const Offer& offer, const Bundle& partial) const {
  Bundle posted;
  for (int chunk = offer.held.first; chunk < offer.held.end; ++chunk) {
    if (!offer.kept.contains(chunk)) posted.push_back(partial[chunk - offer.held.first]);
  }
  std::vector<int> readers;
  const int holders = static_cast<int>(stage.holders.size());
  for (int index = 0; index < holders; ++index) {
    if (chunks_.part(index, holders).overlap(offer.held).size() > 0)
      readers.push_back(stage.holders[index]);
  }
  composer.post(shelf, posted, readers);
}

// The `wanted` chunks as one part holds them. `own` gives their sizes.
Bundle Slicing::share_of(Composer& composer, const Shelf& shelf, const std::vector<Offer>& part,
                         Range wanted, const Bundle& own, const Bundle& kept) const {
  Bundle share;
  for (const Offer& offer : part) {
    const Range common = offer.held.overlap(wanted);
    if (common.size() == 0) continue;
    const int skipped = common.first >= offer.kept.end ? offer.kept.size() : 0;
    const int first_piece = common.first - offer.held.first - skipped;
    append(share, offer.rank == rank_
                      ? kept
                      : composer.take(shelf, offer.rank, first_piece, slice(own, common)));
  }
  return share;
}

}  // namespace ringrun::detail::algorithms
