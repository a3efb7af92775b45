// Runs `ringrun synth` as a child, since its libraries are kept out of `ringrun` itself.
#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"
#include "collectives/call.hpp"

namespace ringrun::detail {

// A file with no name, so an interrupted run leaves nothing behind.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text = {});

  int fd() const { return file_.get(); }
  std::string path() const;  // for this process

 private:
  Descriptor file_;
};

struct SynthesizedSchedule {
  std::string xml;  // proved right
  std::string method;
  double predicted_us = 0;
};

// These two throw with what the synthesizer said.
void check_synthesizer();
SynthesizedSchedule synthesize_in_child(const MemoryFile& topology, Collective collective,
                                        std::uint64_t bytes);

}  // namespace ringrun::detail
