#include "objectstore/server/http_server.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <map>
#include <mutex>

#include "base/net/address.hpp"
#include "objectstore/server/admission.hpp"
#include "objectstore/server/http_response.hpp"

namespace ringrun::detail::store {
namespace {

// Holds a request's head, and then the pieces of its body.
constexpr std::size_t kConnectionBufferBytes = 192 * kKiB;
// A client that is still sending may never see an early response, so a refused body of up to this
// size is read to its end first.
constexpr std::uint64_t kMostDrainedBytes = 16 * kMiB;
constexpr int kLingerSilenceMs = 2000;
// How long a connection must be idle before it is closed to admit another. Clients expect that a
// kept-alive connection may close, but not a new one, so a new one gets longer to send its request.
constexpr std::chrono::milliseconds kKeptConnectionGrace{250};
constexpr std::chrono::seconds kNewConnectionGrace{2};

bool has_input(int socket) {
  pollfd input{.fd = socket, .events = POLLIN};
  return ::poll(&input, 1, 0) > 0;
}

// Closing a socket that still receives would reset it, and the client would lose the response.
void linger(int socket, std::uint64_t most_bytes) noexcept {
  ::shutdown(socket, SHUT_WR);
  std::array<char, 16 * kKiB> discarded;
  pollfd input{.fd = socket, .events = POLLIN};
  for (std::uint64_t bytes = 0; bytes < most_bytes;) {
    if (::poll(&input, 1, kLingerSilenceMs) <= 0) return;
    const ssize_t got = ::recv(socket, discarded.data(), discarded.size(), MSG_DONTWAIT);
    if (got <= 0) return;
    bytes += static_cast<std::uint64_t>(got);
  }
}

std::string process_cpu_microseconds() {
  timespec used{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::to_string(used.tv_sec * 1'000'000 + used.tv_nsec / 1000);
}

Request request_on(MHD_Connection* handle, int socket, const char* method, std::string target) {
  Request request{method, std::move(target)};
  const auto add = [](void* headers, MHD_ValueKind, const char* name, const char* value) noexcept {
    add_header(*static_cast<Headers*>(headers), name, value == nullptr ? "" : value);
    return MHD_YES;
  };
  MHD_get_connection_values(handle, MHD_HEADER_KIND, add, &request.headers);
  const auto* client = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
  request.local_address = Address::local_end(socket).host_without_zone();
  request.peer_address = Address(client->client_addr).host_without_zone();
  return request;
}

}  // namespace

struct Exchange {
  std::string target;
  std::string summary;  // for the log; set once the head has been seen
  std::unique_ptr<RequestHandler> operation;
  std::optional<S3Error> refusal;
  std::uint64_t drainable_bytes = kMostDrainedBytes;
  bool is_body_unread = false;
  bool reports_cpu_time = false;
};

// The members above `exchange` are shared with tidy() and has_room(), under the server's mutex.
struct ServedConnection {
  int socket = -1;
  std::optional<std::chrono::steady_clock::time_point> auth_deadline;
  std::optional<std::chrono::steady_clock::time_point> evictable_from;  // nothing during a request
  bool is_dropped = false;
  Descriptor sent_file;
  std::uint64_t sent_file_bytes = 0;
  Exchange exchange;
};

// libmicrohttpd's callbacks and their state. No exception may leave a callback.
struct HttpCallbacks {
  Service& service;
  HttpSettings settings;
  std::mutex mutex;
  std::map<MHD_Connection*, ServedConnection> connections;
  std::uint64_t started_connections = 0;
  std::condition_variable connection_started;
  std::optional<Admission> admission;
  // Last, so that it stops while its callbacks can still use the rest.
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon{nullptr, MHD_stop_daemon};

  // At the limit, drops an idle connection for each that waits, the longest idle first.
  bool has_room(std::size_t waiting) {
    const std::lock_guard lock(mutex);
    if (connections.size() < settings.most_connections) return true;
    const auto now = std::chrono::steady_clock::now();
    std::size_t dropped = 0;
    std::vector<ServedConnection*> idle;
    for (auto& [handle, connection] : connections) {
      if (connection.is_dropped) {
        ++dropped;
      } else if (connection.evictable_from && *connection.evictable_from < now) {
        idle.push_back(&connection);
      }
    }
    std::sort(idle.begin(), idle.end(),
              [](auto* a, auto* b) { return a->evictable_from < b->evictable_from; });
    for (ServedConnection* connection : idle) {
      if (dropped >= waiting) break;
      if (has_input(connection->socket)) continue;
      connection->is_dropped = true;
      ::shutdown(connection->socket, SHUT_RDWR);
      ++dropped;
    }
    return false;
  }

  // The library starts the connection on its own thread. This waits, so that has_room() counts it.
  void serve(Descriptor socket) {
    sockaddr_storage storage{};
    auto* peer = reinterpret_cast<sockaddr*>(&storage);
    socklen_t bytes = sizeof storage;
    if (::getpeername(socket.get(), peer, &bytes) != 0) return;  // the client has left
    std::unique_lock lock(mutex);
    const std::uint64_t before = started_connections;
    lock.unlock();
    if (MHD_add_connection(daemon.get(), socket.release(), peer, bytes) != MHD_YES) return;
    lock.lock();
    connection_started.wait_for(lock, std::chrono::seconds(1),
                                [&] { return started_connections != before; });
  }

  static ServedConnection& connection_of(MHD_Connection* handle) {
    return *static_cast<ServedConnection*>(
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
  }

  // The library closes a socket only after this call, so tidy() never sees a stale number.
  static void on_connection(void* self, MHD_Connection* handle, void** context,
                            MHD_ConnectionNotificationCode code) noexcept {
    auto& server = *static_cast<HttpCallbacks*>(self);
    const std::lock_guard lock(server.mutex);
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
      server.connections.erase(handle);
      server.admission->wake();
      return;
    }
    ServedConnection& connection = server.connections[handle];
    connection.socket =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection.auth_deadline = std::chrono::steady_clock::now() + server.settings.auth_timeout;
    connection.evictable_from = std::chrono::steady_clock::now() + kNewConnectionGrace;
    *context = &connection;
    ++server.started_connections;
    server.connection_started.notify_one();
  }

  // The only place where the library shows the target before decoding it.
  static void* on_target(void*, const char* target, MHD_Connection* handle) noexcept {
    ServedConnection& connection = connection_of(handle);
    connection.exchange = {target == nullptr ? "" : target};
    return &connection;
  }

  static MHD_Result on_request(void* self, MHD_Connection* handle, const char*, const char* method,
                               const char*, const char* data, std::size_t* data_bytes,
                               void**) noexcept {
    auto& server = *static_cast<HttpCallbacks*>(self);
    ServedConnection& connection = connection_of(handle);
    try {
      const bool goes_on =
          connection.exchange.summary.empty() ? server.take_head(handle, connection, method)
          : *data_bytes > 0 ? take_body(connection.exchange, {data, std::exchange(*data_bytes, 0)})
                            : server.respond(handle, connection);
      return goes_on ? MHD_YES : MHD_NO;
    } catch (const std::exception&) {
      return MHD_NO;
    }
  }

  static void on_request_end(void* self, MHD_Connection* handle, void**,
                             MHD_RequestTerminationCode) noexcept {
    ServedConnection& connection = connection_of(handle);
    // This is the connection's own thread, and the library closes the socket next.
    if (connection.exchange.is_body_unread) {
      linger(connection.socket, connection.exchange.drainable_bytes);
    }
    connection.exchange = {};
    const std::lock_guard lock(static_cast<HttpCallbacks*>(self)->mutex);
    connection.sent_file.reset();
    connection.evictable_from = std::chrono::steady_clock::now() + kKeptConnectionGrace;
  }

  // False if the connection was dropped first. Its request must then not run, since it can get no
  // answer.
  bool mark_busy(ServedConnection& connection) {
    const std::lock_guard lock(mutex);
    connection.evictable_from.reset();
    return !connection.is_dropped;
  }

  bool take_head(MHD_Connection* handle, ServedConnection& connection, const char* method) {
    if (!mark_busy(connection)) return false;
    Exchange& exchange = connection.exchange;
    Request request = request_on(handle, connection.socket, method, exchange.target);
    // The query is not logged: in a presigned URL it is a credential.
    exchange.summary = fmt::format("{} {} {}", request.peer_address, encode_component(method),
                                   quote(exchange.target.substr(0, exchange.target.find('?'))));
    const bool expects_continue = request.headers.contains("expect");
    const bool is_chunked = request.headers.contains("transfer-encoding");
    const auto stated_bytes = parse_unsigned(field_or_empty(request.headers, "content-length"));
    const bool asks_cpu_time = request.headers.contains(kCpuTimeHeader);
    try {
      if (is_chunked && stated_bytes) {
        throw S3Error(kInvalidRequest, "give Content-Length or Transfer-Encoding, not both");
      }
      exchange.operation = service.begin(std::move(request), [&] {
        exchange.drainable_bytes = 2 * kMostPutBytes;
        exchange.reports_cpu_time = asks_cpu_time;
        const std::lock_guard lock(mutex);
        connection.auth_deadline.reset();
      });
    } catch (const std::exception&) {
      exchange.refusal = current_error();
      if (expects_continue || is_chunked || stated_bytes > kMostDrainedBytes) {
        exchange.is_body_unread = true;
        return respond(handle, connection);
      }
    }
    return true;
  }

  // The library cannot respond in the middle of a body, so after an error the rest is discarded.
  static bool take_body(Exchange& exchange, std::string_view piece) {
    if (piece.size() > exchange.drainable_bytes) return false;
    exchange.drainable_bytes -= piece.size();
    try {
      if (exchange.operation) exchange.operation->take_body(piece);
    } catch (const std::exception&) {
      exchange.refusal = current_error();
      exchange.operation.reset();
    }
    return true;
  }

  bool respond(MHD_Connection* handle, ServedConnection& connection) {
    Exchange& exchange = connection.exchange;
    Response response;
    try {
      if (exchange.operation) response = std::exchange(exchange.operation, nullptr)->finish({});
    } catch (const std::exception&) {
      exchange.refusal = current_error();
    }
    if (exchange.refusal) {
      response = error_response(*exchange.refusal);
      log_refusal(exchange.summary, *exchange.refusal);
    } else {
      const auto moved = find_field(response.headers, kRdmaBytesHeader);
      settings.log(fmt::format("{} {}{}", exchange.summary, response.status,
                               moved ? fmt::format(", {} bytes by RDMA", *moved) : ""),
                   false);
    }
    if (response.slow_xml) {
      response.slow_xml = [this, summary = exchange.summary, work = std::move(response.slow_xml)] {
        try {
          return work();
        } catch (const std::exception&) {
          log_refusal(summary, current_error());
          return error_xml(current_error());
        }
      };
    }
    if (exchange.reports_cpu_time) response.headers[kCpuTimeHeader] = process_cpu_microseconds();
    if (admission->has_queue()) response.headers["connection"] = "close";
    if (response.file) {
      const std::lock_guard lock(mutex);
      connection.sent_file.reset(::dup(response.file.get()));
      connection.sent_file_bytes = response.range.offset + response.range.bytes;
    }
    return queue_response(handle, std::move(response));
  }

  void log_refusal(const std::string& summary, const S3Error& error) const {
    const int status = error.code().status;
    settings.log(fmt::format("{} {} {}: {}", summary, status, error.code().name, error.what()),
                 status >= 500 && status != kNotImplemented.status);
  }
};

HttpServer::HttpServer(Service& service, Descriptor listening_socket, HttpSettings settings)
    : callbacks_(new HttpCallbacks{service, std::move(settings)}) {
  HttpCallbacks* callbacks = callbacks_.get();
  callbacks->admission.emplace(
      std::move(listening_socket),
      Admission::Server{std::bind_front(&HttpCallbacks::has_room, callbacks),
                        std::bind_front(&HttpCallbacks::serve, callbacks)});
  // The library drops connections over its own limit with no answer, so that limit is set above
  // ours.
  // clang-format off
  callbacks->daemon.reset(MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
      MHD_USE_NO_LISTEN_SOCKET, 0, nullptr, nullptr, HttpCallbacks::on_request, callbacks,
      MHD_OPTION_CONNECTION_LIMIT, 2 * callbacks->settings.most_connections + 16,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBufferBytes,
      MHD_OPTION_CONNECTION_TIMEOUT, static_cast<unsigned>(callbacks->settings.idle_limit.count()),
      MHD_OPTION_NOTIFY_CONNECTION, HttpCallbacks::on_connection, callbacks,
      MHD_OPTION_URI_LOG_CALLBACK, HttpCallbacks::on_target, callbacks,
      MHD_OPTION_NOTIFY_COMPLETED, HttpCallbacks::on_request_end, callbacks,
      MHD_OPTION_END));
  // clang-format on
  if (!callbacks->daemon) throw_system_error("start the HTTP server");
  callbacks->admission->start();
}

HttpServer::~HttpServer() { callbacks_->admission->stop(); }

void HttpServer::tidy() {
  callbacks_->service.tidy();
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(callbacks_->mutex);
  for (const auto& [handle, connection] : callbacks_->connections) {
    // The library would try for ever to send the rest of a file that someone has cut short.
    struct stat status {};
    const bool is_cut = connection.sent_file && ::fstat(connection.sent_file.get(), &status) == 0 &&
                        static_cast<std::uint64_t>(status.st_size) < connection.sent_file_bytes;
    if (is_cut || connection.auth_deadline.value_or(now) < now) {
      ::shutdown(connection.socket, SHUT_RDWR);
    }
  }
}

}  // namespace ringrun::detail::store
