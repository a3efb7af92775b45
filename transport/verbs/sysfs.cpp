#include "transport/verbs/sysfs.hpp"

#include <dirent.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "transport/verbs/api.hpp"

namespace ringrun::detail {
namespace {

std::vector<std::string> names_in(const std::string& folder) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> entries(::opendir(folder.c_str()), close);
  std::vector<std::string> names;
  while (const dirent* entry = entries ? ::readdir(entries.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names);
  return names;
}

// Empty if it cannot be read.
std::string attribute_at(const std::string& path) {
  try {
    return std::string(trim(read_file(path, kMiB)));
  } catch (const Error&) {
    return {};
  }
}

std::string why_unsupported(VerbsApi& api, const std::string& name) {
  for (const ibv_device* device : api.devices()) {
    if (device->name != name) continue;
    return device->transport_type == IBV_TRANSPORT_IWARP
               ? "is an iWARP device, which ringrun does not support"
               : "has no reliable connections, like EFA, and ringrun needs them";
  }
  const std::string folder = api.root() + "/sys/class/infiniband_verbs";
  for (const std::string& node : names_in(folder)) {
    if (attribute_at(fmt::format("{}/{}/ibdev", folder, node)) != name) continue;
    const std::string path = "/dev/infiniband/" + node;
    return ::access((api.root() + path).c_str(), F_OK) == 0
               ? "has no provider in libibverbs (install ibverbs-providers, or the vendor's)"
               : fmt::format("has no {} (give it to the container)", path);
  }
  return "is closed to programs (load the module ib_uverbs)";
}

}  // namespace

std::string explain_unsupported_devices(VerbsApi& api) {
  std::string reasons;
  for (const std::string& name : names_in(api.root() + "/sys/class/infiniband")) {
    reasons +=
        fmt::format("{}{} {}", reasons.empty() ? "" : "; ", name, why_unsupported(api, name));
  }
  return reasons;
}

}  // namespace ringrun::detail
