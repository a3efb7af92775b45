// Any bytes give an Error, or hosts that are safe to hand to ssh.
#include <cstdlib>

#include "base/error.hpp"
#include "launcher/hosts/allocation.hpp"
#include "launcher/hosts/hostfile.hpp"
#include "launcher/hosts/slurm.hpp"

namespace ringrun::detail {
namespace {

template <typename Parse>
void check_hosts(Parse parse) {
  const auto is_safe = [](const std::string& word) {
    return !word.starts_with('-') && word.find_first_of(" \t\n\"'`$;&|<>()\\") == std::string::npos;
  };
  try {
    for (const Host& host : parse()) {
      if (host.name.empty() || !is_safe(host.name) || !is_safe(host.user) || host.slots < 1 ||
          host.slots > host.max_slots || host.ringrun_path.find('\n') != std::string::npos) {
        std::abort();
      }
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_argument) std::abort();
  }
}

}  // namespace
}  // namespace ringrun::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringrun::detail;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const std::string_view nodes = text.substr(0, text.find('\n'));
  check_hosts([&] { return parse_hostfile(text, "f").hosts; });
  check_hosts([&] { return parse_host_list(text).hosts; });
  check_hosts([&] { return parse_grid_engine_hosts(text, "f").hosts; });
  check_hosts([&] { return parse_lsf_hosts(text).hosts; });
  check_hosts(
      [&] { return parse_slurm_hosts(nodes, text.substr(std::min(size, nodes.size() + 1))); });
  return 0;
}
