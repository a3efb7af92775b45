#include "objectstore/server/rdma_service.hpp"

#include <fmt/format.h>

#include "objectstore/protocol/digest.hpp"
#include "objectstore/server/rdma_resources.hpp"

namespace ringrun::detail::store {

TilePool::TilePool(const VerbsSettings& settings, std::string_view local_address, VerbsApi& api)
    : device_(settings, local_address, api) {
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
    VerbsApi& api = settings.api != nullptr ? *settings.api : system_verbs();
    if (find_rdma(settings.verbs, api)) {
      tiles_ = std::make_unique<TilePool>(settings.verbs, listen_address, api);
    } else {
      unavailable_reason_ = "the server has no RDMA device";
    }
  } catch (const Error& error) {
    unavailable_reason_ = fmt::format("the server cannot use RDMA: {}", error.what());
  }
}

RdmaService::~RdmaService() = default;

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

  const auto session = std::make_shared<RdmaSession>(tiles_->device(), request.local_address,
                                                     "the client at " + request.peer_address);
  try {
    session->pair.connect(field_or_empty(request.headers, kRdmaAddressHeader));
  } catch (const Error& error) {
    throw S3Error(error.fault() == Fault::system ? kRdmaFailed : kInvalidArgument, error.what());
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
  return RdmaTransfer(found->second, *tiles_, std::move(*token));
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
