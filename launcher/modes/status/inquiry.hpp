#pragma once

#include <sys/types.h>

#include <nlohmann/json_fwd.hpp>
#include <optional>

namespace ringrun::detail {

// The entries of "jobs", for all of this user's launchers or for one. They are asked side by side,
// and one that does not answer within a few seconds is listed as such.
nlohmann::ordered_json ask_launchers(std::optional<pid_t> only);

}  // namespace ringrun::detail
