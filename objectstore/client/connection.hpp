// Signed HTTP requests to one endpoint, over one connection that is kept open. For one thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "objectstore/protocol/sigv4.hpp"

namespace ringrun::detail::store {

struct ConnectionSettings {
  std::string endpoint;
  Credentials credentials;
  std::string region = "us-east-1";
  double timeout_seconds = 60;  // of silence
};
// AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL, or else where `store serve` listens by default.
std::string endpoint_from_environment();
// AWS_REGION or AWS_DEFAULT_REGION, or else us-east-1.
std::string region_from_environment();

struct Reply {
  int status = 0;
  Headers headers;
  std::string body;

  bool succeeded() const { return status >= 200 && status < 300; }
  std::string_view header(std::string_view name) const { return field_or_empty(headers, name); }
};

// What a callback throws ends the request and comes out of send().
struct HttpCall {
  std::string method;
  std::string path;  // not yet percent-encoded
  Query query;
  Headers headers;
  std::string_view body;
  // Fills `room` from that offset of the body, of which only the size then counts. The headers must
  // have the payload's hash.
  std::function<void(std::size_t offset_bytes, std::span<char> room)> read_body;
  // Takes a successful reply's body instead of Reply::body.
  std::function<void(const Reply& head, std::string_view piece)> take_body;
  // Called at least once a second with how much of the two bodies has moved.
  std::function<void(std::uint64_t bytes)> on_progress;
  double timeout_seconds = 0;  // 0: the connection's
  // After a dropped connection or a 503. A request that met a busy server is always repeated.
  bool may_repeat = true;
};

// The server's refusal of a request.
class ReplyError : public Error {
 public:
  ReplyError(const std::string& action, const Reply& reply);
  int status() const noexcept { return status_; }

 private:
  int status_;
};
// "NoSuchKey: the bucket has no key 'a'"
std::string explain(const Reply& reply);

class HttpConnection {
 public:
  explicit HttpConnection(ConnectionSettings settings);

  // Returns any complete reply. Throws Error if none came.
  Reply send(const HttpCall& call);
  // Also throws Refusal, which says "cannot <action>: ...", for any reply but success.
  Reply send_or_throw(const HttpCall& call, const std::string& action);

  const ConnectionSettings& settings() const { return settings_; }
  // The numeric address that the latest request left from.
  std::string local_address() const;

 private:
  struct Attempt;
  int perform(Attempt& attempt);

  ConnectionSettings settings_;
  std::string origin_;
  std::string host_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace ringrun::detail::store
