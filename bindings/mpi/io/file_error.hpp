// The operating system's refusals, as MPI's error classes.
#pragma once

#include <cerrno>

#include "bindings/mpi/core/failure.hpp"

namespace ringrun::detail::mpi::io {

// "cannot <action> '<path>': <the system's words>; <remedy>"
class FileError : public MpiError {
 public:
  FileError(std::string_view action, std::string_view path, int error_number);
  int error_number() const noexcept { return error_number_; }

 private:
  int error_number_;
};

// A long path loses its start, so that the cause still fits MPI_MAX_ERROR_STRING.
std::string quote_path(std::string_view path);

// Runs `work`, and keeps its error unless `first` has one.
template <typename Work>
void keep_failure(std::optional<MpiError>& first, Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (!first) first = as_mpi_error(error);
  }
}

}  // namespace ringrun::detail::mpi::io
