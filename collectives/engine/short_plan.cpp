#include "collectives/engine/short_plan.hpp"

#include "base/copy.hpp"
#include "transport/shm/copier.hpp"

namespace ringrun::detail {

std::optional<ShortPlan> ShortPlan::of(const Plan& plan) {
  if (!plan.takes_fast_path || !plan.uses_board || plan.needs_averager || plan.actions.empty())
    return std::nullopt;
  const Action& first = plan.actions.front();
  if (first.bytes >= SharedCopier::kTimedBytes && !plan.exchanges_banks) return std::nullopt;
  ShortPlan decoded;
  decoded.bytes_ = first.bytes;
  decoded.elements_ = first.bytes / plan.element_bytes;
  decoded.has_data_in_banks_ = first.bytes > Board::kInlineBytes;
  decoded.polls_data_ = plan.exchanges_banks && first.bytes <= kMostPolledBytes;
  for (const SlotFlag& flag : plan.flags) {
    if (flag.names_bank != decoded.has_data_in_banks_) return std::nullopt;
  }

  const Location* operands = plan.locations.data() + first.first_location;
  decoded.posts_ = first.posted_flags == 1 && first.sinks == 1 && first.sources <= 1 &&
                   (first.sources == 0 || operands[0].base == kInputBase);
  if (decoded.posts_) {
    decoded.posted_flag_offset_bytes_ = plan.flags[first.first_flag].offset_bytes;
    decoded.posted_input_offset_bytes_ = first.sources == 0 ? 0 : operands[0].offset_bytes;
    decoded.posted_offset_bytes_ = operands[first.sources].offset_bytes;
  }
  const auto rest = std::span(plan.actions).subspan(decoded.posting_actions());
  for (const Action& action : rest) {
    if (!decoded.add_sources(plan, action)) return std::nullopt;
    decoded.reduces_ |= action.sources > 1 && action.bytes > 0;
  }
  if (decoded.reduces_ && rest.size() > 1) return std::nullopt;
  return decoded;
}

// Fails unless the action only reads posts and the input, and writes one chunk of the output.
bool ShortPlan::add_sources(const Plan& plan, const Action& action) {
  const Location* operands = plan.locations.data() + action.first_location;
  const Location* sink = operands + action.sources;
  if (action.opens_round || action.bytes != bytes_ ||
      source_count_ + action.sources > kMostSources ||
      (bytes_ > 0 && (action.sinks != 1 || sink->base != kOutputBase)))
    return false;
  auto awaited = std::span(plan.flags).subspan(action.first_flag, action.awaited_flags);
  for (const Location& location : std::span(operands, action.sources)) {
    Source& source = sources_[source_count_++];
    source.offset_bytes = location.offset_bytes;
    source.output_offset_bytes = bytes_ > 0 ? sink->offset_bytes : 0;
    if (location.base == kInputBase) continue;
    if (awaited.empty() || awaited.front().base != location.base) return false;
    source.flag_offset_bytes = awaited.front().offset_bytes;
    source.member = awaited.front().member;
    awaited = awaited.subspan(1);
  }
  return true;
}

void ShortPlan::post(Board& board, const Call& call, std::uint64_t signature) const {
  if (!posts_) return;
  const std::uint64_t round = board.round();
  if (has_data_in_banks_) {
    copy_payload(board.banks().address_of(board.own_bank(round)) + posted_offset_bytes_,
                 call.input + posted_input_offset_bytes_, bytes_);
    board.post_bank(round, posted_flag_offset_bytes_, signature);
  } else {
    copy_few(board.flag_bank(round) + posted_offset_bytes_, call.input + posted_input_offset_bytes_,
             bytes_);
    board.post(round, posted_flag_offset_bytes_, signature);
  }
}

// After one exchange, the partner writes the bank that this rank wrote last. Asking for its lines
// beside the flag brings both in one journey. A wrong guess costs only the prefetch.
void ShortPlan::poll_flag_and_data(Board& board, const Source& source, int& spins) const {
  const std::uint64_t round = board.round();
  const std::byte* data = board.banks().address_of(board.own_bank(round - 1)) + source.offset_bytes;
  for (; spins > 0; --spins) {
    prefetch_for_reading(data, bytes_);
    if (board.find_post(round, source.flag_offset_bytes) != nullptr) return;
    relax_processor();
  }
}

bool ShortPlan::finish(Board& board, const Plan& plan, const Call& call, std::uint64_t signature,
                       int spins) const {
  const std::uint64_t round = board.round();
  std::array<const std::byte*, kMostSources> addresses;
  BankId bank;
  for (std::size_t index = 0; index < source_count_; ++index) {
    const Source& source = sources_[index];
    const std::byte*& address = addresses[index];
    if (source.flag_offset_bytes == kNoFlag) {
      address = call.input + source.offset_bytes;
    } else {
      if (polls_data_) poll_flag_and_data(board, source, spins);
      const Board::Flag* flag = board.find_post(round, source.flag_offset_bytes);
      if (flag == nullptr) {
        if (board.has_overflows() && board.find_in_overflow(round, source.member) != nullptr)
          return false;
        flag = board.spin_for_post(round, source.flag_offset_bytes, spins);
      }
      if (flag == nullptr || flag->signature != signature) return false;
      if (!plan.synchronizes) board.expect_next_post(round, source.flag_offset_bytes);
      if (has_data_in_banks_) bank = flag->bank();
      address =
          has_data_in_banks_ ? board.banks().address_of(bank) + source.offset_bytes : flag->data;
    }
    // A copy goes ahead while later posts are on their way. The executor may safely repeat it.
    std::byte* const sink = call.output + source.output_offset_bytes;
    if (reduces_ || bytes_ == 0 || sink == address) continue;
    has_data_in_banks_ ? copy_payload(sink, address, bytes_) : copy_few(sink, address, bytes_);
  }
  if (reduces_) {
    std::byte* const sink = call.output + sources_[0].output_offset_bytes;
    call.reducer->reduce(*call.reducer, addresses.data(), source_count_, &sink, 1, elements_);
  }
  if (plan.exchanges_banks) board.exchange_bank_for(bank);
  if (plan.synchronizes) board.note_all_reached(round);
  board.finish_round();
  return true;
}

}  // namespace ringrun::detail
