#include "launcher/hosts/host.hpp"

#include <fmt/format.h>
#include <strings.h>

#include "base/net/address.hpp"
#include "base/net/interfaces.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

bool names_this_machine(const std::string& name) {
  if (const auto address = Address::parse(name)) return is_own_address(address->host());
  const auto is = [&name](const std::string& other) {
    return ::strcasecmp(name.c_str(), other.c_str()) == 0;
  };
  const std::string own = this_host_name();
  return is("localhost") || is("localhost.localdomain") || is(own) ||
         is(own.substr(0, own.find('.')));
}

}  // namespace

StartMethod start_method(const Host& host) {
  if (host.in_slurm_allocation) return StartMethod::slurm;
  if (host.daemon_port != 0) return StartMethod::standing_daemon;
  const bool asks_for_ssh = host.ssh_port != 0 || !host.user.empty();
  return !asks_for_ssh && names_this_machine(host.name) ? StartMethod::fork : StartMethod::ssh;
}

bool is_this_host(const Host& host) { return names_this_machine(host.name); }

std::string JobHost::describe() const {
  return fmt::format("host {} ({})", host->name, format_ranks(ranks));
}

}  // namespace ringrun::detail
