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

  // Throws the partner's error if it has failed.
  std::string exchange(const std::string& text = {}) {
    is_broken_ = true;
    const std::string answer = partner_.exchange(kOk + text);
    is_broken_ = false;
    if (answer.starts_with(kOk)) return answer.substr(1);
    has_ended_ = true;
    throw Error(Fault::peer_failed,
                fmt::format("on {}: {}", partner_.name, answer.substr(!answer.empty())));
  }

  // Whether the exchange itself has thrown, so that the partner cannot be told.
  bool is_broken() const noexcept { return is_broken_; }

  // Answers the partner's next exchange, so a successful run must end with one.
  void send_failure(const Error& error) {
    if (!has_ended_) partner_.exchange(kFailed + std::string(error.what()));
    has_ended_ = true;
  }

 private:
  static constexpr char kOk = '+';
  static constexpr char kFailed = '-';

  const RdmaPartner& partner_;
  bool is_broken_ = false;
  bool has_ended_ = false;
};

}  // namespace ringrun::detail
