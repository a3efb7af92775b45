#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace ringrun::detail::control {

// Why a job failed.
struct Verdict {
  // Without "ringrun: error: ". The first line names the culprit first; indented ones may follow.
  std::string text;
  int exit_status = 1;
  Fault fault = Fault::peer_failed;
  int culprit = kNoRank;
  // The program set the limit itself, and so gets a moment to handle the error before SIGTERM.
  bool is_programs_timeout = false;
  // The hosts that were lost or are blamed, whose ranks a restart gives to spares. If it is empty,
  // the diagnoser puts in the culprit's host, except for a mismatch.
  std::vector<std::string> blamed_hosts{};
  bool blames_listener = false;  // the hosts are silent because its own link is at fault
  // Living ranks whose stacks the diagnoser takes before it gives the verdict.
  std::vector<int> suspects{};
  // Indented lines that the diagnoser adds to the text for its owner, but not for the ranks.
  std::string stacks{};
  bool is_printed = false;  // so a rank that fails with it need not say it again

  Error to_error() const {
    Error error(fault, text, {}, culprit);
    if (is_printed) error.note_printed();
    return error;
  }
};

}  // namespace ringrun::detail::control
