// The rates of an earlier examination, by host name. docs/doctor.md gives the format.
#pragma once

#include <map>
#include <string>

#include "launcher/modes/doctor/facts.hpp"

namespace ringrun::detail::doctor {

struct BaselineRates {
  double tcp_bits_per_second = 0;
  double rdma_bits_per_second = 0;
  double link_bits_per_second = 0;
};

using Baseline = std::map<std::pair<std::string, std::string>, BaselineRates>;  // sender, receiver

std::string baseline_text(const Examination& examination);
// Throws Fault::invalid_argument, naming `file` and the place.
Baseline parse_baseline(std::string_view text, const std::string& file);

}  // namespace ringrun::detail::doctor
