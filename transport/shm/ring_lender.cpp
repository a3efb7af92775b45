#include "transport/shm/ring_lender.hpp"

#include <algorithm>
#include <bit>

namespace ringrun::detail {
namespace {

constexpr std::size_t kShortFrameBytes = 8 << 10;
// A sender is busy once this many short frames of its own are among so many of all senders. That
// takes in the neighbours of a stencil, and leaves out the peers of a big all-to-all.
constexpr int kBusyFrames = 8;
constexpr std::uint64_t kAmongFrames = 96;

}  // namespace

void RingLender::note_inbox_frame(Inflow& inflow, std::size_t content) {
  note_frame(inflow);
  if (!is_settled_) settle();
  if (inflow.has_loan) return;
  if (!has_one_sender_) {
    if (content > kShortFrameBytes) return;
    if (inflow.short_frames == 0 || clock_ - inflow.counted_from >= kAmongFrames) {
      inflow.short_frames = 0;
      inflow.counted_from = clock_;
    }
    if (++inflow.short_frames < kBusyFrames) return;
    inflow.short_frames = 0;
  }
  has_had_demand_ = true;
  if (!lend(inflow)) make_way_for(inflow);
}

int RingLender::kept_loans() const noexcept {
  return static_cast<int>(std::ranges::count_if(loans_, &Loan::is_kept));
}

bool RingLender::lend(Inflow& inflow) noexcept {
  for (int first_unit = 0; first_unit < Inbox::kLendableUnits; first_unit += share_units_) {
    const auto overlaps = [&](const Loan& loan) {
      return loan.stage != Stage::none && first_unit_of(loan) < first_unit + share_units_ &&
             first_unit < first_unit_of(loan) + loan.units;
    };
    if (std::ranges::any_of(loans_, overlaps)) continue;
    loans_[first_unit / RingEnd::kLeastUnits] = {Stage::clearing, share_units_, &inflow};
    inflow.has_loan = true;
    reader_.set_aside(first_unit, share_units_);
    settle();
    return true;
  }
  return false;
}

// The sender asks again if it stays busy.
void RingLender::make_way_for(const Inflow& inflow) {
  const bool is_room_coming = (kept_loans() + 1) * share_units_ <= Inbox::kLendableUnits;
  if (is_room_coming) return;
  if (share_units_ > RingEnd::kLeastUnits) return set_share(share_units_ / 2);
  Loan& quietest = *std::ranges::min_element(
      loans_, {}, [](const Loan& loan) { return loan.borrower->latest_frame_at; });
  if (quietest.borrower->latest_frame_at < inflow.counted_from) recall(quietest);
}

void RingLender::set_share(int units) {
  share_units_ = units;
  for (Loan& loan : loans_) {
    if (loan.is_kept() && loan.units != units) recall(loan);
  }
}

void RingLender::review() {
  polls_until_review_ = kPollsPerReview;
  if (has_one_sender_) return;
  if (!is_settled_) settle();
  for (Loan& loan : loans_) {
    if (loan.is_kept() && loan.borrower->latest_frame_at <= reviewed_at_) recall(loan);
  }
  reviewed_at_ = clock_;
  // After a demand, some of the busy senders may be between two loans.
  if (std::exchange(has_had_demand_, false)) return;
  set_share(Inbox::kLendableUnits / static_cast<int>(std::bit_ceil(unsigned(kept_loans()))));
}

void RingLender::recall(Loan& loan) {
  std::atomic<std::uint32_t>& offer = reader_.inbox().ring_offers[index_of(loan)];
  if (loan.stage == Stage::clearing || offer.exchange(0) != 0) return end(loan);
  loan.stage = Stage::recalled;
  is_settled_ = false;
  loan.borrower->ring.recall();
  alert_(loan.borrower->sender);
}

void RingLender::settle() noexcept {
  is_settled_ = true;
  for (Loan& loan : loans_) {
    Inflow* const inflow = loan.borrower;
    if (loan.stage == Stage::clearing && reader_.is_clear(first_unit_of(loan), loan.units)) {
      loan.stage = Stage::lent;
      inflow->ring = RingReader::offer(reader_.inbox(), index_of(loan), loan.units, inflow->sender,
                                       inflow->next_number - 1);
      *polled_end_++ = inflow;
    } else if (loan.stage == Stage::recalled && inflow->ring.is_back()) {
      end(loan);
    }
    if (loan.stage == Stage::clearing || loan.stage == Stage::recalled) is_settled_ = false;
  }
}

void RingLender::take_back(const Inflow& inflow) noexcept {
  for (Loan& loan : loans_) {
    if (loan.borrower != &inflow) continue;
    reader_.inbox().ring_offers[index_of(loan)].store(0);
    end(loan);
  }
  settle();
}

void RingLender::end(Loan& loan) noexcept {
  polled_end_ = std::remove(polled_.data(), polled_end_, loan.borrower);
  loan.borrower->ring = {};
  loan.borrower->has_loan = false;
  reader_.put_back(first_unit_of(loan), loan.units);
  loan = {};
}

}  // namespace ringrun::detail
