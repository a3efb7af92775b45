// Keeps two ends in step, also when one of them fails.
#pragma once

#include <fmt/format.h>

#include <string>

#include "base/error.hpp"
#include "launcher/modes/rdmabench/pair_check.hpp"

namespace ringrun::detail {

class Lockstep {
 public:
  explicit Lockstep(const RdmaPartner& partner) : partner_(partner) {}

  const RdmaPartner& partner() const noexcept { return partner_; }

  // Throws the partner's error if it has given up.
  std::string swap(const std::string& text = {}) {
    is_broken_ = true;
    const std::string answer = partner_.swap(kWell + text);
    is_broken_ = false;
    if (answer.starts_with(kWell)) return answer.substr(1);
    has_ended_ = true;
    throw Error(Fault::peer_failed,
                fmt::format("on {}: {}", partner_.name, answer.substr(!answer.empty())));
  }

  // Whether the error that is under way came from the means of talking itself.
  bool is_broken() const noexcept { return is_broken_; }

  // Answers the partner's next swap, so a successful run must end with one.
  void give_up(const Error& error) {
    if (!has_ended_) partner_.swap(kFailed + std::string(error.what()));
    has_ended_ = true;
  }

 private:
  static constexpr char kWell = '+';
  static constexpr char kFailed = '-';

  const RdmaPartner& partner_;
  bool is_broken_ = false;
  bool has_ended_ = false;
};

}  // namespace ringrun::detail
