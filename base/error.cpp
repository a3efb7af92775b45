#include "base/error.hpp"

#include <fmt/format.h>

#include <system_error>

namespace ringrun::detail {

Error::Error(Fault fault, const std::string& what_failed, std::string_view remedy, int culprit)
    : std::runtime_error(remedy.empty() ? what_failed : fmt::format("{}; {}", what_failed, remedy)),
      fault_(fault),
      culprit_(culprit) {}

void throw_system_error(std::string_view action, std::string_view remedy, int error_number) {
  if (remedy.empty() && error_number == EMFILE) remedy = "raise the limit with `ulimit -n`";
  throw Error(error_number == ENOMEM ? Fault::out_of_memory : Fault::system,
              fmt::format("cannot {}: {}", action, std::system_category().message(error_number)),
              remedy);
}

}  // namespace ringrun::detail
