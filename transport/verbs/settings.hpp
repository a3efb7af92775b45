#pragma once

#include <optional>
#include <string>

namespace ringrun::detail {

// Overrides for what the verbs transport otherwise chooses by itself.
struct VerbsSettings {
  std::string device;
  std::optional<int> port;
  std::optional<int> gid_index;
  std::optional<int> mtu_bytes;
  std::optional<int> traffic_class;
  int service_level = 0;
  std::optional<int> pkey_index;
  std::optional<double> timeout_seconds;  // for which a request is tried
  bool relaxed_ordering = true;
  int local_rank = 0;  // spreads a host's ranks over the device's interrupts
};

}  // namespace ringrun::detail
