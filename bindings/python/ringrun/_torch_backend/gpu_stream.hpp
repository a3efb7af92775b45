// The stream on which all of a group's work on GPU memory runs: the library's, and staging copies.
#pragma once

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <mutex>
#include <optional>

#include "error.hpp"

namespace ringrun::pytorch {

// A call's place between the program's streams and the group's. The call sees what the program
// had queued on its current stream. Once finish() has returned, every stream sees the result, and
// the tensors may be freed.
class StreamOrder {
 public:
  explicit StreamOrder(c10::Stream groups) : stream_(groups), is_ready_(groups.device_type()) {
    is_ready_.record(c10::impl::VirtualGuardImpl(groups.device_type()).getStream(groups.device()));
  }

  const c10::Stream& stream() const { return stream_; }
  // Not before it is this call's turn, or earlier calls would wait for the program's later work.
  void begin() const { is_ready_.block(stream_); }
  void finish() const { stream_.synchronize(); }

 private:
  c10::Stream stream_;
  c10::Event is_ready_;
};

class GpuStream {
 public:
  // The first call chooses the group's GPU.
  c10::Stream on(c10::Device device, ringrun_comm* comm) {
    const std::lock_guard lock(mutex_);
    if (!stream_) {
      const c10::Stream stream =
          c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, true);
      if (const int status = ringrun_comm_set_stream(comm, stream.native_handle()))
        throw latest_error(status);
      stream_ = stream;
    }
    TORCH_CHECK_VALUE(stream_->device() == device, "this rank has used the group on ",
                      stream_->device(), ", but this tensor is on ", device,
                      "; make a group for each GPU");
    return *stream_;
  }

 private:
  std::mutex mutex_;
  std::optional<c10::Stream> stream_;
};

}  // namespace ringrun::pytorch
