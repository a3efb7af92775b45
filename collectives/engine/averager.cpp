#include "collectives/engine/averager.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "collectives/engine/device/device_call.hpp"

namespace ringrun::detail {
namespace {

// An algorithm's pipeline drains after each segment, so a segment has several tiles for each rank.
constexpr std::size_t kSegmentBytesPerRank = kMiB;
constexpr std::size_t kLeastSegmentBytes = 4 * kMiB;
constexpr std::size_t kMostSegmentBytes = 32 * kMiB;
constexpr std::size_t kSegmentUnitElements = 64;  // keeps segments as aligned as their buffers

std::size_t divide_up(std::size_t whole, std::size_t part) { return (whole + part - 1) / part; }

std::byte* with_room_for(Mapping& space, std::size_t bytes) {
  if (space.size() < bytes) space = Mapping::anonymous(round_up(bytes, page_bytes()));
  return space.data();
}

}  // namespace

[[gnu::noinline]] void Averager::start(const Call& call, const Choice& choice) {
  call_ = &call;
  choice_ = &choice;
  kernels_ = choice.partial_kernels;
  has_used_rendezvous_ = false;
  longest_block_count_ =
      call.uneven == nullptr ? call.count : std::ranges::max(call.uneven->input.counts);

  const std::size_t most_bytes =
      std::clamp(kSegmentBytesPerRank * group_.size(), kLeastSegmentBytes, kMostSegmentBytes);
  const std::size_t most_count = divide_up(most_bytes / kernels_->sum.element_bytes, blocks());
  const std::size_t segments = std::max(divide_up(longest_block_count_, most_count), 1UL);
  full_segment_count_ = round_up(divide_up(longest_block_count_, segments), kSegmentUnitElements);
  first_element_ = 0;
  if (call.device != nullptr) {
    call.device->open_segments(call, group_, divide_up(longest_block_count_, full_segment_count_),
                               full_segment_count_ * call.element_bytes());
  }
  sum_segment();
}

[[gnu::noinline]] bool Averager::resume() {
  if (phase_ == Phase::broadcasting) return finish_segment();
  if (phase_ != Phase::voting) {
    has_used_rendezvous_ |= executor_.has_used_rendezvous();
    if (choice_->imported != nullptr) staging_.copy_out(sum_, group_.rank, group_.size());
  }
  if (phase_ == Phase::summing_scaled) {
    if (means_done_ < mean_count()) {
      const std::size_t done_bytes = means_done_ * kernels_->sum.element_bytes;
      kernels_->divide_either(sums_ + done_bytes, sum_.output + done_bytes,
                              means() + means_done_ * call_->element_bytes(),
                              mean_count() - means_done_, shares(), group_.size());
    }
    return finish_segment();
  }

  const bool all_get_the_same_sums =
      call_->collective == Collective::all_reduce && !choice_->broadcasts_results &&
      (choice_->imported == nullptr || choice_->imported->facts.same_bits);
  if (phase_ == Phase::summing && kernels_->may_overflow() && !all_get_the_same_sums) {
    vote();
    return true;
  }
  if (phase_ == Phase::voting && any_overflow_ != std::byte{0}) {
    sum_scaled_segment(0);
    return true;
  }
  const std::size_t done = kernels_->divide(sums_, means(), mean_count(), shares());
  if (done == mean_count()) return finish_segment();
  sum_scaled_segment(done);
  return true;
}

// Returns whether it has restarted the executor.
bool Averager::finish_segment() {
  if (choice_->broadcasts_results && phase_ != Phase::broadcasting) {
    phase_ = Phase::broadcasting;
    const Call broadcast{.collective = Collective::broadcast,
                         .root = last_rank(),
                         .count = segment_count(0) * call_->element_bytes()};
    executor_.start(planner_.inner_plan(broadcast), segment_output(), segment_output(), nullptr);
    return true;
  }
  first_element_ += full_segment_count_;
  if (first_element_ >= longest_block_count_) {
    if (call_->device != nullptr) call_->device->window().drain();
    return false;
  }
  sum_segment();
  return true;
}

void Averager::sum_segment() {
  phase_ = Phase::summing;
  if (call_->device != nullptr) call_->device->window().wait_for_tile(segment());
  // A schedule from a file may be unable to skip the gaps between the segment's blocks, and in a
  // window the blocks lie otherwise than in the buffer.
  const bool needs_packing =
      kernels_->sum.element_bytes != call_->element_bytes() ||
      (call_->device != nullptr && blocks() > 1) ||
      (choice_->imported != nullptr && blocks() > 1 && full_segment_count_ < longest_block_count_);
  describe_segment(needs_packing);
  if (needs_packing) {
    pack_segment(sum_space_, kernels_->widen);
  } else {
    sum_.input = sum_.uneven != nullptr ? call_->input + first_element_ * call_->element_bytes()
                                        : segment_input(0);
    sum_.output = means() == segment_input(own_block())
                      ? with_room_for(sum_space_, mean_count() * call_->element_bytes())
                      : means();
  }
  sums_ = sum_.output;
  run_sum();
}

// In place, means have overwritten the first `means_done` inputs, so their sums are ignored.
void Averager::sum_scaled_segment(std::size_t means_done) {
  phase_ = Phase::summing_scaled;
  means_done_ = means_done;
  describe_segment(true);
  pack_segment(scaled_sum_space_, [this](const std::byte* from, std::byte* to, std::size_t count) {
    kernels_->scale_down(from, to, count, group_.size());
  });
  run_sum();
}

void Averager::vote() {
  phase_ = Phase::voting;
  any_overflow_ = std::byte{!kernels_->are_finite(sums_, mean_count())};
  executor_.start(planner_.inner_plan({.collective = Collective::all_reduce, .count = 1}),
                  &any_overflow_, &any_overflow_, &builtin_reducer(DataType::u8, ReduceOp::bit_or));
}

// Fills in all of `sum_` but its buffers. Packed blocks lie side by side.
void Averager::describe_segment(bool is_packed) {
  sum_ = {.collective = call_->collective,
          .root = call_->root,
          .count = segment_count(own_block()),
          .reducer = &kernels_->sum};
  if (choice_->broadcasts_results) {
    sum_.collective = Collective::reduce;
    sum_.root = last_rank();
  }
  const bool has_gaps = !is_packed && blocks() > 1 && full_segment_count_ < longest_block_count_;
  if (call_->uneven == nullptr && !has_gaps) return;

  sum_.uneven = &sum_blocks_;
  auto& [counts, offsets_bytes] = sum_blocks_.input;
  counts.resize(blocks());
  offsets_bytes.resize(blocks());
  std::size_t elements_before = 0;
  for (int block = 0; block < blocks(); ++block) {
    counts[block] = segment_count(block);
    offsets_bytes[block] = std::ptrdiff_t(elements_before * sum_.element_bytes());
    elements_before += is_packed ? counts[block] : block_count(block);
  }
}

// Converts the segment's inputs into `space`, where they are then summed in place.
template <typename Convert>
void Averager::pack_segment(Mapping& space, Convert convert) {
  std::size_t count = 0;
  for (int block = 0; block < blocks(); ++block) count += segment_count(block);
  std::byte* next = with_room_for(space, count * sum_.element_bytes());
  sum_.input = next;
  for (int block = 0; block < blocks(); ++block) {
    if (block == own_block()) sum_.output = next;
    convert(segment_input(block), next, segment_count(block));
    next += segment_count(block) * sum_.element_bytes();
  }
}

void Averager::run_sum() {
  const Choice& choice = planner_.choose_for_segment(sum_, *choice_);
  const Call staged = choice.imported == nullptr
                          ? sum_
                          : staging_.copy_in(sum_, choice, group_.rank, group_.size());
  executor_.start(choice.plan, staged.input, staged.output, sum_.reducer);
}

std::size_t Averager::block_count(int block) const noexcept {
  return call_->uneven == nullptr ? call_->count : call_->uneven->input.counts[block];
}

std::size_t Averager::segment_count(int block) const noexcept {
  const std::size_t count = block_count(block);
  return std::min(count - std::min(count, first_element_), full_segment_count_);
}

const std::byte* Averager::segment_input(int block) const noexcept {
  const std::size_t block_offset_bytes = call_->uneven == nullptr
                                             ? block * call_->count * call_->element_bytes()
                                             : call_->uneven->input.offsets_bytes[block];
  if (call_->device != nullptr && segment_count(block) > 0)
    return call_->device->segment_of(kInputSide, call_->input + block_offset_bytes, segment());
  return call_->input + block_offset_bytes +
         std::min(first_element_, block_count(block)) * call_->element_bytes();
}

std::size_t Averager::mean_count() const noexcept {
  const bool has_means =
      choice_->broadcasts_results ? group_.rank == last_rank() : call_->has_output(group_.rank);
  return has_means ? segment_count(own_block()) : 0;
}

std::byte* Averager::means() const noexcept {
  return mean_count() == 0 ? nullptr : segment_output();
}

std::byte* Averager::segment_output() const noexcept {
  if (call_->device != nullptr)
    return call_->device->segment_of(kOutputSide, call_->output, segment());
  return call_->output + first_element_ * call_->element_bytes();
}

int Averager::shares() const noexcept {
  if (call_->collective == Collective::scan) return group_.rank + 1;
  return call_->collective == Collective::exclusive_scan ? group_.rank : group_.size();
}

}  // namespace ringrun::detail
