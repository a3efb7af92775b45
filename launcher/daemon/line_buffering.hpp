// Makes ranks write each line of standard output at once, so that a crash loses none.
// preload/line_buffering.c is the part that runs in them.
#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

class LineBuffering {
 public:
  // Sets the variables that all ranks share. Returns a warning, if any.
  std::string enable(Environment& environment);

  // `pipe` is to be the rank's standard output.
  void set_output(Environment& environment, const Descriptor& pipe) const;

 private:
  Descriptor library_;  // ranks load it through /proc if LD_PRELOAD cannot hold its path
};

}  // namespace ringrun::detail
