#include "bindings/mpi/rma/service.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bindings/mpi/rma/channel.hpp"
#include "bindings/mpi/rma/lock_queue.hpp"
#include "bindings/mpi/rma/waiting.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::rma {
namespace {

Runs only_run_of(const FrameHeader& header) {
  return {static_cast<MPI_Count>(header.signature), static_cast<MPI_Count>(header.length_bytes), 1,
          0};
}

// An origin checks the range itself, except in a dynamic window.
bool is_in_window(const Window& window, const Runs& runs) {
  if (window.is_dynamic()) return window.attached.holds(runs);
  const ByteRange range = range_of(runs);
  return range.first >= 0 && range.end <= window.targets[window.rank].bytes;
}

// One copy cannot serve a datatype that joins attachments in different kinds of memory.
void check_one_kind(const Window& window, const Piece& piece, const Peer& origin) {
  const gpu::Context* const first = window.allocation_at(piece.first_byte()).context;
  for (const Runs& runs : piece.runs) {
    const ByteRange range = range_of(runs);
    for (const MPI_Count end : {range.first, range.end - 1}) {
      if (window.allocation_at(displace(piece.base, end)).context == first) continue;
      throw Error(
          Fault::unsupported,
          fmt::format("rank {} gave a target datatype that joins memory on a GPU with memory "
                      "elsewhere",
                      origin.rank()),
          "use a call for each", origin.rank());
    }
  }
}

FrameHeader answer_from(const Window& window, std::size_t bytes, Verb verb = Verb::answer) {
  FrameHeader header = window_frame(window.context, window.rank, verb);
  header.length_bytes = bytes;
  return header;
}

}  // namespace

Service& Service::of(Runtime& runtime) {
  std::unique_ptr<WindowHandler>& handler = runtime.messenger().window_handler();
  if (!handler) handler = std::make_unique<Service>(runtime);
  return static_cast<Service&>(*handler);
}

Service::Service(Runtime& runtime) : runtime_(runtime), chores_(runtime.messenger()) {}

void Service::remove(Window& window) noexcept {
  windows_.erase(window.context);
  for (const std::shared_ptr<Channel>& channel : window.channels) chores_.cancel(*channel);
  if (window.lock_queue) chores_.cancel(*window.lock_queue);
}

// A device may read memory again after the origin has its bytes, when it could be gone.
Responder& Service::responder_of(Peer& peer) {
  if (const auto found = responders_.find(peer.rank()); found != responders_.end()) {
    return found->second;
  }
  const bool lends_memory = runtime_.wiring().transport_to(peer.rank()) != TransportKind::verbs;
  return responders_.try_emplace(peer.rank(), peer, chores_, lends_memory).first->second;
}

void Service::take(Peer& peer, const Frame& frame, Arrival arrival) {
  const FrameHeader& header = frame.header;
  const Verb verb = verb_of(header);
  if (verb != Verb::put) device_puts_.finish();
  const auto found = windows_.find(header.context);
  if (found == windows_.end()) {
    // An unlock needs no answer, so MPI_Win_free can overtake it. So it can a lock that was given
    // up.
    if (verb < Verb::lock || arrival == Arrival::header) peer.refuse_frame(header);
    return peer.link()->release();
  }
  Window& window = *found->second;
  if (header.tag < 0 || header.tag >= window.size) peer.refuse_frame(header);
  if (arrival == Arrival::header) return peer.link()->recv_into(place_of(window, frame, peer));

  Channel* const channel = verb >= Verb::answer ? &window.channel_to(header.tag) : nullptr;
  if (verb <= Verb::compare_and_swap) {
    access(window, frame, peer);
  } else if (channel == nullptr) {
    synchronize(window, header, peer);
  } else if (verb == Verb::holders) {
    channel->take_holders(frame);
  } else {
    channel->take_answer(frame);
  }
  peer.link()->release();
  if (channel != nullptr) channel->advance();
}

// A put or an answer that is one run of host memory goes straight to its place.
std::byte* Service::place_of(Window& window, const Frame& frame, Peer& peer) {
  const FrameHeader& header = frame.header;
  std::byte* place = nullptr;
  if (header.flags == static_cast<std::uint8_t>(Verb::put)) {
    const Runs run = only_run_of(header);
    if (is_in_window(window, run)) place = displace(window.base, run.offset_bytes);
    if (window.allocation_at(place)) place = nullptr;
  } else if (verb_of(header) == Verb::answer) {
    place = window.channel_to(header.tag).place_of_answer();
  }
  return place != nullptr ? place : responder_of(peer).landing(frame.payload_bytes);
}

void Service::access(Window& window, const Frame& frame, Peer& peer) {
  const FrameHeader& header = frame.header;
  const Verb verb = verb_of(header);
  const Runs only_run = only_run_of(header);
  Piece piece{window.base, {&only_run, 1}, header.length_bytes};
  const std::byte* data = frame.payload;
  if ((header.flags & kHasRunList) != 0) {
    piece.runs = {reinterpret_cast<const Runs*>(frame.payload), header.signature};
    if (piece.runs.size_bytes() > frame.payload_bytes) peer.refuse_frame(header);
    data += piece.runs.size_bytes();
  }

  const auto outside = std::ranges::find_if_not(
      piece.runs, [&window](const Runs& runs) { return is_in_window(window, runs); });
  if (outside != piece.runs.end()) {
    if (!window.is_dynamic()) peer.refuse_frame(header);
    const bool is_answered = verb != Verb::put && verb != Verb::accumulate;
    FrameHeader refusal = answer_from(window, is_answered ? piece.bytes : 0, Verb::refusal);
    refusal.signature = outside->offset_bytes;
    return responder_of(peer).send(refusal);
  }

  if (window.has_gpu_memory && window.is_dynamic()) check_one_kind(window, piece, peer);
  if (const gpu::Allocation allocation = window.allocation_at(piece.first_byte())) [[unlikely]] {
    return access_on_gpu(window, header, piece, data, peer, allocation);
  }
  access_on_host(window, header, piece, data, peer);
}

// Nothing else can reach the memory between the copy and its return, since no member has mapped it.
void Service::access_on_gpu(Window& window, const FrameHeader& header, const Piece& piece,
                            const std::byte* data, Peer& peer, const gpu::Allocation& allocation) {
  const Verb verb = verb_of(header);
  if (verb == Verb::put) return device_puts_.put(allocation, piece, data);
  if (verb == Verb::get && piece.is_one_run()) {
    return responder_of(peer).send_from(
        answer_from(window, piece.bytes),
        std::make_unique<gpu::Download>(*allocation.context, piece.first_byte(), piece.bytes));
  }
  HostCopy copy(*allocation.context, piece);
  if (verb == Verb::get) {
    return responder_of(peer).send(answer_from(window, piece.bytes), piece.bytes,
                                   [&copy](std::byte* payload) { copy.piece().gather(payload); });
  }
  // The origin may act on an answer at once, so that waits until the GPU has the new value.
  std::vector<std::byte> previous(piece.bytes);
  bool has_changed = false;
  if (verb == Verb::compare_and_swap) {
    compare_and_swap(copy.piece().first_byte(), piece.bytes, data, data + piece.bytes,
                     previous.data());
    has_changed = std::memcmp(previous.data(), data + piece.bytes, piece.bytes) == 0;
  } else {
    const Update update = update_named(header.channel);
    copy.piece().accumulate(update, data, previous.data(), nullptr);
    has_changed = update.apply != nullptr;
  }
  if (has_changed) copy.write_back();
  if (verb == Verb::accumulate) return;
  responder_of(peer).send(answer_from(window, piece.bytes), piece.bytes, [&](std::byte* payload) {
    copy_data(payload, previous.data(), piece.bytes);
  });
}

void Service::access_on_host(Window& window, const FrameHeader& header, const Piece& piece,
                             const std::byte* data, Peer& peer) {
  const Verb verb = verb_of(header);
  if (verb == Verb::put) {
    if (data != piece.first_byte()) piece.scatter(data);
    return;
  }
  Responder& responder = responder_of(peer);
  const FrameHeader answer = answer_from(window, piece.bytes);
  if (verb == Verb::get && piece.is_one_run()) {
    responder.send_from(answer, piece.first_byte(), piece.bytes);
  } else if (verb == Verb::get) {
    responder.send(answer, piece.bytes, [&piece](std::byte* payload) { piece.gather(payload); });
  } else if (verb == Verb::compare_and_swap) {
    responder.send(answer, piece.bytes, [&](std::byte* payload) {
      const UpdateLock lock(window.control(), window.world_rank);
      compare_and_swap(piece.first_byte(), piece.bytes, data, data + piece.bytes, payload);
    });
  } else {
    accumulate(window, header, piece, data, responder);
  }
}

void Service::accumulate(Window& window, const FrameHeader& header, const Piece& piece,
                         const std::byte* operand, Responder& responder) {
  const Update update = update_named(header.channel);
  if (!piece.is_one_run() && scratch_.size() < piece.bytes) scratch_.resize(piece.bytes);
  const auto apply = [&](std::byte* previous) {
    const UpdateLock lock(window.control(), window.world_rank);
    piece.accumulate(update, operand, previous, scratch_.data());
  };
  if (verb_of(header) != Verb::accumulate)
    return responder.send(answer_from(window, piece.bytes), piece.bytes, apply);
  try {
    apply(nullptr);
  } catch (const Interrupted& error) {
    FrameHeader refusal = answer_from(window, 0);
    refuse_update(refusal, error.culprit());
    responder.send(refusal);
  }
}

void Service::synchronize(Window& window, const FrameHeader& header, Peer& peer) {
  const int sender = header.tag;
  const auto lock_type = static_cast<LockType>(header.channel);
  switch (verb_of(header)) {
    case Verb::flush:
      // The origin may go on to tell a rank that reads this memory directly.
      order_memory();
      return responder_of(peer).send(answer_from(window, kAcknowledgementBytes));
    case Verb::lock:
      if (!window.lock_queue) window.lock_queue = std::make_unique<LockQueue>(window);
      window.lock_queue->add(sender, lock_type, responder_of(peer));
      return chores_.schedule(*window.lock_queue);
    case Verb::unlock:
      if (window.control().leave(sender, lock_type)) wake_members(window);
      return;
    case Verb::ask_holders:
      if (window.lock_queue) window.lock_queue->keep_informed(sender);
      return;
    case Verb::post: return window.control().posted().add(sender);
    case Verb::complete: return window.control().completed().add(sender);
    default: peer.refuse_frame(header);
  }
}

}  // namespace ringrun::detail::mpi::rma
