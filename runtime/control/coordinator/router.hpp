// The coordinator's side of the protocol, apart from sockets and clocks.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/control/diagnosis/diagnoser.hpp"
#include "runtime/control/services/service.hpp"

namespace ringrun::detail::control {

class Router {
 public:
  using Send = std::function<void(int rank, const nlohmann::json& message, std::string_view bytes)>;
  // The reply must not be called once the router is gone.
  using OnRequest = std::function<void(int rank, const ServiceRequest& request, Reply reply)>;

  Router(DiagnoserSettings settings, Send send);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;

  Diagnoser& diagnoser() noexcept { return diagnoser_; }
  const Diagnoser& diagnoser() const noexcept { return diagnoser_; }

  // Without this, all requests are refused.
  void serve_requests(OnRequest on_request) { on_request_ = std::move(on_request); }

  // Why a process that sends this first message cannot be `rank`, or nothing if it can.
  std::optional<std::string> refusal(std::uint32_t rank, const nlohmann::json& join) const;
  // `address` is where the rank's connection comes from.
  void admit(int rank, const nlohmann::json& join, const std::string& address);
  // Throws if the message is malformed or out of turn.
  void receive(int rank, const nlohmann::json& message, std::string_view bytes);

 private:
  void send_survey(std::uint64_t survey, const Probe& probe);
  void send_to_joined(const nlohmann::json& message, std::string_view bytes = {});
  void gather(int rank, std::string_view text);
  void relay_pair(int rank, const nlohmann::json& message);
  void take_request(int rank, const nlohmann::json& message, std::string_view bytes);

  Send send_;
  OnRequest on_request_;
  Diagnoser diagnoser_;
  std::vector<std::string> addresses_;
  std::vector<std::optional<std::string>> gathered_;
  int gathered_count_ = 0;
  int rounds_ = 0;  // of joining, since a script may run one program after another
};

}  // namespace ringrun::detail::control
