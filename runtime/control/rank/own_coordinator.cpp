#include "runtime/control/rank/own_coordinator.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "base/log.hpp"
#include "runtime/control/wire/outages.hpp"
#include "runtime/control/wire/stream.hpp"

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
    : host_timeout_(whole_seconds(options.host_timeout_seconds)),
      server_(io, {.size = size,
                   .ranks = all_ranks_of(size),
                   .send_up =
                       [this](const nlohmann::json& message, std::string_view bytes) {
                         if (message.at("type") == "report") watch_.note_fault();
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
                    .send =
                        [this](int, const nlohmann::json& message, std::string_view bytes) {
                          server_.relay().take_from_coordinator(message, bytes);
                        }}),
      watch_(io, size, host_timeout_, server_, coordinator_),
      next_drain_(io) {
  coordinator_.serve_requests([this](int, const ServiceRequest& request, const Reply& reply) {
    reply(names_.serve(request));
  });
  listener_.emplace(io, ListenSettings{key, address, options.port_range},
                    std::bind_front(&OwnCoordinator::admit, this));
  port_ = listener_->port();
}

void OwnCoordinator::admit(Connection connection) {
  const auto [role, rank] = connection.dialler();
  if (role == Role::returning_rank) return server_.resume(rank, connection.into_socket_stream());
  if (role == Role::peer && on_peer_) return on_peer_(std::move(connection));
  if (role != Role::rank) return;
  std::unique_ptr<Channel> channel = connection.into_channel();
  channel->watch_host(host_timeout_);
  channel->make_resumable({});
  const bool is_on_loopback = is_loopback(channel->remote().host());
  server_.adopt(std::move(channel), is_on_loopback);
}

void OwnCoordinator::finish(Task on_done) {
  watch_.note_finalized();
  if (server_.drain(std::chrono::milliseconds(50))) return on_done();
  next_drain_.after(std::chrono::milliseconds(200),
                    [this, on_done = std::move(on_done)] { finish(on_done); });
}

const std::optional<Verdict>& OwnCoordinator::leave() {
  server_.relay().flush();
  coordinator_.fail(
      {.text = coordinator_.describe_rank(0) + " left the job without finalizing", .culprit = 0});
  return coordinator_.verdict();
}

}  // namespace ringrun::detail::control
