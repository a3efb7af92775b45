// The commonest plans, decoded to run in a straight line: a rank posts at most one short chunk, and
// then reduces or copies a few. Between two cores the executor's generality would take as long as
// the data's journey.
#pragma once

#include <array>
#include <optional>

#include "collectives/engine/plan.hpp"

namespace ringrun::detail {

class ShortPlan {
 public:
  // Empty unless the plan is of that kind.
  static std::optional<ShortPlan> of(const Plan& plan);

  // The actions of the plan that post() stands for.
  std::uint32_t posting_actions() const noexcept { return posts_ ? 1 : 0; }

  // These three are called in order, and the executor may take over after a failure.
  bool open(Board& board, const Plan& plan) const {
    return !posts_ || board.open(board.round(), *plan.readers, plan.bank_bytes);
  }
  void post(Board& board, const Call& call, std::uint64_t signature) const;
  // Fails, leaving the round open, unless all posts come within `spins` and have that signature.
  bool finish(Board& board, const Plan& plan, const Call& call, std::uint64_t signature,
              int spins) const;

 private:
  static constexpr std::size_t kMostSources = 8;
  // With more lines, taking them from their writer too early costs what it saves.
  static constexpr std::size_t kMostPolledBytes = 256;
  static constexpr std::uint32_t kNoFlag = UINT32_MAX;

  struct Source {
    std::uint32_t flag_offset_bytes = kNoFlag;  // without one, it is in the input
    int member = 0;
    std::ptrdiff_t offset_bytes = 0;
    std::ptrdiff_t output_offset_bytes = 0;
  };

  bool add_sources(const Plan& plan, const Action& action);
  void poll_flag_and_data(Board& board, const Source& source, int& spins) const;

  std::size_t bytes_ = 0;
  std::size_t elements_ = 0;
  bool posts_ = false;
  bool has_data_in_banks_ = false;
  bool polls_data_ = false;
  bool reduces_ = false;
  std::uint32_t posted_flag_offset_bytes_ = 0;
  std::ptrdiff_t posted_input_offset_bytes_ = 0;
  std::ptrdiff_t posted_offset_bytes_ = 0;  // in the bank of flags or of data
  std::size_t source_count_ = 0;
  std::array<Source, kMostSources> sources_;
};

}  // namespace ringrun::detail
