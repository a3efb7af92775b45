// The client's end of the RDMA path. It only registers memory; the server posts every RDMA read and
// write.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "gpu/memory.hpp"
#include "objectstore/client/connection.hpp"
#include "transport/verbs/queue_pair.hpp"
#include "transport/verbs/settings.hpp"
#include "transport/verbs/survey.hpp"

namespace ringrun::detail::store {

enum class PathChoice { automatic, http, rdma };

struct RdmaPathSettings {
  PathChoice choice = PathChoice::automatic;
  VerbsSettings verbs;
  VerbsApi* api = nullptr;  // null: this host's
};

// Where RDMA cannot be used, the methods record why, so that the caller can go on over HTTP. With
// PathChoice::rdma they throw instead.
class RdmaPath {
 public:
  RdmaPath(HttpConnection& connection, RdmaPathSettings settings);
  ~RdmaPath();

  // Connects if need be.
  bool is_available();
  // The most memory to register at once. Call after is_available().
  std::size_t window_bytes() const { return window_bytes_; }
  const std::string& http_reason() const { return http_reason_; }
  // Whether RDMA is available, but only through host memory for this buffer on a GPU.
  bool needs_staging(const gpu::Allocation& allocation, std::span<const char> buffer);

  // Sends a GET or PUT with a token for `window`. A successful reply is returned only if it states
  // that RDMA moved the data, and how much: for a PUT, all of the window. Afterwards, whatever
  // happened, the server cannot reach the memory. A GET whose window cannot be pinned gets no reply
  // and lowers window_bytes(), so that it can be sent again with a smaller one. `allocation` is the
  // window's, if that is on a GPU.
  std::optional<Reply> send(HttpCall call, std::span<const char> window,
                            const gpu::Allocation& allocation = {});

 private:
  struct Session;
  struct Declined {  // the server did not act on the token; a new session may do better
    std::string reason;
  };

  // Returns why it failed, or nothing.
  std::optional<std::string> connect();
  std::optional<Reply> send_in_place(HttpCall call, std::span<const char> window,
                                     const gpu::Allocation& allocation);
  std::optional<MemoryRegion> pin(std::span<const char> window, const gpu::Allocation& allocation,
                                  bool is_put);
  std::variant<Reply, Declined> send_once(const HttpCall& call, MemoryRegion region,
                                          std::size_t bytes);
  void disconnect() noexcept;
  void fall_back(const std::string& reason);
  void give_up(const std::string& reason);

  HttpConnection& connection_;
  RdmaPathSettings settings_;
  VerbsApi& api_;
  std::unique_ptr<Session> session_;
  std::size_t window_bytes_ = 0;
  std::string http_reason_;
  std::chrono::steady_clock::time_point next_try_;
};

}  // namespace ringrun::detail::store
