// The names that the ranks of a job have published.
#pragma once

#include <map>
#include <string>

#include "runtime/control/services/service.hpp"

namespace ringrun::detail::control {

class NameTable {
 public:
  // Refuses all but publish, unpublish and lookup.
  Answer serve(const ServiceRequest& request);

 private:
  std::map<std::string, std::string> ports_;  // by service
};

}  // namespace ringrun::detail::control
