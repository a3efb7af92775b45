#include "runtime/control/rank/pairing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/net/interfaces.hpp"
#include "base/net/socket.hpp"
#include "base/text.hpp"
#include "runtime/control/wire/byte_order.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kMaxOfferBytes = 64 * kKiB;
constexpr std::size_t kOfferLengthBytes = sizeof(std::uint32_t);

void move_to_front(std::vector<std::string>& addresses, const std::string& address) {
  std::erase(addresses, address);
  addresses.insert(addresses.begin(), address);
}

}  // namespace

// Each end sends its offer's length, the offer, and then one byte to acknowledge the other's offer.
struct Pairing::Exchange {
  std::unique_ptr<SocketStream> stream;
  std::string input;
  bool offer_taken = false;
};

Pairing::Pairing(asio::io_context& io, PairingSettings settings, SessionListener& listener)
    : io_(io), settings_(std::move(settings)), session_listener_(listener) {}

Pairing::~Pairing() = default;

void Pairing::dial(int peer) {
  if (connected_.contains(peer) || diallers_.contains(peer) || !requested_.insert(peer).second) {
    return;
  }
  guarded(peer, [&] { peer > settings_.rank ? invite(peer) : settings_.send(peer, 0, {}); });
}

void Pairing::take_message(int peer, std::uint16_t port, std::vector<std::string> addresses) {
  if (peer > settings_.rank) return dial(peer);
  if (connected_.contains(peer) || diallers_.contains(peer)) return;
  guarded(peer, [&] { connect(peer, port, std::move(addresses)); });
}

void Pairing::invite(int peer) {
  if (!listener_) {
    const std::string loopback = settings_.one_host ? loopback_address() : "";
    own_addresses_ = settings_.one_host ? std::vector{loopback} : interface_addresses();
    if (!settings_.one_host && !is_loopback(settings_.own_address)) {
      move_to_front(own_addresses_, settings_.own_address);
    }
    const ListenSettings listening{settings_.key, loopback, settings_.ports,
                                   static_cast<std::uint32_t>(settings_.rank)};
    listener_.emplace(io_, listening, [this](Connection connection) {
      const auto dialler = static_cast<int>(connection.dialler().index);
      if (connection.dialler().role != Role::peer || !requested_.contains(dialler)) return;
      begin_exchange(dialler, std::move(connection));
    });
  }
  settings_.send(peer, listener_->port(), own_addresses_);
}

void Pairing::connect(int peer, std::uint16_t port, std::vector<std::string> addresses) {
  const std::string& host = settings_.hosts[peer];
  if (const auto known = working_addresses_.find(host); known != working_addresses_.end()) {
    const auto found = std::find(addresses.begin(), addresses.end(), known->second);
    if (found != addresses.end()) std::rotate(addresses.begin(), found, found + 1);
  }
  // A host's own interface address comes before loopback, because it tells which RDMA port to use.
  if (!settings_.one_host && (addresses.empty() || host == settings_.hosts[settings_.rank])) {
    addresses.push_back(loopback_address());
  }
  DialSettings dialling{.key = settings_.key,
                        .self = {Role::peer, static_cast<std::uint32_t>(settings_.rank)},
                        .addresses = std::move(addresses),
                        .port = port,
                        .listener_index = static_cast<std::uint32_t>(peer)};
  diallers_[peer] = std::make_unique<Dialler>(
      io_, std::move(dialling),
      [this, peer](Connection connection) { begin_exchange(peer, std::move(connection)); },
      [this, peer](const std::string& outcomes) {
        settings_.on_error(Error(Fault::peer_failed,
                                 fmt::format("cannot connect to it ({})", outcomes),
                                 "if a firewall is in the way, give the ports that it allows with "
                                 "--port-range",
                                 peer));
      });
}

void Pairing::begin_exchange(int peer, Connection connection) {
  if (!connected_.insert(peer).second) return;
  diallers_.erase(peer);
  Exchange& exchange = *(exchanges_[peer] = std::make_unique<Exchange>());
  exchange.stream = connection.into_socket_stream();
  working_addresses_[settings_.hosts[peer]] = exchange.stream->remote().host();
  guarded(peer, [&] {
    const std::string offer = session_listener_.make_offer(peer, exchange.stream->local().host());
    std::string message;
    append_number(message, static_cast<std::uint32_t>(offer.size()));
    exchange.stream->write(message + offer);
    advance_exchange(peer);
  });
}

void Pairing::advance_exchange(int peer) {
  Exchange& exchange = *exchanges_.at(peer);
  SocketStream& stream = *exchange.stream;
  const Task again = [this, peer] { guarded(peer, [&] { advance_exchange(peer); }); };
  if (!exchange.offer_taken) {
    if (!stream.fill(exchange.input, kOfferLengthBytes)) return stream.watch().when_readable(again);
    std::string_view length = exchange.input;
    const std::size_t offer_bytes = take_number<std::uint32_t>(length);
    if (offer_bytes > kMaxOfferBytes) {
      throw Error(Fault::internal, "its offer is past the limit of " + format_bytes(kMaxOfferBytes),
                  {}, peer);
    }
    if (!stream.fill(exchange.input, kOfferLengthBytes + offer_bytes)) {
      return stream.watch().when_readable(again);
    }
    session_listener_.take_offer(peer, std::string_view(exchange.input).substr(kOfferLengthBytes));
    exchange.offer_taken = true;
    exchange.input.clear();
    stream.write("+");
  }
  if (!stream.fill(exchange.input, 1)) return stream.watch().when_readable(again);
  // The peer has read the whole offer, so the socket had room for the byte after it.
  Descriptor socket = stream.watch().release();
  exchanges_.erase(peer);
  session_listener_.paired(peer, std::move(socket));
}

// After a failure the socket stays open, so that the peer gets the verdict and not a broken link.
void Pairing::guarded(int peer, const Task& step) {
  try {
    step();
  } catch (const Error& error) {
    settings_.on_error(error);
  } catch (const SocketClosed& ended) {
    settings_.on_error(
        Error(Fault::peer_failed, fmt::format("while pairing, {}", ended.what()), {}, peer));
  } catch (const std::exception& error) {
    settings_.on_error(Error(Fault::internal, error.what()));
  }
}

}  // namespace ringrun::detail::control
