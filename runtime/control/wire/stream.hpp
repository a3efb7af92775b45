// A connected, non-blocking socket with a queue for output, and TLS if asked for. Both ends of a
// Unix socket count as 127.0.0.1.
#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/net/address.hpp"
#include "runtime/bootstrap/job_key.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail::control {

// The other end closed the connection, or the network broke it.
class SocketClosed : public std::runtime_error {
 public:
  explicit SocketClosed(int error_number);  // 0 for an orderly close
  bool host_silent() const noexcept;
  int error_number() const noexcept { return error_number_; }

 private:
  int error_number_;
};

class SocketStream {
 public:
  SocketStream(asio::io_context& io, Descriptor socket);
  ~SocketStream();

  Watch& watch() noexcept { return watch_; }
  const Address& local() const noexcept { return local_; }
  const Address& remote() const noexcept { return remote_; }
  bool within_host() const noexcept;
  bool is_unix() const noexcept { return is_unix_; }
  bool encrypted() const noexcept { return tls_ != nullptr; }

  // Queues what the socket does not take. A broken connection shows in read().
  void write(std::string_view bytes);
  std::size_t queued_bytes() const noexcept { return output_.size() - output_sent_; }
  bool flush(Clock::time_point deadline) noexcept;  // returns whether the other host has it all

  // Appends up to `most_bytes`, and returns false if there is nothing now or closed() is set.
  bool read(std::string& into, std::size_t most_bytes);
  const std::optional<SocketClosed>& closed() const noexcept { return closed_; }
  // Reads until `into` has `bytes`, never further, and returns whether it has. Throws SocketClosed.
  bool fill(std::string& into, std::size_t bytes);

  // On a Unix socket. The file goes with the next bytes that are sent.
  void attach_file(std::shared_ptr<const Descriptor> file) { file_to_send_ = std::move(file); }
  Descriptor take_file() noexcept { return std::move(received_file_); }

  void begin_tls(const Proof& key, bool as_client);
  bool advance_tls();  // true once the TLS handshake is over; throws if it fails

 private:
  struct Tls;

  void push();
  void take_tls_output();
  SocketClosed closed_by(int error_number) const;

  Watch watch_;
  Address local_, remote_;
  bool is_unix_;
  std::shared_ptr<const Descriptor> file_to_send_;
  Descriptor received_file_;
  std::unique_ptr<Tls> tls_;
  std::string output_;
  std::size_t output_sent_ = 0;
  int write_error_ = 0;
  std::optional<SocketClosed> closed_;
};

}  // namespace ringrun::detail::control
