#include "runtime/control/rank/pairing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/net/network_choice.hpp"
#include "base/net/socket.hpp"
#include "base/text.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/wire/byte_order.hpp"
#include "runtime/control/wire/outages.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::size_t kMaxOfferBytes = 64 * kKiB;
constexpr std::size_t kOfferLengthBytes = sizeof(std::uint32_t);
constexpr std::chrono::seconds kFirstDialTimeout{5};
constexpr std::string_view kChosen = "+", kNotChosen = "-";
constexpr std::string_view kNoPort{"\0\0", sizeof(std::uint16_t)};
enum ContactColumn { kPortColumn, kAddressesColumn };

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

TableRow Pairing::listen() {
  // The last rank can dial all others, so it leaves a port of a given range to the program.
  if (settings_.ports.first != 0 && settings_.rank == settings_.hosts.rows() - 1)
    return {std::string(kNoPort), ""};
  const std::string loopback = settings_.one_host ? loopback_address() : "";
  std::vector<std::string> addresses =
      settings_.one_host ? std::vector{loopback} : addresses_on(settings_.interface);
  if (!settings_.one_host && settings_.interface.empty() && !is_loopback(settings_.own_address))
    move_to_front(addresses, settings_.own_address);
  const ListenSettings listening{settings_.key, loopback, settings_.ports,
                                 static_cast<std::uint32_t>(settings_.rank)};
  if (settings_.shared_port == 0)
    listener_.emplace(io_, listening, std::bind_front(&Pairing::admit, this));
  TableRow row(2);
  append_number(row[kPortColumn], listener_ ? listener_->port() : settings_.shared_port);
  for (const std::string& address : addresses) {
    if (row[kAddressesColumn].size() + address.size() < kMaxRowBytes / 2)
      row[kAddressesColumn].append(address).append(" ");
  }
  return row;
}

void Pairing::admit(Connection connection) {
  const auto [role, peer] = connection.dialler();
  if (role == Role::peer && peer < static_cast<std::uint32_t>(settings_.hosts.rows()))
    take_connection(static_cast<int>(peer), std::move(connection));
}

DialSettings Pairing::dial_settings(int peer) const {
  std::string_view port = contacts_.column(kPortColumn)[peer];
  if (port.size() != sizeof(std::uint16_t)) throw Error(Fault::internal, "a rank gave no port");
  std::vector<std::string> addresses;
  for (const std::string_view address : split(contacts_.column(kAddressesColumn)[peer], ' ')) {
    if (!address.empty()) addresses.emplace_back(address);
  }
  const Column& hosts = settings_.hosts.column(0);
  if (const auto known = working_addresses_.find(hosts.id_of(peer));
      known != working_addresses_.end()) {
    const auto found = std::find(addresses.begin(), addresses.end(), known->second);
    if (found != addresses.end()) std::rotate(addresses.begin(), found, found + 1);
  }
  // A host's own interface address comes before loopback, because it tells which RDMA port to use.
  if (!settings_.one_host &&
      (addresses.empty() || hosts.id_of(peer) == hosts.id_of(settings_.rank))) {
    addresses.push_back(loopback_address());
  }
  return {.key = settings_.key,
          .self = {Role::peer, static_cast<std::uint32_t>(settings_.rank)},
          .addresses = std::move(addresses),
          .port = take_number<std::uint16_t>(port),
          .listener_index = static_cast<std::uint32_t>(peer)};
}

void Pairing::dial(int peer) {
  if (!requested_.insert(peer).second) return;
  guarded(peer, [&] {
    if (contacts_.column(kPortColumn)[peer] == kNoPort) return settings_.send(peer);
    DialSettings dialling = dial_settings(peer);
    dialling.timeout = kFirstDialTimeout;
    diallers_[peer] = std::make_unique<Dialler>(
        io_, std::move(dialling), std::bind_front(&Pairing::take_connection, this, peer),
        [this, peer](const std::string&) {
          settings_.send(peer);
          diallers_.erase(peer);
        });
  });
}

void Pairing::take_message(int peer) {
  if (connected_.contains(peer)) return;
  if (peer > settings_.rank) return settings_.send(peer);
  // A dial that is under way either brings the socket, or fails and leads here again.
  if (diallers_.contains(peer)) return;
  requested_.insert(peer);
  guarded(peer, [&] {
    DialSettings dialling = dial_settings(peer);
    dialling.timeout = settings_.host_timeout;
    dialling.is_patient = true;
    diallers_[peer] = std::make_unique<Dialler>(
        io_, std::move(dialling), std::bind_front(&Pairing::take_connection, this, peer),
        [this, peer](const std::string& outcomes) {
          settings_.on_error(Error(Fault::peer_failed,
                                   fmt::format("cannot connect to it ({})", outcomes),
                                   "if a firewall is in the way, give the ports that it allows "
                                   "with --port-range",
                                   peer));
        });
  });
}

void Pairing::take_connection(int peer, Connection connection) {
  requested_.insert(peer);
  std::unique_ptr<SocketStream> stream = connection.into_socket_stream();
  if (!stream->within_host()) outlast_outages(stream->watch().descriptor(), settings_.host_timeout);
  if (peer < settings_.rank)
    return await_choice(peer, unchosen_.insert(unchosen_.end(), std::move(stream)));
  if (connected_.contains(peer)) return stream->write(kNotChosen);
  stream->write(kChosen);
  begin_exchange(peer, std::move(stream));
}

void Pairing::await_choice(int peer, Sockets::iterator socket) {
  guarded(peer, [&] {
    std::string choice;
    if (!(*socket)->fill(choice, 1))
      return (*socket)->watch().when_readable([this, peer, socket] { await_choice(peer, socket); });
    std::unique_ptr<SocketStream> stream = std::move(*socket);
    unchosen_.erase(socket);
    if (choice == kChosen) begin_exchange(peer, std::move(stream));
  });
}

void Pairing::begin_exchange(int peer, std::unique_ptr<SocketStream> stream) {
  if (!connected_.insert(peer).second) return;
  diallers_.erase(peer);
  Exchange& exchange = *(exchanges_[peer] = std::make_unique<Exchange>());
  exchange.stream = std::move(stream);
  working_addresses_[settings_.hosts.column(0).id_of(peer)] = exchange.stream->remote().host();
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
