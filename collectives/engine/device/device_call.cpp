#include "collectives/engine/device/device_call.hpp"

#include <algorithm>

namespace ringrun::detail {
namespace {

// Calls visit(location, chunk, is_sink) for each operand of the action in a buffer on the device.
template <typename Visit>
void for_each_on_device(Plan& plan, const Action& action, const Call& call,
                        const std::array<Residence, 2>& residences, Visit visit) {
  for (std::uint32_t index = 0; index < action.sources + action.sinks; ++index) {
    Location& location = plan.locations[action.first_location + index];
    if (index == action.link_source || location.base > kOutputBase) continue;
    const Side side = location.base == kInputBase ? kInputSide : kOutputSide;
    if (!residences[side].allocation) continue;
    const cu::Address start = cu::address_of(side == kInputSide ? call.input : call.output);
    visit(location, std::span(cu::pointer_to(start + location.offset_bytes), action.bytes),
          index >= action.sources);
  }
}

// For a call in place, whose schedule may name the same bytes as input and as output.
bool overlaps_even_buffer(const CallBuffers& buffers, Side side, Window::Chunk chunk) {
  const std::span first = buffers.block(side, 0);
  const cu::Address start = cu::address_of(first.data());
  return cu::address_of(chunk.data()) < start + buffers.blocks(side) * first.size() &&
         start < cu::address_of(chunk.data()) + chunk.size() && buffers.blocks(side) > 0;
}

Window::Contents contents_of(Plan& plan, const Call& call, const Group& group,
                             const std::array<Residence, 2>& residences) {
  const CallBuffers buffers(call, group.rank, group.size());
  Window::Contents contents{.may_join = !residences[kInputSide].is_elsewhere &&
                                        !residences[kOutputSide].is_elsewhere};
  const auto belongs_to = [&](Side side, const Location& location, Window::Chunk chunk) {
    if (buffers.blocks(side) == 0) return false;
    return location.base == (side == kInputSide ? kInputBase : kOutputBase) ||
           (call.uneven == nullptr && overlaps_even_buffer(buffers, side, chunk));
  };
  for (const Action& action : plan.actions) {
    const std::byte* copied = nullptr;
    for_each_on_device(
        plan, action, call, residences,
        [&](const Location& location, Window::Chunk chunk, bool is_sink) {
          contents.used.push_back(chunk);
          if (!is_sink && action.sources == 1) copied = chunk.data();
          if (!is_sink && belongs_to(kInputSide, location, chunk))
            contents.downloads.push_back(chunk);
          if (is_sink && chunk.data() != copied && belongs_to(kOutputSide, location, chunk))
            contents.uploads.push_back(chunk);
        });
  }
  return contents;
}

}  // namespace

DeviceCall::DeviceCall(const std::array<Residence, 2>& residences, cu::Stream stream)
    : residences_(residences),
      context_(*residences[residences[kInputSide].allocation ? kInputSide : kOutputSide]
                    .allocation.context) {
  stream_arrivals_[0] = gpu::Event::after_program(context_, stream);
  // Each GPU has a default stream of its own.
  gpu::Context* other = residences[kOutputSide].allocation.context;
  if (other != nullptr && other != &context_)
    stream_arrivals_[1] = gpu::Event::after_program(*other, stream);
}

bool DeviceCall::has_stream_arrived() {
  return std::ranges::all_of(stream_arrivals_, &gpu::Event::is_reached);
}

void DeviceCall::start_plan(const Plan& plan, const Call& call, const Group& group,
                            Executor& executor) {
  // An imported schedule may run on a copy in host memory.
  auto residences = locate_on_device(call, group.rank, group.size());
  // Its schedule may call the one buffer the input on any rank.
  if (call.collective == Collective::broadcast) residences[kInputSide] = residences[kOutputSide];
  leased_ = LeasedBuffers::lease(plan, call, residences);
  if (leased_) {
    executor.start(plan, call.input, call.output, nullptr);
    return executor.set_copier(*leased_);
  }
  plan_ = plan;
  plan_.takes_fast_path = false;
  plan_.overflow_bytes.reset();
  Window& window = window_.emplace(context_, contents_of(plan_, call, group, residences),
                                   plan.tiles, plan.tile_bytes, Window::kMostStages);
  for (const Action& action : plan_.actions) {
    for_each_on_device(plan_, action, call, residences,
                       [&window](Location& location, Window::Chunk chunk, bool /*is_sink*/) {
                         location.offset_bytes = chunk.empty() ? 0 : window.offset_of(chunk.data());
                       });
  }
  const std::byte* input = call.input;
  std::byte* output = call.output;
  if (residences[kInputSide].allocation) {
    input = window.data();
    plan_.input_tile_mask = window.tile_mask();
  }
  if (residences[kOutputSide].allocation) {
    output = window.data();
    plan_.output_tile_mask = window.tile_mask();
  }
  executor.start(plan_, input, output, call.reducer);
}

bool DeviceCall::advance_plan(Executor& executor, Messenger& messenger) {
  if (leased_) return executor.advance();
  const Window::IsFree is_free = [&executor](std::byte* data, std::size_t bytes) {
    return !executor.is_sending_from(data, bytes);
  };
  if (window_->advance(is_free)) messenger.note_movement();
  if (!has_plan_ended_) {
    has_plan_ended_ = executor.advance_up_to(window_->ready_tiles());
    window_->finish_tiles(executor.finished_tiles());
    if (window_->advance(is_free)) messenger.note_movement();
  }
  return has_plan_ended_ && window_->is_drained();
}

void DeviceCall::open_segments(const Call& call, const Group& group, std::size_t segments,
                               std::size_t segment_bytes) {
  constexpr std::size_t kStages = 2;  // segments are long
  const CallBuffers buffers(call, group.rank, group.size());
  Window::Contents contents;
  for (const Side side : kSides) {
    for (int index = 0; index < buffers.blocks(side) && residences_[side].allocation; ++index) {
      contents.used.push_back(buffers.block(side, index));
      (side == kInputSide ? contents.downloads : contents.uploads).push_back(contents.used.back());
    }
  }
  segment_bytes_ = segment_bytes;
  window_.emplace(context_, std::move(contents), segments, segment_bytes, kStages);
}

std::byte* DeviceCall::segment_of(Side side, const std::byte* block,
                                  std::size_t segment) const noexcept {
  if (residences_[side].allocation) return window_->tile_of(block, segment);
  return const_cast<std::byte*>(block) + segment * segment_bytes_;
}

bool DeviceCall::awaits_gpu() const noexcept {
  return (ipc && ipc->awaits_gpu()) || (window_ && window_->awaits_gpu());
}

void DeviceCall::release() noexcept {
  ipc.reset();
  window_.reset();
  leased_.reset();
}

gpu::PinnedBuffer DeviceCall::withdraw() noexcept {
  if (ipc) ipc->withdraw();
  gpu::PinnedBuffer memory = window_ ? window_->take_memory() : gpu::PinnedBuffer();
  release();
  return memory;
}

}  // namespace ringrun::detail
