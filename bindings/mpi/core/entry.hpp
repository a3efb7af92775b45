// What the generated entry points use to check a C caller's arguments, and to let no error out.
#pragma once

#include <limits>

#include "bindings/mpi/core/failure.hpp"
#include "bindings/mpi/layers.h"
#include "collectives/call_name.hpp"
#include "runtime/trace/traced_call.hpp"

namespace ringrun::detail::mpi {

template <typename Body>
[[gnu::always_inline]] inline int guard(const char* function, ErrorTarget target, Body body) {
  const CallName name(function);
  try {
    body();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    return raise_error(function, target, error);
  }
}

template <typename Value>
Value& required(Value* pointer, const char* what) {
  if (pointer == nullptr) [[unlikely]] {
    fail_null(what);
  }
  return *pointer;
}

template <typename Value>
Value* required_array(Value* values, MPI_Count length, const char* what) {
  return length > 0 ? &required(values, what) : values;
}

inline std::size_t checked_count(MPI_Count count, const char* what = "the count") {
  if (count < 0) [[unlikely]] {
    fail_value(MPI_ERR_COUNT, what, count, "must not be negative");
  }
  return static_cast<std::size_t>(count);
}

// Copies text into a caller's array of `capacity` characters, and returns the length stored.
inline int store_text(char* result, std::size_t capacity, std::string_view text) {
  const std::size_t length = text.copy(&required(result, "the array for the text"), capacity - 1);
  result[length] = '\0';
  return static_cast<int>(length);
}

// Stands in for a caller's int during a call. A result that does not fit becomes MPI_UNDEFINED.
class WideResult {
 public:
  static WideResult out(int& result) { return {result, 0}; }
  static WideResult inout(int& result) { return {result, result}; }
  WideResult(const WideResult&) = delete;
  WideResult& operator=(const WideResult&) = delete;
  ~WideResult() {
    result_ = value_ > std::numeric_limits<int>::max() ? MPI_UNDEFINED : static_cast<int>(value_);
  }

  operator MPI_Count&() { return value_; }

 private:
  WideResult(int& result, MPI_Count value) : result_(result), value_(value) {}

  int& result_;
  MPI_Count value_;
};

// A caller's array of counts or displacements, of either width.
class CountArray {
 public:
  CountArray(const int* values) : narrow_(values) {}
  CountArray(const MPI_Count* values) : wide_(values) {}

  MPI_Count operator[](std::size_t index) const {
    if (narrow_ != nullptr) return narrow_[index];
    return (&required(wide_, "an array of counts or displacements"))[index];
  }

 private:
  const int* narrow_ = nullptr;
  const MPI_Count* wide_ = nullptr;
};

using RankRange = int[3];  // first, last and stride

// Which of a collective's three functions was called.
struct CallForm {
  MPI_Request* request = nullptr;  // null for the blocking one
  bool is_persistent = false;
  MPI_Info info = MPI_INFO_NULL;

  static CallForm blocking() { return {}; }
  static CallForm nonblocking(MPI_Request& result) { return {&result}; }
  static CallForm persistent(MPI_Info hints, MPI_Request& result) { return {&result, true, hints}; }
};

}  // namespace ringrun::detail::mpi
