// Actions that receive or send. They go a frame at a time: an inbound frame is reduced where it
// arrived, straight into the next link's buffer.
#include <algorithm>

#include "collectives/engine/executor.hpp"

namespace ringrun::detail {
namespace {

bool awaits_grants(const Action& action) {
  return action.to->peer().limits().direct_frames_await_grants;
}

}  // namespace

bool Executor::run_linked(const Action& action, Cursor& cursor, std::size_t bytes) {
  if (bytes == 0) {
    const bool stands_for_step = cursor.tile * plan_->tile_bytes >= action.empty_from_bytes;
    const bool peer_has_this_tile = cursor.tile == 0 || !plan_->has_private_counts;
    return !stands_for_step || !peer_has_this_tile || pass_empty_frame(action, cursor);
  }
  if (action.to == nullptr) return produce(action, cursor, bytes);
  if (action.always_builds_frames) [[unlikely]] {
    cursor.builds_frames = true;
    return produce(action, cursor, bytes);
  }

  // Bytes that end up in memory anyway are sent from there if the link can do so without a copy.
  Link* link = action.to->peer().link();
  if (link == nullptr) return false;
  std::byte* const* operands = resolve(action, 0);
  if (action.sources == 1 && action.from == nullptr) {
    const std::byte* source = operands[0];
    return send_ready(action, cursor, source, bytes) &&
           (action.sinks == 0 || produce(action, cursor, bytes));
  }
  const std::byte* sink = action.sinks > 0 ? operands[action.sources] : nullptr;
  if (cursor.produced_bytes == 0)
    cursor.builds_frames = sink == nullptr || !link->moves_directly(sink, bytes);
  if (cursor.builds_frames) return produce(action, cursor, bytes);
  const bool is_whole = produce(action, cursor, bytes);
  // Each direct frame costs a grant, so a final result waits until its whole tile is ready.
  if (!is_whole && awaits_grants(action) && !action.sends_partial_result) return false;
  return send_ready(action, cursor, sink, cursor.produced_bytes) && cursor.sent_bytes == bytes;
}

bool Executor::pass_empty_frame(const Action& action, Cursor& cursor) {
  if (action.from != nullptr && !cursor.has_taken_empty_frame) {
    Frame frame;
    if (!action.from->peek(frame, {})) return false;
    check_frame(action, frame.header);
    action.from->consume(frame, 0);
    cursor.has_taken_empty_frame = true;
    group_.messenger->note_movement();
  }
  if (action.to == nullptr) return true;
  Link* link = action.to->open_link(plan_->least_window_bytes);
  if (link == nullptr ||
      !link->send_from(action.to->header(agreement_.signature(), action.step_bytes), nullptr, 0))
    return false;
  action.to->note_sent(0);
  return true;
}

// Fills the action's sinks in memory, and its link too if the cursor builds frames.
bool Executor::produce(const Action& action, Cursor& cursor, std::size_t bytes) {
  const bool builds_frames = cursor.builds_frames;
  const std::size_t unit_bytes = plan_->frame_unit_bytes;
  while (cursor.produced_bytes < bytes) {
    std::size_t part_bytes = bytes - cursor.produced_bytes;
    std::byte** operands = resolve(action, cursor.produced_bytes);
    std::byte** sinks = operands + action.sources;
    const bool is_copy = action.sources == 1;
    const std::byte* copied = is_copy && action.from == nullptr ? operands[0] : nullptr;
    if (!zero_copy_sends_.empty() && !may_overwrite(sinks, action.sinks, part_bytes, copied))
      return false;

    Frame frame;
    if (action.from != nullptr) {
      const auto landing =
          is_copy && action.sinks > 0 ? std::span(sinks[0], part_bytes) : std::span<std::byte>();
      if (!action.from->peek(frame, landing)) return false;
      check_frame(action, frame.header);
      operands[action.link_source] = const_cast<std::byte*>(frame.payload);
      part_bytes = std::min(part_bytes, frame.payload_bytes);
    }
    Link* link = nullptr;
    if (builds_frames) {
      link = action.to->open_link(plan_->least_window_bytes);
      if (link == nullptr) return false;
      if (part_bytes > link->max_frame_bytes())
        part_bytes = link->max_frame_bytes() / unit_bytes * unit_bytes;
      sinks[action.sinks] = link->reserve(part_bytes);
      if (sinks[action.sinks] == nullptr) return false;
    }
    combine(operands, action.sources, action.sinks + (builds_frames ? 1 : 0), part_bytes);
    if (builds_frames) {
      link->commit(action.to->header(agreement_.signature(), action.step_bytes), part_bytes);
      action.to->note_sent(part_bytes);
      has_used_rendezvous_ |= part_bytes > link->max_eager_bytes();
    }
    if (action.from != nullptr) action.from->consume(frame, part_bytes);
    cursor.produced_bytes += part_bytes;
    group_.messenger->note_movement();
  }
  return true;
}

// Sends `data` up to `ready_bytes`. Returns whether it got there.
bool Executor::send_ready(const Action& action, Cursor& cursor, const std::byte* data,
                          std::size_t ready_bytes) {
  const std::size_t unit_bytes = plan_->frame_unit_bytes;
  const auto within = [unit_bytes](std::size_t bytes, std::size_t most_bytes) {
    return bytes <= most_bytes ? bytes : most_bytes / unit_bytes * unit_bytes;
  };
  while (cursor.sent_bytes < ready_bytes) {
    Link* link = action.to->open_link(plan_->least_window_bytes);
    if (link == nullptr) return false;
    const std::byte* part = data + cursor.sent_bytes;
    const std::size_t frame_bytes =
        std::max(action.to->peer().limits().stream_frame_bytes, plan_->long_frame_bytes);
    std::size_t bytes = within(ready_bytes - cursor.sent_bytes, frame_bytes);
    const bool is_direct = link->moves_directly(part, bytes) &&
                           !(action.sends_partial_result && awaits_grants(action));
    if (!is_direct) bytes = within(bytes, link->max_frame_bytes());
    const std::uint64_t begun_before = link->zero_copy_begun();
    const FrameHeader header = action.to->header(agreement_.signature(), action.step_bytes);
    if (is_direct || copier_ == nullptr ? !link->send_from(header, part, bytes)
                                        : !send_copy(*link, header, part, bytes))
      return false;
    if (link->zero_copy_begun() > std::max(begun_before, link->zero_copy_ended())) {
      drop_ended_zero_copy_sends();
      zero_copy_sends_.push_back({part, bytes, link, link->zero_copy_begun()});
    }
    has_used_rendezvous_ |= is_direct || bytes > link->max_eager_bytes();
    action.to->note_sent(bytes);
    cursor.sent_bytes += bytes;
    group_.messenger->note_movement();
  }
  return true;
}

[[gnu::noinline]] bool Executor::send_copy(Link& link, const FrameHeader& header,
                                           const std::byte* data, std::size_t bytes) {
  std::byte* const room = link.reserve(bytes);
  if (room == nullptr) return false;
  copier_->copy(room, data, bytes);
  link.commit(header, bytes);
  return true;
}

void Executor::check_frame(const Action& action, const FrameHeader& header) const {
  const int sender = action.from->peer().rank();
  agreement_.check(header.signature, sender);
  if (header.length_bytes != action.step_bytes)
    agreement_.refuse_size(sender, header.length_bytes, action.step_bytes);
}

// Whether no zero-copy send still reads the sinks. One that equals `copied` will not be written.
[[gnu::noinline]] bool Executor::may_overwrite(std::byte* const* sinks, std::size_t count,
                                               std::size_t bytes, const std::byte* copied) {
  drop_ended_zero_copy_sends();
  for (const std::byte* sink : std::span(sinks, count)) {
    const auto overlaps = [&](const ZeroCopySend& send) {
      return send.data < sink + bytes && sink < send.data + send.bytes;
    };
    if (sink != copied && std::ranges::any_of(zero_copy_sends_, overlaps)) return false;
  }
  return true;
}

void Executor::drop_ended_zero_copy_sends() {
  std::erase_if(zero_copy_sends_, [](const ZeroCopySend& send) {
    return send.link->zero_copy_ended() >= send.number;
  });
}

}  // namespace ringrun::detail
