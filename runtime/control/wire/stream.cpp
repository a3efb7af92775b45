#include "runtime/control/wire/stream.hpp"

#include <fmt/format.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "base/net/socket.hpp"
#include "runtime/bootstrap/openssl.hpp"
#include "runtime/control/wire/file_passing.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kReadBytes = 16384;  // a whole TLS record
constexpr int kKeyIndex = 0;               // among the data that OpenSSL keeps for its user

[[noreturn]] void throw_tls_error(const std::string& what) {
  const char* reason = openssl().ERR_reason_error_string(openssl().ERR_get_error());
  openssl().ERR_clear_error();
  throw Error(Fault::system,
              fmt::format("{} ({})", what, reason != nullptr ? reason : "no reason given"));
}

unsigned copy_key(SSL* ssl, unsigned char* key, unsigned capacity) {
  if (capacity < kSecretBytes) return 0;
  std::memcpy(key, openssl().SSL_get_ex_data(ssl, kKeyIndex), kSecretBytes);
  return kSecretBytes;
}

SSL_CTX* make_tls_context() {
  SSL_CTX* context = openssl().SSL_CTX_new(openssl().TLS_method());
  // A key that is given through these callbacks is tied to SHA-256.
  if (context == nullptr || openssl().SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      openssl().SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") != 1) {
    openssl().SSL_CTX_free(context);
    throw_tls_error("OpenSSL cannot provide TLS 1.3");
  }
  openssl().SSL_CTX_set_psk_client_callback(
      context, [](SSL* ssl, const char*, char* identity, unsigned room, unsigned char* key,
                  unsigned capacity) {
        std::snprintf(identity, room, "ringrun");
        return copy_key(ssl, key, capacity);
      });
  openssl().SSL_CTX_set_psk_server_callback(
      context, [](SSL* ssl, const char*, unsigned char* key, unsigned capacity) {
        return copy_key(ssl, key, capacity);
      });
  openssl().SSL_CTX_set_num_tickets(context, 0);
  openssl().SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Messages state their own length, so a truncated one is detected without TLS's help.
  openssl().SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  return context;
}

}  // namespace

SocketClosed::SocketClosed(int error_number)
    : std::runtime_error(error_number == 0 ? "the connection was closed"
                                           : std::system_category().message(error_number)),
      error_number_(error_number) {}

bool SocketClosed::host_silent() const noexcept {
  return error_number_ == ETIMEDOUT || error_number_ == EHOSTUNREACH ||
         error_number_ == ENETUNREACH;
}

// OpenSSL reads from the socket but writes to memory, so it never blocks or raises SIGPIPE.
struct SocketStream::Tls {
  Proof key{};
  std::unique_ptr<SSL, void (*)(SSL*)> ssl{nullptr, openssl().SSL_free};
};

SocketStream::SocketStream(asio::io_context& io, Descriptor socket)
    : watch_(io, std::move(socket)),
      local_(Address::local_end(watch_.descriptor())),
      is_unix_(local_.family() == AF_UNIX) {
  if (is_unix_) {
    const sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    local_ = remote_ = Address(reinterpret_cast<const sockaddr*>(&loopback));
    return;
  }
  remote_ = Address::remote_end(watch_.descriptor());
  set_option(watch_.descriptor(), IPPROTO_TCP, TCP_NODELAY, 1);
}

SocketStream::~SocketStream() = default;

bool SocketStream::within_host() const noexcept {
  return is_loopback(remote_.host()) || remote_.host() == local_.host();
}

void SocketStream::write(std::string_view bytes) {
  if (write_error_ != 0) return;
  if (!tls_) output_ += bytes;
  while (tls_ && !bytes.empty()) {
    const auto part = static_cast<int>(std::min(bytes.size(), kReadBytes));
    openssl().ERR_clear_error();
    if (openssl().SSL_write(tls_->ssl.get(), bytes.data(), part) != part)
      return;  // read() will say why
    bytes.remove_prefix(part);
    take_tls_output();
  }
  push();
}

void SocketStream::push() {
  while (queued_bytes() > 0 && write_error_ == 0) {
    const std::string_view rest = std::string_view(output_).substr(output_sent_);
    const ssize_t sent = file_to_send_
                             ? send_with_file(watch_.descriptor(), rest, *file_to_send_)
                             : ::send(watch_.descriptor(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      file_to_send_.reset();
      output_sent_ += sent;
    } else if (errno == EAGAIN) {
      if (output_sent_ > queued_bytes()) output_.erase(0, std::exchange(output_sent_, 0));
      watch_.when_writable([this] { push(); });
      return;
    } else if (errno != EINTR) {
      write_error_ = errno;
    }
  }
  output_sent_ = 0;
  output_.clear();
  if (output_.capacity() > 8 * kReadBytes) output_.shrink_to_fit();
}

bool SocketStream::flush(Clock::time_point deadline) noexcept {
  // Within a host, sent bytes have arrived, so this does not wait for a delayed acknowledgement.
  const unsigned long request = within_host() ? SIOCOUTQNSD : SIOCOUTQ;
  for (;;) {
    push();
    int outstanding = 0;
    if (::ioctl(watch_.descriptor(), request, &outstanding) != 0) return true;  // it cannot be told
    if (queued_bytes() == 0 && outstanding == 0) return true;
    if (Clock::now() >= deadline) return false;
    pollfd wanted{watch_.descriptor(), static_cast<short>(queued_bytes() > 0 ? POLLOUT : 0), 0};
    if (::poll(&wanted, 1, 1) > 0 && (wanted.revents & (POLLERR | POLLHUP)) != 0) return false;
  }
}

bool SocketStream::read(std::string& into, std::size_t most_bytes) {
  std::array<char, kReadBytes> block;
  const std::size_t wanted = std::min(most_bytes, block.size());
  ssize_t got = 0;
  if (tls_) {
    openssl().ERR_clear_error();
    errno = 0;
    got = openssl().SSL_read(tls_->ssl.get(), block.data(), static_cast<int>(wanted));
    if (got <= 0) {
      const int error_number = errno;
      const int outcome = openssl().SSL_get_error(tls_->ssl.get(), static_cast<int>(got));
      if (outcome == SSL_ERROR_WANT_READ) return false;
      if (outcome == SSL_ERROR_SSL) throw_tls_error("a TLS record is damaged");
      closed_ = closed_by(error_number);
    }
  } else {
    got = is_unix_ ? receive_with_file(watch_.descriptor(), {block.data(), wanted}, received_file_)
                   : ::recv(watch_.descriptor(), block.data(), wanted, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (got <= 0) closed_ = closed_by(got == 0 ? 0 : errno);
  }
  if (got > 0) into.append(block.data(), got);
  return got > 0;
}

bool SocketStream::fill(std::string& into, std::size_t bytes) {
  while (into.size() < bytes) {
    if (read(into, bytes - into.size())) continue;
    if (closed_) throw SocketClosed(*closed_);
    return false;
  }
  return true;
}

// The kernel gives a socket's error to one call only, which may have been a send.
SocketClosed SocketStream::closed_by(int error_number) const {
  if (error_number == 0) error_number = write_error_;
  // EPIPE follows an orderly close, and only its other end can reset a Unix socket.
  const bool was_closed = error_number == EPIPE || (is_unix_ && error_number == ECONNRESET);
  return SocketClosed(was_closed ? 0 : error_number);
}

void SocketStream::begin_tls(const Proof& key, bool as_client) {
  static SSL_CTX* const context = make_tls_context();
  tls_ = std::make_unique<Tls>();
  tls_->key = key;
  tls_->ssl.reset(openssl().SSL_new(context));
  SSL* ssl = tls_->ssl.get();
  if (ssl == nullptr) throw_tls_error("cannot start TLS");
  openssl().SSL_set_bio(ssl, openssl().BIO_new_socket(watch_.descriptor(), BIO_NOCLOSE),
                        openssl().BIO_new(openssl().BIO_s_mem()));
  openssl().SSL_set_ex_data(ssl, kKeyIndex, tls_->key.data());
  as_client ? openssl().SSL_set_connect_state(ssl) : openssl().SSL_set_accept_state(ssl);
}

bool SocketStream::advance_tls() {
  SSL* ssl = tls_->ssl.get();
  openssl().ERR_clear_error();
  const int outcome = openssl().SSL_get_error(ssl, openssl().SSL_do_handshake(ssl));
  take_tls_output();
  push();
  if (outcome == SSL_ERROR_WANT_READ) return false;
  if (outcome == SSL_ERROR_ZERO_RETURN || outcome == SSL_ERROR_SYSCALL) throw closed_by(0);
  // OpenSSL counts a handshake that used the key as a resumed one. This refuses a certificate.
  if (outcome != SSL_ERROR_NONE || openssl().SSL_session_reused(ssl) != 1) {
    throw_tls_error("it does not have the same key");
  }
  return true;
}

void SocketStream::take_tls_output() {
  BIO* memory = openssl().SSL_get_wbio(tls_->ssl.get());
  const std::size_t bytes = openssl().BIO_ctrl_pending(memory);
  if (bytes == 0) return;
  output_.resize(output_.size() + bytes);
  openssl().BIO_read(memory, output_.data() + output_.size() - bytes, static_cast<int>(bytes));
}

}  // namespace ringrun::detail::control
