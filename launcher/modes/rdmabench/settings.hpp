// The flags that `ringrun rdmabench` and its two workers share.
#pragma once

#include <vector>

#include "launcher/modes/common/command_line.hpp"
#include "launcher/modes/rdmabench/meter.hpp"

namespace ringrun::detail {

// The leader prints the path and then each result as a line of JSON. This mark tells those from
// what a provider library may print.
inline constexpr std::string_view kRdmaResultMark = "rdmabench ";

struct RdmaBenchSettings {
  std::vector<RdmaOp> ops{RdmaOp::write};
  std::vector<std::uint64_t> sizes = parse_byte_list("8:1M", "--sizes");
  RigShape shape;
  Effort effort{.seconds = 0.25};
  bool is_two_way = false;
  bool checks_all = false;

  void declare(CommandLine& command);
  // The flags that give a worker the same settings.
  std::vector<std::string> arguments() const;
};

}  // namespace ringrun::detail
