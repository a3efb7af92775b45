#include "objectstore/server/rdma_service.hpp"

#include <fmt/format.h>

#include "objectstore/protocol/digest.hpp"
#include "objectstore/server/rdma_resources.hpp"
#include "transport/verbs/sysfs.hpp"

namespace ringrun::detail::store {

TilePool::TilePool(const RdmaPort& port, const VerbsSettings& settings, VerbsApi& api)
    : device_(port, settings, api) {
  free_.reserve(most_rings_);
  free_.push_back(rings_.emplace_back(std::make_unique<TileRing>(device_)).get());
}

TilePool::Lease TilePool::acquire() {
  std::unique_lock lock(mutex_);
  if (free_.empty() && rings_.size() < most_rings_) {
    try {
      free_.push_back(rings_.emplace_back(std::make_unique<TileRing>(device_)).get());
    } catch (const Error&) {
      most_rings_ = rings_.size();
    }
  }
  returned_.wait(lock, [this] { return !free_.empty(); });
  Lease lease(free_.back(), {this});
  free_.pop_back();
  return lease;
}

void TilePool::Return::operator()(TileRing* ring) const noexcept {
  const std::lock_guard lock(pool->mutex_);
  pool->free_.push_back(ring);
  pool->returned_.notify_one();
}

RdmaService::RdmaService(const RdmaSettings& settings, const std::string& listen_address)
    : settings_(settings) {
  if (!settings.enabled) {
    unavailable_reason_ = "the server was started with --transport tcp";
    return;
  }
  try {
    if (settings_.api == nullptr) settings_.api = &system_verbs();
    ports_ = survey_rdma_ports(*settings_.api);
    if (!ports_.empty() || !settings.verbs.device.empty()) {
      tiles_ = &pool_on(choose_port(ports_, settings.verbs, listen_address));
    } else if (const auto reasons = explain_unsupported_devices(*settings_.api); !reasons.empty()) {
      unavailable_reason_ = "the server cannot use RDMA: " + reasons;
    } else {
      unavailable_reason_ = "the server has no RDMA device";
    }
  } catch (const Error& error) {
    unavailable_reason_ = fmt::format("the server cannot use RDMA: {}", error.what());
  }
}

RdmaService::~RdmaService() = default;

TilePool& RdmaService::pool_on(const RdmaPort& port) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<TilePool>& pool = pools_[port.name()];
  if (!pool) pool = std::make_unique<TilePool>(port, settings_.verbs, *settings_.api);
  return *pool;
}

// A client whose port carries its HTTP too is served by the port that HTTP arrived on, if any.
TilePool& RdmaService::pool_for(std::string_view client_address, std::string_view local_address) {
  const QueuePairAddress client = QueuePairAddress::parse(client_address);
  const RdmaPort near_port = choose_port(ports_, settings_.verbs, local_address);
  if (client.first_gid_is_proven && near_port.layer == client.layer) return pool_on(near_port);
  const RdmaPort fastest = choose_port(ports_, settings_.verbs);
  return fastest.layer == client.layer ? pool_on(fastest) : *tiles_;
}

std::string RdmaService::device_name() const {
  return tiles_ ? tiles_->device().port().name() : "";
}

Response RdmaService::status() const {
  if (!tiles_)
    throw S3Error(kNotImplemented, unavailable_reason_, {{kRdmaReplyHeader, kRdmaDeclined}});
  return {.headers = {{kRdmaReplyHeader, "200"}}};
}

Response RdmaService::connect(const Request& request) {
  Response response = status();
  drop_idle_sessions();
  const auto check_room = [this] {
    if (sessions_.size() < settings_.most_sessions) return;
    throw S3Error(kSlowDown,
                  "the server has reached its limit of {} RDMA sessions; raise --max-sessions",
                  settings_.most_sessions);
  };
  std::unique_lock lock(mutex_);
  check_room();
  lock.unlock();

  const std::string_view client_address = field_or_empty(request.headers, kRdmaAddressHeader);
  std::shared_ptr<RdmaSession> session;
  try {
    session = std::make_shared<RdmaSession>(pool_for(client_address, request.local_address),
                                            request.local_address,
                                            "the client at " + request.peer_address);
    session->pair.connect(client_address);
  } catch (const Error& error) {
    throw S3Error(error.fault() == Fault::invalid_argument ? kInvalidArgument : kRdmaFailed,
                  error.what());
  }
  const std::string id = random_hex(16);
  lock.lock();
  check_room();
  sessions_[id] = session;
  response.headers[kRdmaSessionHeader] = id;
  response.headers[kRdmaAddressHeader] = session->pair.address();
  return response;
}

Response RdmaService::disconnect(const Request& request) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(std::string(field_or_empty(request.headers, kRdmaSessionHeader)));
  return {.status = 204};
}

std::optional<RdmaTransfer> RdmaService::begin_transfer(std::string_view token_text,
                                                        std::string& refusal) {
  auto token = parse_rdma_token(token_text);
  if (!tiles_ || !token) {
    refusal = !tiles_ ? unavailable_reason_
                      : "this server takes RC tokens only, and not cuObject's DC ones";
    return {};
  }
  const std::lock_guard lock(mutex_);
  const auto found = sessions_.find(token->session);
  if (found == sessions_.end() || found->second->failed) {
    refusal = "the RDMA session is unknown or has ended";
    return {};
  }
  if (found->second->busy.exchange(true)) {
    throw S3Error(kOperationAborted, "the RDMA session is in the middle of another transfer");
  }
  return RdmaTransfer(found->second, found->second->tiles, std::move(*token));
}

void RdmaService::drop_idle_sessions() {
  const auto oldest = RdmaSession::Clock::now() - settings_.idle_limit;
  const std::lock_guard lock(mutex_);
  std::erase_if(sessions_, [oldest](const auto& entry) {
    const RdmaSession& session = *entry.second;
    return session.failed || (!session.busy && session.last_used.load() < oldest);
  });
}

void report_rdma_transfer(Response& response, std::uint64_t bytes) {
  response.headers[kRdmaReplyHeader] = std::to_string(response.status);
  response.headers[kRdmaBytesHeader] = std::to_string(bytes);
}

}  // namespace ringrun::detail::store
