// Serves a Service with libmicrohttpd: a thread for each connection, and files by sendfile.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/descriptor.hpp"
#include "objectstore/server/service.hpp"

namespace ringrun::detail::store {

struct HttpSettings {
  unsigned most_connections = 512;
  std::chrono::seconds idle_limit{60};
  // A connection that has not sent a signed request by then is closed, even if it is still sending.
  std::chrono::seconds auth_timeout{10};
  // One line for each response. `is_fault` if the server, not the request, was to blame.
  std::function<void(const std::string& line, bool is_fault)> log;
};

struct HttpCallbacks;

// The process must ignore SIGPIPE.
class HttpServer {
 public:
  HttpServer(Service& service, Descriptor listening_socket, HttpSettings settings);
  // Closes every connection. Requests that are unfinished store nothing.
  ~HttpServer();

  // Call about once a second.
  void tidy();

 private:
  std::unique_ptr<HttpCallbacks> callbacks_;
};

}  // namespace ringrun::detail::store
