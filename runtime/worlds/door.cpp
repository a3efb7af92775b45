#include "runtime/worlds/door.hpp"

#include <optional>

#include "runtime/control/wire/byte_order.hpp"
#include "runtime/control/wire/outages.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kIntroductionBytes = sizeof(std::uint64_t) + sizeof(std::uint32_t);
constexpr std::chrono::seconds kIdleTimeBeforeProbes{10};

}  // namespace

struct Door::Greeting {
  std::unique_ptr<control::SocketStream> stream;
  std::string input;
};

struct Door::Dial {
  std::optional<control::Dialler> dialler;
  Greeting greeting;
};

Door::Door(asio::io_context& io, const ProcessId& self, PortRange ports, std::string_view interface,
           std::chrono::seconds host_timeout, Events events)
    : io_(io),
      self_(self),
      host_timeout_(host_timeout),
      events_(std::move(events)),
      listener_(io, {key_, "", ports},
                [this](control::Connection connection) {
                  if (connection.dialler().role != control::Role::peer) return;
                  visitors_.push_back({.stream = connection.into_socket_stream()});
                  read_introduction(std::prev(visitors_.end()));
                }),
      contact_(Contact::here(key_, listener_.port(), interface)) {}

Door::~Door() = default;

void Door::dial(const ProcessId& peer, const Contact& contact) {
  if (linked_.contains(peer) || dials_.contains(peer)) return;
  Dial& dial = *(dials_[peer] = std::make_unique<Dial>());
  dial.dialler.emplace(
      io_, contact.dial_settings(control::Role::peer, host_timeout_),
      [this, peer](control::Connection connection) { introduce(peer, std::move(connection)); },
      [this, peer](const std::string& outcomes) { events_.on_unreachable(peer, outcomes); });
}

void Door::introduce(const ProcessId& peer, control::Connection connection) {
  std::string introduction;
  control::append_number(introduction, self_.world);
  control::append_number(introduction, static_cast<std::uint32_t>(self_.rank));
  Greeting& greeting = dials_.at(peer)->greeting;
  greeting.stream = connection.into_socket_stream();
  greeting.stream->write(introduction);
  read_answer(peer);
}

void Door::read_answer(const ProcessId& peer) {
  auto& [stream, answer] = dials_.at(peer)->greeting;
  try {
    if (!stream->fill(answer, 1)) {
      return stream->watch().when_readable([this, peer] { read_answer(peer); });
    }
  } catch (const control::SocketClosed& ended) {
    return events_.on_unreachable(peer, ended.what());
  }
  if (answer == "+") link(peer, *stream);  // or else the peer's own connection is on its way
}

void Door::read_introduction(Visitor visitor) {
  control::SocketStream& stream = *visitor->stream;
  try {
    if (!stream.fill(visitor->input, kIntroductionBytes)) {
      return stream.watch().when_readable([this, visitor] { read_introduction(visitor); });
    }
  } catch (const control::SocketClosed&) {
    visitors_.erase(visitor);  // it has taken this end's connection instead
    return;
  }
  std::string_view input = visitor->input;
  const ProcessId peer{control::take_number<std::uint64_t>(input),
                       static_cast<int>(control::take_number<std::uint32_t>(input))};
  const bool is_wanted = peer.world != self_.world && !linked_.contains(peer) &&
                         (peer < self_ || !dials_.contains(peer));
  stream.write(is_wanted ? "+" : "-");
  if (is_wanted) link(peer, stream);
  visitors_.erase(visitor);
}

// By value, since `peer` may belong to a callback of the dial that ends here.
void Door::link(ProcessId peer, control::SocketStream& stream) {
  Descriptor socket = stream.watch().release();
  // No launcher of this job watches the hosts of another.
  control::probe_other_host(socket.get(), kIdleTimeBeforeProbes, host_timeout_);
  linked_.insert(peer);
  dials_.erase(peer);
  events_.on_linked(peer, std::move(socket));
}

}  // namespace ringrun::detail
