// ringrun for C++20. ringrun.h states the rules for errors, requests, buffers and threads.
//
// A buffer is anything that std::span can view: a span, a vector, an array. Counts are in
// elements. A call that fails throws ringrun::Error.
#pragma once

#include <exception>
#include <ringrun/cxx/communicator.hpp>

namespace ringrun {

// Elements, not initialised, that move with no copy. They may outlive their runtime.
template <typename T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;

  T* data() const noexcept { return static_cast<T*>(memory_.get()); }
  std::size_t size() const noexcept { return data() == nullptr ? 0 : size_; }
  T* begin() const noexcept { return data(); }
  T* end() const noexcept { return data() + size(); }
  T& operator[](std::size_t index) const noexcept { return data()[index]; }

 private:
  friend class Runtime;
  struct Free {
    impl::RuntimeSlot runtime;
    void operator()(void* memory) const noexcept { ringrun_free(*runtime, memory); }
  };

  std::unique_ptr<void, Free> memory_;
  std::size_t size_ = 0;
};

// Keeps a program's own memory within reach of an RDMA device. Destroy it before that memory.
class [[nodiscard]] Registration {
 private:
  friend class Runtime;
  impl::Owner<void> memory_;
};

// Membership of the job. With no launcher, that is a job of one.
class Runtime {
 public:
  explicit Runtime(Threading threading = Threading::single) {
    impl::check(ringrun_init(static_cast<unsigned>(threading), runtime_.get()));
  }
  Runtime(const ringrun_kv_store& store, int rank, int size,
          Threading threading = Threading::single) {
    impl::check(ringrun_init_with_store(static_cast<unsigned>(threading), &store, rank, size,
                                        runtime_.get()));
  }
  Runtime(Runtime&&) noexcept = default;
  Runtime& operator=(Runtime&&) = delete;

  // Waits for all ranks. During stack unwinding it fails the job instead, because the other ranks
  // may be waiting for this one in a collective.
  ~Runtime() {
    if (handle() == nullptr) return;
    if (std::uncaught_exceptions() > exceptions_at_start_) {
      abandon();
    } else {
      ringrun_finalize(take());
    }
  }

  // What the destructor does, but with its error thrown.
  void finalize() { impl::check(ringrun_finalize(take())); }
  void abandon() noexcept { ringrun_abandon(take()); }
  [[noreturn]] void abort(int exit_status) const { ringrun_abort(handle(), exit_status); }

  Communicator world() const { return Communicator({runtime_, ringrun_world(handle()), nullptr}); }
  ringrun_runtime* handle() const noexcept { return runtime_ ? *runtime_ : nullptr; }

  template <typename T>
  Buffer<T> allocate(std::size_t count) const {
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) {
      throw Error(ErrorCode::out_of_memory,
                  "cannot allocate " + std::to_string(count) + " elements");
    }
    void* memory = nullptr;
    impl::check(ringrun_alloc_aligned(handle(), count * sizeof(T), alignof(T), &memory));
    Buffer<T> buffer;
    buffer.memory_ = {memory, {runtime_}};
    buffer.size_ = count;
    return buffer;
  }

  template <impl::Output Range>
  Registration register_memory(Range&& memory) const {
    impl::check(ringrun_register(handle(), std::data(memory), impl::bytes_in(memory)));
    Registration registration;
    registration.memory_ = {runtime_, std::data(memory), [](ringrun_runtime* runtime, void* start) {
                              ringrun_deregister(runtime, start);
                            }};
    return registration;
  }

 private:
  ringrun_runtime* take() noexcept {
    return runtime_ ? std::exchange(*runtime_, nullptr) : nullptr;
  }

  impl::RuntimeSlot runtime_ = std::make_shared<ringrun_runtime*>(nullptr);
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace ringrun
