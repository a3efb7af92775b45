// What the kernel says of RDMA devices in /sys, and rdma-core has no call for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "transport/verbs/survey.hpp"

namespace ringrun::detail {

// Why each of the host's devices is missing from a survey that found none. Empty if it has none.
std::string explain_unsupported_devices(VerbsApi& api = system_verbs());

// How often the port has sent packets again because they were lost, for all its users, since its
// driver was loaded. Nothing if the driver has no such counter.
std::optional<std::int64_t> count_retransmissions(const RdmaPort& port,
                                                  VerbsApi& api = system_verbs());

}  // namespace ringrun::detail
