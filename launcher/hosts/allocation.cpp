#include "launcher/hosts/allocation.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/net/address.hpp"
#include "base/net/interfaces.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "launcher/hosts/host_fields.hpp"
#include "launcher/hosts/slurm.hpp"

namespace ringrun::detail {
namespace {

void append_allocated_host(std::vector<Host>& entries, const std::vector<std::string_view>& words,
                           std::size_t at) {
  if (at + 1 == words.size()) {
    throw Error(Fault::invalid_argument, quote(words[at]) + " has no count of slots after it");
  }
  Host host;
  set_host_field(host, "host", words[at]);
  set_host_field(host, "slots", words[at + 1]);
  append_host(entries, std::move(host));
}

Hostfile read_grid_engine_hosts(const std::string& path) {
  return parse_grid_engine_hosts(read_file(path, kMostHostfileBytes), path);
}

struct HostVariable {
  const char* name;
  Hostfile (*read)(const std::string& value);
};

// Unlike an allocation, these are the user's own choice.
constexpr std::array<HostVariable, 4> kHostfileVariables{{
    {"HYDRA_HOST_FILE", read_hostfile},
    {"I_MPI_HYDRA_HOST_FILE", read_hostfile},
    {"OMPI_MCA_orte_default_hostfile", read_hostfile},
    {"PRTE_MCA_prte_default_hostfile", read_hostfile},
}};

constexpr std::array<HostVariable, 4> kAllocationVariables{{
    {"PBS_NODEFILE", read_hostfile},
    {"LSB_MCPU_HOSTS", [](const std::string& text) { return parse_lsf_hosts(text); }},
    {"LSB_DJOB_HOSTFILE", read_hostfile},
    {"PE_HOSTFILE", read_grid_engine_hosts},
}};

Hostfile read_first_variable(std::span<const HostVariable> variables) {
  for (const HostVariable& variable : variables) {
    const char* value = std::getenv(variable.name);
    if (value == nullptr || *value == '\0') continue;
    try {
      return variable.read(value);
    } catch (const Error& error) {
      throw Error(error.fault(), fmt::format("{}: {}", variable.name, error.what()),
                  "or unset the variable, or give --hostfile");
    }
  }
  return {};
}

// Batch systems write full names, which a host may not know as its own. Without this it would log
// in to itself, and a job on one host would need ssh.
void use_own_name(std::vector<Host>& hosts) {
  const std::string own = this_host_name();
  const std::string start = lower_case(own) + ".";
  for (Host& host : hosts) {
    if (lower_case(host.name).starts_with(start) && !Address::parse(host.name)) host.name = own;
  }
}

}  // namespace

Hostfile parse_grid_engine_hosts(std::string_view bytes, const std::string& path) {
  std::string text = to_plain_text(bytes, path);
  blank_comments(text, path);
  std::vector<Host> entries;
  std::size_t line_number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++line_number;
    try {
      const std::vector<std::string_view> words = split_at_blanks(line);
      if (!words.empty()) append_allocated_host(entries, words, 0);
    } catch (const Error& error) {
      throw Error(error.fault(), fmt::format("{}:{}: {}", path, line_number, error.what()));
    }
  }
  return merge_entries(entries);
}

Hostfile parse_lsf_hosts(std::string_view text) {
  const std::vector<std::string_view> words = split_at_blanks(text);
  std::vector<Host> entries;
  for (std::size_t at = 0; at < words.size(); at += 2) append_allocated_host(entries, words, at);
  return merge_entries(entries);
}

Hostfile hosts_from_environment() {
  if (Hostfile named = read_first_variable(kHostfileVariables); !named.hosts.empty()) return named;
  if (const std::vector<Host> nodes = slurm_allocation(); !nodes.empty()) {
    return merge_entries(nodes);
  }
  Hostfile allocation = read_first_variable(kAllocationVariables);
  use_own_name(allocation.hosts);
  for (Host& host : allocation.hosts) host.slots_are_given = true;
  return allocation;
}

}  // namespace ringrun::detail
