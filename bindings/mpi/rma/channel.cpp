#include "bindings/mpi/rma/channel.hpp"

#include <fmt/format.h>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/rma/service.hpp"
#include "bindings/mpi/rma/waiting.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::rma {
namespace {

// A target may have to keep copies of the answers that an origin has asked for.
constexpr std::size_t kMostRequestedBytes = 2 << 20;

bool fetches(Verb verb) {
  return verb == Verb::get || verb == Verb::get_accumulate || verb == Verb::compare_and_swap;
}

bool moves_data(Verb verb) { return verb <= Verb::get_accumulate; }

}  // namespace

Channel::Channel(const Window& window, int rank)
    : window_(window),
      rank_(rank),
      peer_(environment.runtime->messenger().peer(window.world_rank_of(rank))),
      chores_(Service::of(*environment.runtime).chores()),
      exposure_(window.exposures.empty() ? Exposure{} : window.exposures[rank]),
      ring_(4) {}

void Channel::grow_ring() {
  std::vector<Transfer> larger(2 * ring_.size());
  for (std::uint64_t number = ended_; number < queued_; ++number) {
    larger[number & (larger.size() - 1)] = std::move(at(number));
  }
  ring_ = std::move(larger);
}

bool Channel::can_go_by_rdma(const Transfer& transfer) const {
  const BufferWalk& local = transfer.verb == Verb::put ? transfer.source : transfer.result;
  return (transfer.verb == Verb::put || transfer.verb == Verb::get) && !transfer.layout &&
         local.next_byte() != nullptr && transfer.offset_bytes >= exposure_.offsets.first &&
         transfer.offset_bytes + MPI_Count(transfer.unsent_bytes) <= exposure_.offsets.end;
}

void Channel::push(Transfer transfer) {
  const Verb verb = transfer.verb;
  transfer.goes_by_rdma = can_go_by_rdma(transfer);
  if (transfer.goes_by_rdma) {
    // A device that answers a read has put the writes before it in memory.
    unconfirmed_write_offset_bytes_.reset();
    if (verb == Verb::put) unconfirmed_write_offset_bytes_ = transfer.offset_bytes;
  } else if (fetches(verb) || verb == Verb::flush || verb == Verb::lock) {
    transfer.unanswered_bytes = fetches(verb) ? transfer.unsent_bytes : kAcknowledgementBytes;
    has_unconfirmed_frames_ = false;
    unconfirmed_write_offset_bytes_.reset();
  } else if (moves_data(verb)) {
    has_unconfirmed_frames_ = true;
  }
  if (queued_ - ended_ == ring_.size()) grow_ring();
  at(queued_++) = std::move(transfer);
  if (verb == Verb::get) after_gets_ = queued_;
  if (advance()) chores_.schedule(*this);
  peer_.note_movement();  // a thread that sleeps must now watch for this too
}

void Channel::lock(LockType type) {
  push({.verb = Verb::lock, .detail = static_cast<std::uint16_t>(type)});
}

// A get reads the target's memory for some time after its request, so these two wait for that.
void Channel::unlock(LockType type) {
  const bool must_confirm = has_unconfirmed_frames_ || unconfirmed_write_offset_bytes_;
  push({.verb = Verb::unlock, .detail = static_cast<std::uint16_t>(type), .follows = after_gets_});
  if (must_confirm) push({.verb = Verb::flush});
}

void Channel::complete() { push({.verb = Verb::complete, .follows = after_gets_}); }

void Channel::flush() {
  if (has_unconfirmed_frames_) {
    push({.verb = Verb::flush});
  } else if (unconfirmed_write_offset_bytes_) {
    push({.verb = Verb::get,
          .unsent_bytes = sizeof confirmation_,
          .offset_bytes = *unconfirmed_write_offset_bytes_,
          .result = BufferWalk(&confirmation_)});
  }
}

bool Channel::advance() {
  if (const Interruption why = interruption_of(window_)) [[unlikely]] {
    drop_hopeless_transfers(why);
  }
  Link* const link = peer_.link();
  if (link == nullptr) return true;
  end_transfers(*link);
  while (sent_ < queued_ && !awaits_grant_ && at(sent_).follows <= ended_ &&
         send(at(sent_), *link)) {
    Transfer& transfer = at(sent_++);
    transfer.ticket = transfer.goes_by_rdma ? rdma_->ticket() : link->zero_copy_begun();
    awaits_grant_ = transfer.verb == Verb::lock;
    peer_.note_movement();
    end_transfers(*link);
  }
  return ended_ < queued_;
}

// A lock may be held by a lost rank, or by one that has turned to recovery. Other transfers to a
// target that lives go on to their end.
[[gnu::noinline]] void Channel::drop_hopeless_transfers(Interruption why) {
  if (std::exchange(awaits_grant_, false)) {
    at(sent_ - 1).unanswered_bytes = 0;
    has_given_up_lock_ = true;
  }
  if (!has_given_up_lock_ && !peer_.is_lost()) return;
  reason_for_drops_ = why;
  if (peer_.is_lost()) sent_ = ended_;
  for (; sent_ < queued_; ++sent_) at(sent_) = {};
}

void Channel::end_transfers(const Link& link) {
  for (; ended_ < sent_; ++ended_) {
    Transfer& transfer = at(ended_);
    const bool has_left = transfer.goes_by_rdma
                              ? rdma_->has_ended(transfer.ticket)
                              : link.zero_copy_ended() >= transfer.ticket && link.drained();
    if (!has_left || transfer.unanswered_bytes > 0) return;
    transfer = {};
    peer_.note_movement();
  }
}

FrameHeader Channel::header_of(const Transfer& transfer) const {
  FrameHeader header = window_frame(window_.context, window_.rank, transfer.verb, transfer.detail);
  header.signature = transfer.offset_bytes;
  header.length_bytes = transfer.unsent_bytes;
  return header;
}

bool Channel::send(Transfer& transfer, Link& link) {
  if (transfer.goes_by_rdma) return send_by_rdma(transfer);
  if (!moves_data(transfer.verb)) return send_signal(transfer, link);
  while (transfer.unsent_bytes > 0) {
    if (fetches(transfer.verb) && requested_bytes_ >= kMostRequestedBytes) return false;
    const std::size_t bytes =
        transfer.layout ? send_run_list(transfer, link) : send_run(transfer, link);
    if (bytes == 0) return false;
    transfer.unsent_bytes -= bytes;
    if (fetches(transfer.verb)) requested_bytes_ += bytes;
    peer_.note_movement();
  }
  return true;
}

bool Channel::send_by_rdma(Transfer& transfer) try {
  if (rdma_ == nullptr) rdma_ = &environment.runtime->wiring().verbs()->remote_access(peer_.rank());
  BufferWalk& local = transfer.has_source ? transfer.source : transfer.result;
  while (transfer.unsent_bytes > 0) {
    const ExposedMemory remote{exposure_.base_address + transfer.offset_bytes, exposure_.keys};
    const std::size_t bytes = transfer.has_source
                                  ? rdma_->write(local.next_byte(), transfer.unsent_bytes, remote)
                                  : rdma_->read(local.next_byte(), transfer.unsent_bytes, remote);
    if (bytes == 0) return false;
    local.skip(bytes);
    transfer.offset_bytes += MPI_Count(bytes);
    transfer.unsent_bytes -= bytes;
    peer_.note_movement();
  }
  return true;
} catch (const Error& error) {
  // The link's guard reports that it is broken, once its peer asks it for a frame.
  if (!environment.runtime->options().continues_on_failure || error.culprit() != peer_.rank())
    throw;
  return false;
}

// A verb of one short frame. Only a compare-and-swap has a payload.
bool Channel::send_signal(Transfer& transfer, Link& link) {
  const std::size_t payload_bytes = 2 * transfer.unsent_bytes;
  std::byte* const payload = link.reserve(payload_bytes);
  if (payload == nullptr) return false;
  copy_data(payload, transfer.compared.data(), payload_bytes);
  link.commit(header_of(transfer), payload_bytes);
  requested_bytes_ += transfer.unanswered_bytes;
  return true;
}

std::size_t Channel::send_run(Transfer& transfer, Link& link) {
  FrameHeader header = header_of(transfer);
  std::size_t bytes = transfer.unsent_bytes;
  if (transfer.verb == Verb::put && transfer.source.next_byte() != nullptr) {
    bytes = send_part(link, header, transfer.source.next_byte(), bytes);
    transfer.source.skip(bytes);
  } else {
    // The target answers a get from its memory, however long that takes.
    if (transfer.verb != Verb::get) {
      const std::size_t most_bytes = std::min(link.max_frame_bytes(), kMostFrameBytes);
      bytes = std::min(bytes, most_bytes / transfer.element_bytes * transfer.element_bytes);
    }
    const std::size_t payload_bytes = transfer.has_source ? bytes : 0;
    std::byte* const payload = link.reserve(payload_bytes);
    if (payload == nullptr) return 0;
    if (transfer.has_source) transfer.source.pack(payload, bytes);
    header.length_bytes = bytes;
    link.commit(header, payload_bytes);
  }
  transfer.offset_bytes += MPI_Count(bytes);
  return bytes;
}

std::size_t Channel::send_run_list(Transfer& transfer, Link& link) {
  if (!run_list_) run_list_ = std::make_unique<RunList>();
  if (run_list_->runs().empty()) {
    run_list_->take(transfer.layout->cursor, transfer.offset_bytes, transfer.unsent_bytes,
                    transfer.element_bytes, std::min(link.max_frame_bytes(), kMostFrameBytes));
  }
  const std::span<const Runs> runs = run_list_->runs();
  const std::size_t bytes = run_list_->data_bytes();
  const std::size_t payload_bytes = runs.size_bytes() + (transfer.has_source ? bytes : 0);
  std::byte* const payload = link.reserve(payload_bytes);
  if (payload == nullptr) return 0;
  std::memcpy(payload, runs.data(), runs.size_bytes());
  if (transfer.has_source) transfer.source.pack(payload + runs.size_bytes(), bytes);
  FrameHeader header = header_of(transfer);
  header.flags |= kHasRunList;
  header.signature = runs.size();
  header.length_bytes = bytes;
  link.commit(header, payload_bytes);
  run_list_->clear();
  return bytes;
}

bool Channel::awaits_answer() {
  answered_ = std::max(answered_, ended_);
  while (answered_ < queued_ && at(answered_).unanswered_bytes == 0) ++answered_;
  return answered_ < queued_;
}

Transfer& Channel::answered_transfer() {
  if (!awaits_answer()) peer_.refuse_frame({.kind = kWindowFrame});
  return at(answered_);
}

void Channel::take_answer(const Frame& frame) {
  const std::size_t bytes = frame.header.length_bytes;
  const bool is_refusal = verb_of(frame.header) == Verb::refusal;
  if (is_refusal && frame.header.channel == kLostUpdater) {
    reason_for_drops_ = Interruption::loss_of(static_cast<int>(frame.header.signature));
  } else if (is_refusal && !refused_address_) {
    refused_address_ = frame.header.signature;
  }
  if (bytes == 0 || (has_given_up_lock_ && !awaits_answer())) return;
  Transfer& transfer = answered_transfer();
  if (bytes > transfer.unanswered_bytes) peer_.refuse_frame(frame.header);
  if (is_refusal) {
    transfer.result.skip(bytes);
  } else if (fetches(transfer.verb)) {
    transfer.result.unpack(frame.payload, bytes);
  } else if (transfer.verb == Verb::lock) {
    awaits_grant_ = has_asked_for_holders_ = false;
    holders_.clear();
  }
  transfer.unanswered_bytes -= bytes;
  requested_bytes_ -= bytes;
  if (transfer.unanswered_bytes == 0) transfer.result.finish();
}

void Channel::take_holders(const Frame& frame) {
  const auto* const ranks = reinterpret_cast<const int*>(frame.payload);
  const std::size_t holder_count = frame.payload_bytes / sizeof *ranks;
  holders_.assign(ranks, ranks + holder_count);
}

// The reply to the question counts as movement, so the wait is described again once it is here.
Wait Channel::describe_wait() {
  if (!awaits_grant_) return describe_wait_for(window_, "answer from", {rank_});
  if (!std::exchange(has_asked_for_holders_, true)) {
    peer_.send_control(window_frame(window_.context, window_.rank, Verb::ask_holders));
  }
  return describe_lock_wait(window_, rank_, holders_);
}

void Channel::check_refusal() {
  reason_for_drops_.throw_if_any();
  if (!refused_address_) return;
  const std::uint64_t address = *std::exchange(refused_address_, std::nullopt);
  fail(MPI_ERR_RMA_RANGE,
       fmt::format("an access at address {:#x} of the window's rank {} went to memory that is not "
                   "attached there",
                   address, rank_));
}

}  // namespace ringrun::detail::mpi::rma
