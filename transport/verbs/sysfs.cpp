#include "transport/verbs/sysfs.hpp"

#include <dirent.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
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

std::optional<std::int64_t> count_retransmissions(const RdmaPort& port, VerbsApi& api) {
  // Each driver has its own names for timeouts, and for gaps that the receiver reported.
  constexpr std::array kCounters{"local_ack_timeout_err", "packet_seq_err",
                                 "roce_adp_retrans",                            // mlx5
                                 "to_retransmits",        "seq_err_naks_rcvd",  // bnxt_re
                                 "RetransSegs",                                 // irdma
                                 "completer_retry_err",   "rcvd_seq_err"};      // Soft-RoCE
  std::optional<std::int64_t> sum;
  for (const char* counter : kCounters) {
    const std::string text =
        attribute_at(fmt::format("{}/sys/class/infiniband/{}/ports/{}/hw_counters/{}", api.root(),
                                 port.device, port.number, counter));
    std::int64_t count = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), count).ec != std::errc{}) continue;
    sum = sum.value_or(0) + count;
  }
  return sum;
}

}  // namespace ringrun::detail
