#include "runtime/control/wire/channel.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "base/net/socket.hpp"
#include "runtime/control/wire/framing.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {

struct Channel::State : std::enable_shared_from_this<State> {
  struct Callbacks {
    OnMessage on_message;
    OnEnd on_end;
  };

  std::unique_ptr<SocketStream> stream;
  Identity dialler;
  Timer next_turn;
  Timer next_window_check;
  std::shared_ptr<const Callbacks> callbacks;  // shared, as one may replace itself while it runs
  std::string input;
  bool open = true;

  State(std::unique_ptr<SocketStream> connected, Identity identity)
      : stream(std::move(connected)),
        dialler(identity),
        next_turn(stream->watch().io()),
        next_window_check(stream->watch().io()) {}

  void set_option(int level, int option, int value) const {
    detail::set_option(stream->watch().descriptor(), level, option, value);
  }

  // The kernel's timeout also ends a connection whose reader is merely stopped. So it is lifted
  // while the other end's window is closed and its host answers the probes.
  void limit_silence(std::chrono::milliseconds limit) {
    constexpr int kMostUnansweredProbes = 2;
    const int socket = stream->watch().descriptor();
    tcp_info state{};
    socklen_t state_bytes = sizeof state;
    int waiting_bytes = 0;
    ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &state_bytes);
    ::ioctl(socket, SIOCOUTQ, &waiting_bytes);
    const bool reader_is_stopped =
        waiting_bytes > 0 && state.tcpi_unacked == 0 && state.tcpi_probes <= kMostUnansweredProbes;
    set_option(IPPROTO_TCP, TCP_USER_TIMEOUT,
               reader_is_stopped ? 0 : static_cast<int>(limit.count()));
    next_window_check.after(std::chrono::seconds(1), [this, limit] { limit_silence(limit); });
  }

  // By timer, because TLS may hold bytes for which the socket will not become readable.
  void receive_soon() {
    next_turn.after({}, [this] { receive(); });
  }

  void receive() {
    const auto keep_alive = shared_from_this();
    std::optional<ChannelEnd> end;
    try {
      read_and_deliver();
      if (const auto& closed = stream->closed()) end = {closed->host_silent(), closed->what()};
    } catch (const std::exception& error) {
      end = {false, error.what()};
      ::shutdown(stream->watch().descriptor(), SHUT_RDWR);
    }
    if (end && std::exchange(open, false)) std::shared_ptr(callbacks)->on_end(*end);
  }

  void read_and_deliver() {
    constexpr int kReadsPerTurn = 16;  // one busy channel must not starve the others
    for (int reads = 0; reads < kReadsPerTurn; ++reads) {
      if (!open) return;
      if (!stream->read(input, kMaxRawBytes)) {
        if (!stream->closed()) stream->watch().when_readable([this] { receive(); });
        return;
      }
      std::string_view rest = input;
      nlohmann::json message;
      std::string_view bytes;
      while (open && decode_message(rest, message, bytes)) {
        std::shared_ptr(callbacks)->on_message(message, bytes);
      }
      input.erase(0, input.size() - rest.size());
      if (input.empty() && input.capacity() > kMiB / 4) input.shrink_to_fit();
    }
    receive_soon();
  }
};

Channel::Channel(std::unique_ptr<SocketStream> stream, Identity dialler)
    : state_(std::make_shared<State>(std::move(stream), dialler)) {}

Channel::~Channel() { state_->open = false; }

void Channel::start(OnMessage on_message, OnEnd on_end) {
  if (!state_->callbacks) state_->receive_soon();
  state_->callbacks = std::make_shared<State::Callbacks>(
      State::Callbacks{std::move(on_message), std::move(on_end)});
}

void Channel::send(const nlohmann::json& message, std::string_view bytes) {
  if (state_->open) state_->stream->write(encode_message(message, bytes));
}

std::size_t Channel::queued_bytes() const noexcept { return state_->stream->queued_bytes(); }

void Channel::flush(std::chrono::milliseconds timeout) noexcept {
  if (state_->open) state_->stream->flush(Clock::now() + timeout);
}

void Channel::end_if_host_is_silent_for(std::chrono::seconds limit) {
  state_->set_option(IPPROTO_TCP, TCP_KEEPIDLE, 1);
  state_->set_option(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  state_->limit_silence(limit);
  state_->set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
}

Identity Channel::dialler() const noexcept { return state_->dialler; }
const Address& Channel::local() const noexcept { return state_->stream->local(); }
const Address& Channel::remote() const noexcept { return state_->stream->remote(); }
bool Channel::encrypted() const noexcept { return state_->stream->encrypted(); }
int Channel::descriptor() const noexcept { return state_->stream->watch().descriptor(); }

}  // namespace ringrun::detail::control
