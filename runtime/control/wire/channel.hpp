// An authenticated connection that carries control messages.
//
// A message is a JSON object, and beside it any raw bytes. Everything here and in connect.hpp
// belongs to the one thread that runs the io_context. No callback runs inside a call to the object,
// or after its destruction, and a callback may destroy the object.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/net/address.hpp"

namespace ringrun::detail::control {

// What the dialling end is. The values are part of the preamble.
enum class Role : std::uint8_t {
  rank = 1,            // to its relay; the index is the rank
  daemon = 2,          // to its launcher or another daemon; the index is the launcher's to choose
  launcher = 3,        // to a standing daemon
  peer = 4,            // a rank to another, for a data socket; the index is the rank
  client = 5,          // to a port, or to the launcher that the dialler started
  returning_rank = 6,  // to rank 0, for Channel::resume(); the index is the rank
};

struct Identity {
  Role role = Role::rank;
  std::uint32_t index = 0;
};

struct ChannelEnd {
  bool host_silent = false;  // the other host vanished, and did not close the connection
  std::string reason;        // "the connection was closed"
  // By a reset or by silence, so the other end may live. A process that dies with unread input
  // resets its connections too.
  bool broke = false;
};

using SendControl = std::function<void(const nlohmann::json& message, std::string_view bytes)>;

class SocketStream;

class Channel {
 public:
  // An exception from this callback ends the channel, with its text as the reason. So a handler
  // may use json::at and json::get on what it is given.
  using OnMessage = std::function<void(const nlohmann::json& message, std::string_view bytes)>;
  using OnEnd = std::function<void(const ChannelEnd& end)>;

  Channel(std::unique_ptr<SocketStream> stream, Identity dialler);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();  // drops what is still queued: see flush()

  // Nothing is read before this. Calling it again replaces the callbacks.
  void start(OnMessage on_message, OnEnd on_end);

  // Never blocks: what the socket does not take is queued. Does nothing once the channel has
  // ended. Throws if the message is past the limits of framing.hpp. Text that is not UTF-8 is
  // altered in `message`, so such text belongs in `bytes`.
  void send(const nlohmann::json& message, std::string_view bytes = {});
  std::size_t queued_bytes() const noexcept;

  // A Unix socket also carries descriptors, one at a time: the next may be sent only once the other
  // end has taken the last. take_file() gives it from the moment that its message arrives.
  bool carries_files() const noexcept;
  void send_with_file(const nlohmann::json& message, std::shared_ptr<const Descriptor> file);
  Descriptor take_file() noexcept;

  // Blocks until the other host has all that was sent, or `timeout` is over, and returns whether it
  // has. Use it before exit.
  bool flush(std::chrono::milliseconds timeout) noexcept;

  // Probes the other host, keeps the connection through an outage of this length, and breaks it in
  // a longer one. A process that is merely stopped does not count.
  void watch_host(std::chrono::seconds longest_outage);
  bool is_host_out_of_reach() const noexcept;

  // Both ends call this before they send. A connection that breaks then does not end the channel:
  // it calls `on_break`, if there is one, and holds what is sent.
  void make_resumable(std::function<void()> on_break);
  bool is_broken() const noexcept;  // until it has resumed
  // Both ends go on over a new connection, whether the old one broke or not. No message is lost or
  // repeated.
  void resume(std::unique_ptr<SocketStream> stream);
  // Ends the channel that wants to resume over this connection.
  static void turn_away(std::unique_ptr<SocketStream> stream);
  void give_up();  // ends it as if the other end had closed it

  Identity dialler() const noexcept;
  const Address& local() const noexcept;
  const Address& remote() const noexcept;
  bool is_within_host() const noexcept;
  bool encrypted() const noexcept;
  int descriptor() const noexcept;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ringrun::detail::control
