// What the kernel says of RDMA devices in /sys, and rdma-core has no call for.
#pragma once

#include <string>

#include "transport/verbs/survey.hpp"

namespace ringrun::detail {

// Why each of the host's devices is missing from a survey that found none. Empty if it has none.
std::string explain_unsupported_devices(VerbsApi& api = system_verbs());

}  // namespace ringrun::detail
