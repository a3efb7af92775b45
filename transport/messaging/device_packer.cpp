#include "transport/messaging/device_packer.hpp"

#include <fmt/format.h>

#include <atomic>

#include "base/log.hpp"
#include "transport/messaging/frames.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostEarlyBytes = kTcpLimits.eager_message_bytes;

void tell_path_once(const gpu::Context& context, bool is_in_place) {
  static std::array<std::atomic<bool>, 2> has_told{};
  if (has_told[is_in_place ? 1 : 0].exchange(true, std::memory_order_relaxed)) return;
  log_verbose(
      is_in_place
          ? fmt::format("long messages on {} go by RDMA in place, through dma-buf", context.name())
          : fmt::format("buffers on {} go through pinned host memory", context.name()));
}

}  // namespace

DevicePacker::DevicePacker(const gpu::Allocation& allocation, const void* data, gpu::Layout* layout,
                           std::size_t bytes, gpu::Event program_work)
    : allocation_(allocation),
      data_(static_cast<std::byte*>(const_cast<void*>(data))),
      layout_(layout),
      bytes_(bytes),
      program_work_(std::move(program_work)) {}

bool DevicePacker::is_ready() {
  is_delayed_ = !program_work_.is_reached();
  return !is_delayed_;
}

std::string DevicePacker::describe_delay() const {
  return is_delayed_ ? "its own earlier work on " + allocation_.context->name() : "";
}

void DevicePacker::pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) {
  if (bytes == 0) return;
  if (!download_) {
    program_work_.wait();
    gpu::Context& context = *allocation_.context;
    tell_path_once(context, false);
    layout_ != nullptr ? download_.emplace(context, *layout_, bytes_)
                       : download_.emplace(context, data_, bytes_);
  }
  download_->read(offset_bytes, packed, bytes);
  if (offset_bytes + bytes == bytes_) download_.reset();
}

void DevicePacker::begin_upload() {
  program_work_.wait();
  gpu::Context& context = *allocation_.context;
  tell_path_once(context, false);
  layout_ != nullptr ? upload_.emplace(context, *layout_, bytes_)
                     : upload_.emplace(context, data_, bytes_);
  upload_->write(0, early_.data(), early_.size());
  early_ = {};
}

void DevicePacker::unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) {
  if (bytes == 0) return;
  if (!upload_) {
    if (offset_bytes == early_.size() && offset_bytes + bytes <= kMostEarlyBytes && !is_ready()) {
      early_.insert(early_.end(), packed, packed + bytes);
      return;
    }
    begin_upload();
  }
  upload_->write(offset_bytes, packed, bytes);
}

std::byte* DevicePacker::address_for(Link& link, bool is_written) {
  if (layout_ != nullptr || bytes_ < kLeastInPlaceBytes || !is_ready()) return nullptr;
  const bool is_in_allocation = bytes_ <= allocation_.bytes - std::size_t(data_ - allocation_.base);
  if (!std::exchange(has_asked_for_lease_, true) && is_in_allocation) {
    lease_ = link.lease(allocation_);
    if (lease_) tell_path_once(*allocation_.context, true);
  }
  is_written_in_place_ = lease_ && is_written;
  return lease_ ? data_ : nullptr;
}

void DevicePacker::finish() {
  if (!early_.empty()) begin_upload();
  if (upload_) upload_->finish();
  if (std::exchange(is_written_in_place_, false)) gpu::flush_rdma_writes(*allocation_.context);
  upload_.reset();
  download_.reset();
  lease_.reset();
}

std::unique_ptr<DevicePacker> packer_if_on_gpu(const void* data, std::size_t bytes,
                                               cu::Stream stream) {
  const gpu::Allocation allocation = bytes > 0 ? gpu::locate(data) : gpu::Allocation{};
  if (!allocation) return nullptr;
  return std::make_unique<DevicePacker>(allocation, data, nullptr, bytes,
                                        gpu::Event::after_program(*allocation.context, stream));
}

}  // namespace ringrun::detail
