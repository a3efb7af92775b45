// A rank's options. One table drives the launcher's flags, the RINGRUN_* variables and the help.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/net/port_range.hpp"
#include "transport/link.hpp"
#include "transport/verbs/settings.hpp"

namespace ringrun::detail {

struct Options {
  TransportKind transport = TransportKind::automatic;
  Protocol protocol = Protocol::automatic;
  std::string algorithm;  // empty: chosen for each call
  std::vector<std::string> schedule_files;
  std::string tuning_file;
  bool reproducible = false;
  bool verbose = false;
  std::optional<double> stall_timeout_seconds;
  double host_timeout_seconds = 60;  // from 1 s to a year, which stands for never
  bool continues_on_failure = false;
  PortRange port_range;
  std::string interface;  // the network for TCP payload, by name or subnet; empty: any
  VerbsSettings verbs;
};

struct OptionSpec {
  std::string_view name;        // the flag without its dashes
  std::string_view value_name;  // empty for a switch, whose variable is 1 or 0
  std::string_view help;
  // Throws Fault::invalid_argument, naming `what`: the flag or the variable.
  void (*apply)(Options& options, std::string_view value, std::string_view what);
  bool may_repeat = false;  // its value is then a list, with an item on each line

  std::string variable() const;  // "stall-timeout" gives "RINGRUN_STALL_TIMEOUT"
};

std::span<const OptionSpec> option_table();
Options options_from_environment();  // an empty variable counts as not set

std::string_view name_of(TransportKind transport);
std::string_view name_of(Protocol protocol);

}  // namespace ringrun::detail
