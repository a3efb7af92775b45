#include "runtime/control/rank/own_coordinator.hpp"

#include <numeric>

#include "base/log.hpp"

namespace ringrun::detail::control {
namespace {

std::vector<int> all_ranks_of(int size) {
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

}  // namespace

OwnCoordinator::OwnCoordinator(asio::io_context& io, int size, const Options& options,
                               const JobKey& key, const std::string& address,
                               std::function<void(const Verdict&)> on_verdict)
    : server_(io, {.size = size,
                   .ranks = all_ranks_of(size),
                   .send_up =
                       [this](const nlohmann::json& message, std::string_view bytes) {
                         coordinator_.receive(0, message, bytes);
                       }}),
      coordinator_(io,
                   {.hosts = std::vector<std::string>(size, "host unknown"),
                    .stall_timeout_seconds = options.stall_timeout_seconds,
                    .has_daemons = false,
                    .on_verdict = std::move(on_verdict),
                    .on_warning = log_warning,
                    .on_notice = log_notice},
                   {.relay_of_rank = std::vector<int>(size, 0),
                    .send = [this](int, const nlohmann::json& message, std::string_view bytes) {
                      server_.relay().take_from_coordinator(message, bytes);
                    }}) {
  coordinator_.serve_requests([this](int, const ServiceRequest& request, const Reply& reply) {
    reply(names_.serve(request));
  });
  const auto admit = [this](Connection connection) {
    if (connection.dialler().role != Role::rank) return;
    std::unique_ptr<Channel> channel = connection.into_channel();
    channel->end_if_host_is_silent_for(std::chrono::seconds(kLostHostSeconds));
    const bool is_on_loopback = is_loopback(channel->remote().host());
    server_.adopt(std::move(channel), is_on_loopback);
  };
  port_ = listener_.emplace(io, ListenSettings{key, address, options.port_range}, admit).port();
}

const std::optional<Verdict>& OwnCoordinator::leave() {
  server_.relay().flush();
  coordinator_.fail(
      {.text = coordinator_.describe_rank(0) + " left the job without finalizing", .culprit = 0});
  return coordinator_.verdict();
}

}  // namespace ringrun::detail::control
