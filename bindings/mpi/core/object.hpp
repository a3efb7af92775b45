// What a handle points to. A predefined handle is a small number, and any other is the address of
// an object. The handle is one reference to it, so an operation under way outlives MPI_*_free.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "bindings/mpi/core/entry.hpp"

namespace ringrun::detail::mpi {

// The ABI reserves the first page for predefined handles.
inline constexpr std::uintptr_t kFirstAddress = 4096;

template <typename Handle>
std::uintptr_t number_of(Handle handle) {
  return reinterpret_cast<std::uintptr_t>(handle);
}

class AnyObject {
 public:
  AnyObject(const AnyObject&) = delete;
  AnyObject& operator=(const AnyObject&) = delete;

  bool is_live(Kind kind) const { return mark_ == mark_of(kind); }

  // A predefined object is not counted, which keeps atomic operations off the usual path.
  void make_predefined() { predefined_ = true; }
  bool is_predefined() const { return predefined_; }

  void retain() const {
    if (!predefined_) references_.fetch_add(1, std::memory_order_relaxed);
  }
  // True for the last reference. Acquires what the other owners released.
  bool release() const {
    return !predefined_ && references_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

  // Its handle as an int, for Fortran and MPICH's ABI. It is assigned on first use.
  int integer_handle();

 protected:
  explicit AnyObject(Kind kind) : mark_(mark_of(kind)) {}
  ~AnyObject() {
    mark_ = 0;
    if (integer_handle_.load(std::memory_order_relaxed) != 0) give_back_integer_handle();
  }

 private:
  static constexpr std::uint32_t mark_of(Kind kind) {
    return 0x52524d00 | static_cast<std::uint32_t>(kind);
  }
  void give_back_integer_handle() noexcept;

  volatile std::uint32_t mark_;  // volatile, or the destructor's store would be dropped
  bool predefined_ = false;
  std::atomic<int> integer_handle_ = 0;
  mutable std::atomic<std::int64_t> references_ = 0;
};

template <Kind kObjectKind>
struct Object : AnyObject {
  static constexpr Kind kKind = kObjectKind;

  Object() : AnyObject(kKind) {}
};

template <typename Handle>
Handle handle_of(AnyObject& object) {
  return reinterpret_cast<Handle>(&object);
}

template <typename Target>
class Ref {
 public:
  Ref() = default;
  explicit Ref(Target& target) : target_(&target) { target.retain(); }
  Ref(const Ref& other) : target_(other.target_) {
    if (target_ != nullptr) target_->retain();
  }
  Ref(Ref&& other) noexcept : target_(std::exchange(other.target_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(target_, other.target_);
    return *this;
  }
  ~Ref() {
    if (target_ != nullptr && target_->release()) delete target_;
  }

  template <typename... Arguments>
  static Ref create(Arguments&&... arguments) {
    return Ref(*new Target(std::forward<Arguments>(arguments)...));
  }

  Target* get() const { return target_; }
  Target* operator->() const { return target_; }
  Target& operator*() const { return *target_; }
  explicit operator bool() const { return target_ != nullptr; }

  // Drops the reference. If it was the last, returns the object for the caller to delete.
  Target* release() noexcept {
    Target* target = std::exchange(target_, nullptr);
    return target != nullptr && target->release() ? target : nullptr;
  }

  // Gives the program a reference of its own.
  template <typename Handle>
  void publish(Handle& handle) const {
    handle = handle_of<Handle>(*target_);
    target_->retain();
  }

 private:
  Target* target_ = nullptr;
};

// The object behind a handle that is not predefined, or null.
template <typename Target>
Target* find_object(void* handle) {
  auto* object = static_cast<AnyObject*>(handle);
  return number_of(handle) >= kFirstAddress && object->is_live(Target::kKind)
             ? static_cast<Target*>(object)
             : nullptr;
}

template <typename Target>
Target& object_of(void* handle) {
  auto* target = find_object<Target>(handle);
  if (target == nullptr) [[unlikely]] {
    fail_handle(Target::kKind);
  }
  return *target;
}

// Takes back the program's reference.
template <typename Target, typename Handle>
void free_handle(Handle& handle, Handle null_handle) {
  Target* target = &object_of<Target>(handle);
  handle = null_handle;
  if (target->release()) delete target;
}

// The state that an MPIX_ callback is given, which is destroyed with the callback's object.
class CallbackState {
 public:
  CallbackState() = default;
  CallbackState(void* state, MPIX_Destructor_function* destructor)
      : state_(state), destructor_(destructor) {}
  CallbackState(CallbackState&& other) noexcept
      : state_(other.state_), destructor_(std::exchange(other.destructor_, nullptr)) {}
  CallbackState& operator=(CallbackState other) noexcept {
    std::swap(state_, other.state_);
    std::swap(destructor_, other.destructor_);
    return *this;
  }
  ~CallbackState() {
    if (destructor_ != nullptr) destructor_(state_);
  }

  void* get() const { return state_; }

 private:
  void* state_ = nullptr;
  MPIX_Destructor_function* destructor_ = nullptr;
};

}  // namespace ringrun::detail::mpi
