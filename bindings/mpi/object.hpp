// What a handle points to. A predefined handle is a small number, and any other is the address of
// an object. The handle is one reference to it, so an operation under way outlives MPI_*_free.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "bindings/mpi/entry.hpp"

namespace ringrun::detail::mpi {

// The ABI reserves the first page for predefined handles.
inline constexpr std::uintptr_t kFirstAddress = 4096;

template <typename Handle>
std::uintptr_t number_of(Handle handle) {
  return reinterpret_cast<std::uintptr_t>(handle);
}

// A kind's value is its error class. It is also part of the magic number that marks a live object.
enum class Kind : std::uint32_t {
  comm = MPI_ERR_COMM,
  datatype = MPI_ERR_TYPE,
  error_handler = MPI_ERR_ERRHANDLER,
  group = MPI_ERR_GROUP,
  info = MPI_ERR_INFO,
  op = MPI_ERR_OP,
  request = MPI_ERR_REQUEST,
};

[[noreturn]] void fail_handle(Kind kind);

template <Kind kObjectKind>
class Object {
 public:
  static constexpr Kind kKind = kObjectKind;

  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object() { mark_ = 0; }

  bool is_live() const { return mark_ == kMark; }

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

 private:
  static constexpr std::uint32_t kMark = 0x52524d00 | static_cast<std::uint32_t>(kKind);

  volatile std::uint32_t mark_ = kMark;  // volatile, or the destructor's store would be dropped
  bool predefined_ = false;
  mutable std::atomic<std::int64_t> references_ = 0;
};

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

  static Ref create() { return Ref(*new Target); }

  Target* get() const { return target_; }
  Target* operator->() const { return target_; }
  Target& operator*() const { return *target_; }

  // Drops the reference. If it was the last, returns the object for the caller to delete.
  Target* release() noexcept {
    Target* target = std::exchange(target_, nullptr);
    return target != nullptr && target->release() ? target : nullptr;
  }

  // Gives the program a reference of its own.
  template <typename Handle>
  void publish(Handle* handle) const {
    required(handle, "the pointer to the result") = reinterpret_cast<Handle>(target_);
    target_->retain();
  }

 private:
  Target* target_ = nullptr;
};

// The object behind a handle that is not predefined, or null.
template <typename Target, typename Handle>
Target* find_object(Handle handle) {
  auto* target = reinterpret_cast<Target*>(handle);
  return number_of(handle) >= kFirstAddress && target->is_live() ? target : nullptr;
}

template <typename Target, typename Handle>
Target& object_of(Handle handle) {
  auto* target = find_object<Target>(handle);
  if (target == nullptr) [[unlikely]] {
    fail_handle(Target::kKind);
  }
  return *target;
}

// Takes back the program's reference.
template <typename Target, typename Handle>
void free_handle(Handle* handle, Handle null_handle) {
  if (number_of(required(handle)) < kFirstAddress) {
    fail(static_cast<int>(Target::kKind), "a null or predefined handle cannot be freed");
  }
  Target* target = &object_of<Target>(*handle);
  *handle = null_handle;
  if (target->release()) delete target;
}

// Null if the info object has no such hint. `info` may be MPI_INFO_NULL.
const std::string* hint_value(MPI_Info info, std::string_view key);

}  // namespace ringrun::detail::mpi
