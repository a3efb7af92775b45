// Decides which senders have a ring in this rank's inbox, and polls those rings.
//
// A sender is busy if it sends a large part of the short frames. Long ones gain little from a ring.
// The busy senders divide the lendable units equally. A ring is recalled when it has been quiet,
// when the shares change, or for a much busier sender. It comes back in its sender's next call, and
// nothing waits for that.
#pragma once

#include <array>
#include <functional>

#include "transport/shm/inbox_reader.hpp"
#include "transport/shm/ring.hpp"

namespace ringrun::detail {

// The frames that come from one sender. The next is in its ring, or first in its backlog.
struct Inflow {
  Link& link;
  int sender = 0;  // its local rank
  std::uint32_t next_number = 1;
  RingReader ring{};
  InboxReader::Backlog backlog{};

  // The lender's. Its clock counts the frames of all senders.
  bool has_loan = false;
  std::uint8_t short_frames = 0;  // through the inbox, since `counted_from`
  std::uint64_t counted_from = 0;
  std::uint64_t latest_frame_at = 0;
};

class RingLender {
 public:
  static constexpr int kPollsPerReview = 8192;

  // `alert` is Inbox::alert and a wake-up, for a local rank.
  RingLender(InboxReader& reader, int senders, std::function<void(int)> alert)
      : reader_(reader), has_one_sender_(senders == 1), alert_(std::move(alert)) {}
  RingLender(const RingLender&) = delete;
  RingLender& operator=(const RingLender&) = delete;

  int open_rings() const noexcept { return static_cast<int>(polled_end_ - polled_.data()); }
  void poll_rings() const noexcept {
    for (Inflow* const* inflow = polled_.data(); inflow != polled_end_; ++inflow) {
      if (!(*inflow)->ring.has_frame((*inflow)->next_number)) continue;
      (*inflow)->ring.prefetch_data();
      (*inflow)->link.note_news();
    }
  }
  // Returns whether a review is due.
  bool count_poll() noexcept { return --polls_until_review_ == 0; }
  void review_if_due() {
    if (polls_until_review_ <= 0) review();
  }

  // For each frame that has been released.
  void note_frame(Inflow& inflow) noexcept { inflow.latest_frame_at = ++clock_; }
  void note_inbox_frame(Inflow& inflow, std::size_t content);

  // Offers the rings whose units have become clear, and frees those that have come back.
  void settle() noexcept;
  // Ends the loan of a sender that has died, with any frames that are in its ring.
  void take_back(const Inflow& inflow) noexcept;

 private:
  enum class Stage : std::uint8_t { none, clearing, lent, recalled };
  struct Loan {
    Stage stage = Stage::none;
    int units = 0;
    Inflow* borrower = nullptr;

    bool is_kept() const noexcept { return stage == Stage::clearing || stage == Stage::lent; }
  };

  int index_of(const Loan& loan) const noexcept { return static_cast<int>(&loan - loans_.data()); }
  int first_unit_of(const Loan& loan) const noexcept {
    return index_of(loan) * RingEnd::kLeastUnits;
  }
  int kept_loans() const noexcept;
  void review();
  bool lend(Inflow& inflow) noexcept;
  void make_way_for(const Inflow& inflow);
  void set_share(int units);
  void recall(Loan& loan);
  void end(Loan& loan) noexcept;

  std::array<Inflow*, Inbox::kRings> polled_{};
  Inflow** polled_end_ = polled_.data();
  int polls_until_review_ = kPollsPerReview;
  std::uint64_t clock_ = 0;

  InboxReader& reader_;
  bool has_one_sender_;  // which keeps the longest ring for good
  std::function<void(int)> alert_;
  std::array<Loan, Inbox::kRings> loans_{};  // by the rings' indices
  int share_units_ = Inbox::kLendableUnits;
  std::uint64_t reviewed_at_ = 0;
  bool has_had_demand_ = false;  // since the last review
  bool is_settled_ = true;       // no loan is clearing or recalled
};

}  // namespace ringrun::detail
