// Making connections on which both ends have proved that they hold the same key.
//
// Between hosts a channel uses TLS 1.3 with that key. Within a host the proof is an HMAC challenge,
// which spares each process the cost of starting TLS.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/net/port_range.hpp"
#include "runtime/bootstrap/job_key.hpp"
#include "runtime/control/wire/channel.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail::control {

// A connection whose handshake is over, and of which nothing further has been read.
class Connection {
 public:
  Connection(std::unique_ptr<SocketStream> stream, Identity dialler);
  Connection(Connection&&) noexcept;
  ~Connection();

  Identity dialler() const noexcept { return dialler_; }
  std::unique_ptr<Channel> into_channel();
  std::unique_ptr<SocketStream> into_socket_stream();

 private:
  std::unique_ptr<SocketStream> stream_;
  Identity dialler_;
};

struct ListenSettings {
  JobKey key;
  std::string address;      // loopback_address() for a job on one host; empty for all addresses
  PortRange ports;          // {P, P} for one port
  std::uint32_t index = 0;  // must match the listener_index of a dialler
};

// Handshakes run concurrently and slow ones make way, so peers without the key cannot delay the
// job.
class Listener {
 public:
  using OnConnection = std::function<void(Connection connection)>;

  // Throws if it cannot listen.
  Listener(asio::io_context& io, const ListenSettings& settings, OnConnection on_connection);
  ~Listener();

  std::uint16_t port() const noexcept;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct DialSettings {
  JobKey key;
  Identity self;
  std::vector<std::string> addresses;  // numeric candidates, likeliest first
  std::uint16_t port = 0;
  std::uint32_t listener_index = 0;
  std::chrono::milliseconds timeout{20'000};
  // A patient dialler tries again and again, until all addresses refuse it or none has answered for
  // `timeout`. Time for which either end is stopped does not count.
  bool is_patient = false;
  // Optional, for a patient dialler that replaces a connection which may still work.
  std::function<bool()> doubts_refusals{};  // while true, a refusal counts as no answer
  std::function<bool()> is_host_heard{};    // while true, the timeout starts anew
};

// Tries the candidates, overlapping, and keeps the first at which the wanted listener answers.
// The listener sees one connection only. Destroying the dialler gives up.
class Dialler {
 public:
  using OnConnection = std::function<void(Connection connection)>;
  // "10.0.0.1:7070: Connection refused; 172.17.0.1:7070: no answer in 20 s". Another protocol
  // version and a wrong key are named as such.
  using OnFailure = std::function<void(const std::string& what_each_address_did)>;

  Dialler(asio::io_context& io, DialSettings settings, OnConnection on_connection,
          OnFailure on_failure);
  ~Dialler();

  bool has_timed_out() const noexcept;  // if it has failed otherwise, every address has

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ringrun::detail::control
