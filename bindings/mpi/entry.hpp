// The boundary between a C caller and this library: exported names, and errors.
#pragma once

#include <mpi.h>
#include <ringrun/ringrun.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>

// Begins the definition of PMPI_name. MPI_name is a weak alias, which a profiler may replace.
#define RINGRUN_MPI_RETURNING(Result, name)                               \
  extern "C" decltype(PMPI_##name) MPI_##name                             \
      __attribute__((visibility("default"), weak, alias("PMPI_" #name))); \
  extern "C" __attribute__((visibility("default"))) Result PMPI_##name
#define RINGRUN_MPI(name) RINGRUN_MPI_RETURNING(int, name)

// Defines a function and its large-count form. The parameters spell the types that differ between
// the two as Count, Offset and Address. Errors of the statements go to the handler of `comm`.
// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` brings its own.
#define RINGRUN_MPI_COUNTED(name, parameters, comm, ...) \
  namespace narrow {                                     \
  RINGRUN_MPI(name) parameters {                         \
    return guard(__func__, comm, [&] { __VA_ARGS__; });  \
  }                                                      \
  }                                                      \
  namespace wide {                                       \
  RINGRUN_MPI(name##_c) parameters {                     \
    return guard(__func__, comm, [&] { __VA_ARGS__; });  \
  }                                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define RINGRUN_MPI_LIST(...) __VA_ARGS__

namespace ringrun::detail::mpi {

namespace narrow {
using Count = int;
using Offset = int;
using Address = MPI_Aint;
}  // namespace narrow

namespace wide {
using Count = MPI_Count;
using Offset = MPI_Aint;
using Address = MPI_Count;
}  // namespace wide

class MpiError : public std::runtime_error {
 public:
  MpiError(int error_class, const std::string& message)
      : std::runtime_error(message), error_class_(error_class) {}
  int error_class() const noexcept { return error_class_; }

 private:
  int error_class_;
};

// These are out of line and take no std::string, so that a check costs its caller one branch.
[[noreturn]] void fail(int error_class, std::string_view message);
// "<what> is <value>, but <rule>"
[[noreturn]] void fail_value(int error_class, const char* what, MPI_Count value, const char* rule);
[[noreturn]] void fail_null(const char* what);
// The error that the C API has just returned to this thread.
MpiError native_failure(ringrun_status status);
[[noreturn]] void fail_native(ringrun_status status);

inline void check(ringrun_status status) {
  if (status != RINGRUN_OK) [[unlikely]] {
    fail_native(status);
  }
}

// Calls the error handler of `comm`, and returns the code for the program if the handler returns.
// `function` is the PMPI name. MPI_COMM_NULL stands for an error that concerns no communicator.
int raise_error(const char* function, MPI_Comm comm, const std::exception& error);

template <typename Body>
[[gnu::always_inline]] inline int guard(const char* function, MPI_Comm comm, Body body) {
  try {
    body();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    return raise_error(function, comm, error);
  }
}

template <typename Body>
int guard(const char* function, Body body) {
  return guard(function, MPI_COMM_NULL, body);
}

template <typename Value>
Value& required(Value* pointer, const char* what = "a pointer argument") {
  if (pointer == nullptr) [[unlikely]] {
    fail_null(what);
  }
  return *pointer;
}

inline std::size_t checked_count(MPI_Count count, const char* what = "the count") {
  if (count < 0) [[unlikely]] {
    fail_value(MPI_ERR_COUNT, what, count, "must not be negative");
  }
  return static_cast<std::size_t>(count);
}

// Stores a number, or MPI_UNDEFINED if it does not fit.
template <typename Number>
void store_count(Number* result, MPI_Count value) {
  required(result) = value > std::numeric_limits<Number>::max() ? Number{MPI_UNDEFINED}
                                                                : static_cast<Number>(value);
}

// Copies text into a caller's array of `capacity` characters, and returns the length stored.
int store_text(char* result, std::size_t capacity, std::string_view text);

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

}  // namespace ringrun::detail::mpi
