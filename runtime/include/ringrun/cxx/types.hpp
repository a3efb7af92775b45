// Part of <ringrun/ringrun.hpp>: errors, element types and operators.
#pragma once

#include <ringrun/ringrun.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ringrun {

enum class ErrorCode {
  invalid_argument = RINGRUN_ERROR_INVALID_ARGUMENT,
  system = RINGRUN_ERROR_SYSTEM,
  out_of_memory = RINGRUN_ERROR_OUT_OF_MEMORY,
  peer_failed = RINGRUN_ERROR_PEER_FAILED,
  mismatch = RINGRUN_ERROR_MISMATCH,
  timeout = RINGRUN_ERROR_TIMEOUT,
  truncated = RINGRUN_ERROR_TRUNCATED,
  unsupported = RINGRUN_ERROR_UNSUPPORTED,
  internal = RINGRUN_ERROR_INTERNAL,
  revoked = RINGRUN_ERROR_REVOKED,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, int culprit = -1, bool recoverable = false)
      : std::runtime_error(message), code_(code), culprit_(culprit), recoverable_(recoverable) {}

  ErrorCode code() const noexcept { return code_; }
  int culprit() const noexcept { return culprit_; }  // the world rank at fault, or -1
  // A revocation, or a lost rank in a job that goes on: see Communicator::shrink.
  bool is_recoverable() const noexcept { return recoverable_; }

 private:
  ErrorCode code_;
  int culprit_;
  bool recoverable_;
};

enum class Op {
  sum = RINGRUN_SUM,
  product = RINGRUN_PRODUCT,
  min = RINGRUN_MIN,
  max = RINGRUN_MAX,
  average = RINGRUN_AVERAGE,
  bit_and = RINGRUN_BIT_AND,
  bit_or = RINGRUN_BIT_OR,
  bit_xor = RINGRUN_BIT_XOR,
  logical_and = RINGRUN_LOGICAL_AND,
  logical_or = RINGRUN_LOGICAL_OR,
  logical_xor = RINGRUN_LOGICAL_XOR,
};

enum class Threading : unsigned {
  single = 0,
  multiple = RINGRUN_THREADS,
  progress_thread = RINGRUN_PROGRESS_THREAD,
};

struct Float16 {
  std::uint16_t bits;
};

struct BFloat16 {
  std::uint16_t bits;
};

// The ringrun_type of T. Specialise it for another library's 16-bit float.
template <typename T>
inline constexpr ringrun_type kTypeOf = RINGRUN_CUSTOM;
template <std::integral T>
inline constexpr ringrun_type kTypeOf<T> = std::is_same_v<T, bool> || sizeof(T) > 8 ? RINGRUN_CUSTOM
                                           : sizeof(T) == 1
                                               ? (std::is_signed_v<T> ? RINGRUN_I8 : RINGRUN_U8)
                                           : sizeof(T) == 2
                                               ? (std::is_signed_v<T> ? RINGRUN_I16 : RINGRUN_U16)
                                           : sizeof(T) == 4
                                               ? (std::is_signed_v<T> ? RINGRUN_I32 : RINGRUN_U32)
                                               : (std::is_signed_v<T> ? RINGRUN_I64 : RINGRUN_U64);
template <>
inline constexpr ringrun_type kTypeOf<Float16> = RINGRUN_F16;
template <>
inline constexpr ringrun_type kTypeOf<BFloat16> = RINGRUN_BF16;
template <>
inline constexpr ringrun_type kTypeOf<float> = RINGRUN_F32;
template <>
inline constexpr ringrun_type kTypeOf<double> = RINGRUN_F64;

inline constexpr int kAnySource = RINGRUN_ANY_SOURCE;
inline constexpr int kAnyTag = RINGRUN_ANY_TAG;
using Envelope = ringrun_envelope;
using Counts = std::span<const std::size_t>;  // one for each rank

namespace impl {

inline void check(ringrun_status status) {
  if (status == RINGRUN_OK) return;
  throw Error(static_cast<ErrorCode>(status), ringrun_error_message(), ringrun_error_culprit(),
              ringrun_error_is_recoverable() != 0);
}

inline void check_size(const char* what, std::size_t size, std::size_t needed) {
  if (size == needed) return;
  throw Error(ErrorCode::invalid_argument, std::string(what) + " has " + std::to_string(size) +
                                               " elements; it needs " + std::to_string(needed));
}

// Ending a runtime frees all that it owns, so the owners below share a pointer that it clears.
using RuntimeSlot = std::shared_ptr<ringrun_runtime*>;

template <typename T>
class Owner {
 public:
  using Release = void (*)(ringrun_runtime*, T*);

  Owner() = default;
  Owner(RuntimeSlot runtime, T* object, Release free_object)
      : runtime_(std::move(runtime)), object_(object), free_(free_object) {}
  Owner(Owner&& other) noexcept
      : runtime_(std::move(other.runtime_)), object_(other.release()), free_(other.free_) {}
  Owner& operator=(Owner&& other) noexcept {
    Owner taken(std::move(other));
    std::swap(runtime_, taken.runtime_);
    std::swap(object_, taken.object_);
    std::swap(free_, taken.free_);
    return *this;
  }
  ~Owner() {
    if (get() != nullptr && free_ != nullptr) free_(*runtime_, object_);
  }

  T* get() const noexcept { return runtime_ && *runtime_ != nullptr ? object_ : nullptr; }
  T* release() noexcept { return std::exchange(object_, nullptr); }
  const RuntimeSlot& runtime() const noexcept { return runtime_; }

 private:
  RuntimeSlot runtime_;
  T* object_ = nullptr;
  Release free_ = nullptr;
};

// Never defined. GCC 11 cannot deduce the span's type within the alias itself.
template <typename Range>
auto span_of(Range& range) -> decltype(std::span(range));
template <typename Range>
using Element = typename decltype(span_of(std::declval<Range&>()))::element_type;
template <typename Range>
using Value = std::remove_cv_t<Element<Range>>;

template <typename Range>
concept Input = std::is_trivially_copyable_v<Element<Range>>;
// This excludes temporaries, such as a vector that a function has returned.
template <typename Range>
concept Output = Input<Range> && std::is_constructible_v<std::span<Value<Range>>, Range>;
template <typename Range, typename Other>
concept InputFor = Input<Range> && std::is_same_v<Value<Range>, Value<Other>>;

// Checks that the blocks fill the buffer, and gives their sizes in bytes.
template <typename Range>
std::vector<std::size_t> block_bytes(const char* what, const Range& buffer, Counts counts,
                                     std::size_t ranks) {
  check_size("the list of counts", counts.size(), ranks);
  std::vector<std::size_t> bytes;
  std::size_t total = 0;
  for (const std::size_t count : counts) {
    bytes.push_back(count * sizeof(Value<const Range>));
    total = total + count < total ? std::numeric_limits<std::size_t>::max() : total + count;
  }
  check_size(what, std::size(buffer), total);
  return bytes;
}

template <typename Range>
std::size_t bytes_in(const Range& buffer) {
  return std::span(buffer).size_bytes();
}

}  // namespace impl

// A user's associative operator. It must outlive the requests that use it.
template <typename T>
class Operator {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t));

 public:
  // `combine(left, right)` returns a T and does not throw. Ranks must agree on the name.
  template <std::invocable<const T&, const T&> Combine>
  Operator(const char* name, Combine combine, bool commutative = false) {
    auto state = std::make_unique<StateWith<Combine>>(std::move(combine));
    impl::check(ringrun_op_create(name, &StateWith<Combine>::apply, state.get(), sizeof(T),
                                  commutative, &state->op));
    state_ = std::move(state);
  }

  ringrun_op handle() const noexcept { return state_ ? state_->op : kNone; }

 private:
  static constexpr ringrun_op kNone = -1;

  struct State {
    virtual ~State() {
      if (op != kNone) ringrun_op_free(op);
    }
    ringrun_op op = kNone;
  };

  template <typename Combine>
  struct StateWith final : State {
    explicit StateWith(Combine function) : combine(std::move(function)) {}
    static void apply(const void* left, void* right, std::size_t count, void* self) noexcept {
      T* results = static_cast<T*>(right);
      for (std::size_t index = 0; index < count; ++index) {
        results[index] = static_cast<StateWith*>(self)->combine(static_cast<const T*>(left)[index],
                                                                std::as_const(results[index]));
      }
    }
    Combine combine;
  };

  std::unique_ptr<State> state_;
};

// What a reducing call takes as its operator: an Op, or an Operator<T>.
template <typename T>
struct Reduction {
  Reduction(Op builtin) : type(kTypeOf<T>), op(static_cast<ringrun_op>(builtin)) {
    static_assert(kTypeOf<T> != RINGRUN_CUSTOM, "this type needs a ringrun::Operator");
  }
  Reduction(const Operator<T>& custom) : type(RINGRUN_CUSTOM), op(custom.handle()) {}

  ringrun_type type;
  ringrun_op op;
};

}  // namespace ringrun
