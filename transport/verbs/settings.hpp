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
  int traffic_class = 0;
  int service_level = 0;
  int pkey_index = 0;
};

}  // namespace ringrun::detail
