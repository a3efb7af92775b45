// The error classes that the standard defines.
#pragma once

#include <string_view>

namespace ringrun::detail::mpi {

struct ErrorClass {
  int value;
  std::string_view name;
  std::string_view meaning;
};

// Null unless the code is one of them.
const ErrorClass* find_error_class(int code);

}  // namespace ringrun::detail::mpi
