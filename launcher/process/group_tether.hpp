#pragma once

#include <sys/types.h>

#include <utility>

#include "base/descriptor.hpp"

namespace ringrun::detail {

// The kernel kills a process group when its tether is destroyed or this process dies, even by
// SIGKILL. A parent-death signal would reach only the group's leader.
class GroupTether {
 public:
  GroupTether();
  void attach(pid_t group) const;

 private:
  std::pair<Descriptor, Descriptor> ends_;
};

}  // namespace ringrun::detail
