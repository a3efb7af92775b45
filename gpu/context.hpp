// What ringrun keeps for each CUDA context: streams, and pools of events and pinned memory.
//
// None of it is ever given back to the driver. Freeing would wait for the program's kernels, and a
// program may reset its GPU at any time, which frees it all. A reset context counts as a new one.
#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gpu/driver.hpp"

namespace ringrun::detail::gpu {

// The library's own streams in a context. They have the highest priority and wait for no other
// stream, so the host orders them after the program's work: see Event::after_program().
enum class Lane : std::uint8_t { download, upload, compute };

class Context {
 public:
  static Context& of(cu::Context handle);
  static Context& primary(int ordinal);

  Context(cu::Context handle, unsigned long long id);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // Makes the context current on this thread, and then restores the program's. Calls within it do
  // not spoil a graph that the program is capturing on another stream.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    int capture_mode_ = cu::kRelaxedCapture;  // while the scope lasts, the program's
  };

  cu::Context handle() const noexcept { return handle_; }
  int ordinal() const noexcept { return ordinal_; }
  // The same in all processes, whatever CUDA_VISIBLE_DEVICES says.
  const cu::Uuid& uuid() const noexcept { return uuid_; }
  const std::string& name() const noexcept { return name_; }  // "GPU 1 (0000:3B:00.0)"
  int attribute(int which) const;
  cu::Stream stream(Lane lane) const noexcept { return streams_[std::size_t(lane)]; }
  // False once the program has destroyed or reset it.
  bool is_alive() const noexcept;

  // Throws "cannot <action> on GPU 1 (...): CUDA_ERROR_...".
  void check(cu::Result result, std::string_view action) const {
    if (result != cu::kSuccess) [[unlikely]]
      fail(result, action);
  }

  // Queues a copy. Each end is device memory or pinned.
  void copy(Lane lane, void* to, const void* from, std::size_t bytes) const;
  // For a destructor: calls `release` in the context, unless that is gone and has freed it all.
  void give_back(cu::Result (*release)(cu::Address), cu::Address address) const noexcept;

 private:
  friend class Event;
  friend class PinnedBuffer;

  [[noreturn]] void fail(cu::Result result, std::string_view action) const;

  cu::Context handle_;
  unsigned long long id_;
  int ordinal_ = 0;
  cu::Uuid uuid_{};
  std::string name_ = "a GPU";
  std::array<cu::Stream, 3> streams_{};
  Context* older_ = nullptr;

  std::mutex pools_mutex_;
  std::vector<cu::Event> spare_events_;
  std::array<std::vector<std::byte*>, 64> spare_pinned_;  // by the size's power of two
};

// A point in a stream. One that is empty has been reached.
class Event {
 public:
  Event() = default;
  Event(Event&& other) noexcept { swap(other); }
  Event& operator=(Event&& other) noexcept {
    Event(std::move(other)).swap(*this);
    return *this;
  }
  ~Event() { release(); }

  // After all that is queued on the lane so far.
  static Event after(Context& context, Lane lane);
  // After all that the program has queued on its stream so far. A default stream is that of
  // `context`. Throws Fault::invalid_argument if the stream is being captured into a graph.
  static Event after_program(Context& context, cu::Stream stream);

  // Both throw if the GPU has failed. A wait loop that polls the first must also call
  // Messenger::poll_again_soon(), since no descriptor wakes it.
  bool is_reached();
  void wait();
  // For those who give up: afterwards the work before it touches no buffer, failed or not.
  void settle() noexcept;

 private:
  Event(Context& context, cu::Stream stream);
  void release() noexcept;
  void swap(Event& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(event_, other.event_);
  }

  Context* context_ = nullptr;
  cu::Event event_ = nullptr;
};

// Page-locked host memory from the context's pool. No copy may be using it when it is destroyed.
class PinnedBuffer {
 public:
  PinnedBuffer() = default;
  PinnedBuffer(Context& context, std::size_t bytes);
  PinnedBuffer(PinnedBuffer&& other) noexcept { swap(other); }
  PinnedBuffer& operator=(PinnedBuffer&& other) noexcept {
    PinnedBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~PinnedBuffer();

  std::byte* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return bytes_; }

 private:
  void swap(PinnedBuffer& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
  }

  Context* context_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace ringrun::detail::gpu
