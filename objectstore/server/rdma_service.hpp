// The server's end of the RDMA path: sessions, and the transfers that run on them.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "objectstore/protocol/rdma.hpp"
#include "objectstore/server/exchange.hpp"
#include "transport/verbs/survey.hpp"

namespace ringrun::detail::store {

struct RdmaSession;
class TilePool;

// One request's use of a session. It has the session to itself, and a failure ends the session.
class RdmaTransfer {
 public:
  RdmaTransfer(std::shared_ptr<RdmaSession> session, TilePool& tiles, RdmaToken token);
  RdmaTransfer(RdmaTransfer&&) noexcept = default;
  RdmaTransfer& operator=(RdmaTransfer&&) = delete;
  ~RdmaTransfer();

  std::uint64_t window_bytes() const { return token_.bytes; }
  // Both keep several tiles on the wire while the callback works on another, and return once the
  // last has arrived. deliver() writes to the front of the window, and fetch() reads all of it.
  void deliver(std::uint64_t bytes,
               const std::function<void(std::uint64_t offset, std::span<char> tile)>& fill);
  void fetch(const std::function<void(std::string_view tile)>& take);

 private:
  std::shared_ptr<RdmaSession> session_;
  TilePool* tiles_;
  RdmaToken token_;
};

void report_rdma_transfer(Response& response, std::uint64_t bytes);

struct RdmaSettings {
  bool enabled = true;
  VerbsSettings verbs;
  std::size_t most_sessions = 1024;
  std::chrono::seconds idle_limit{300};
  VerbsApi* api = nullptr;  // null: this host's
};

// Any thread may call.
class RdmaService {
 public:
  // Without a usable device it declines everything, and absence() says why.
  RdmaService(const RdmaSettings& settings, const std::string& listen_address);
  ~RdmaService();

  const std::string& unavailable_reason() const { return unavailable_reason_; }
  std::string device_name() const;

  Response status() const;
  Response connect(const Request& request);
  Response disconnect(const Request& request);
  // Nothing, with the reason in `refusal`, for a token that this server cannot serve.
  std::optional<RdmaTransfer> begin_transfer(std::string_view token_text, std::string& refusal);
  void drop_idle_sessions();

 private:
  TilePool& pool_on(const RdmaPort& port);
  TilePool& pool_for(std::string_view client_address, std::string_view local_address);

  RdmaSettings settings_;
  std::string unavailable_reason_;
  std::vector<RdmaPort> ports_;
  TilePool* tiles_ = nullptr;  // on the usual port
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<TilePool>> pools_;  // by port; they outlive the sessions
  std::map<std::string, std::shared_ptr<RdmaSession>, std::less<>> sessions_;
};

}  // namespace ringrun::detail::store
