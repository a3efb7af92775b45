// The flags that `ringrun rdmabench` and its two workers share.
#pragma once

#include <vector>

#include "launcher/modes/common/command_line.hpp"
#include "launcher/modes/rdmabench/meter.hpp"

namespace ringrun::detail {

struct RdmaBenchSettings {
  std::vector<RdmaOp> ops{RdmaOp::write};
  std::vector<std::uint64_t> sizes = parse_byte_list("8:1M", "--sizes");
  TesterShape shape;
  RunLength length{.seconds = 0.25};
  bool is_two_way = false;
  bool checks_all = false;

  void declare(CommandLine& command);
  std::vector<std::string> worker_command() const;
};

}  // namespace ringrun::detail
