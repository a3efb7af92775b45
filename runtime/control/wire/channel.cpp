#include "runtime/control/wire/channel.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <system_error>

#include "base/net/socket.hpp"
#include "runtime/control/wire/framing.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {

struct Channel::State : std::enable_shared_from_this<State> {
  static constexpr std::chrono::seconds kSilenceCheckInterval{1};

  struct Callbacks {
    OnMessage on_message;
    OnEnd on_end;
  };

  std::unique_ptr<SocketStream> stream;
  Identity dialler;
  Timer next_turn;
  Timer next_silence_check;
  std::shared_ptr<const Callbacks> callbacks;  // shared, as one may replace itself while it runs
  std::string input;
  bool open = true;

  State(std::unique_ptr<SocketStream> connected, Identity identity)
      : stream(std::move(connected)),
        dialler(identity),
        next_turn(stream->watch().io()),
        next_silence_check(stream->watch().io()) {}

  void set_option(int level, int option, int value) const {
    detail::set_option(stream->watch().descriptor(), level, option, value);
  }

  // TCP_USER_TIMEOUT will not do: it starts again at each write, and it also ends a connection
  // whose reader is merely stopped. That reader's host answers each probe of its closed window.
  void watch_for_silence(std::chrono::milliseconds limit) {
    tcp_info state{};
    socklen_t state_bytes = sizeof state;
    ::getsockopt(stream->watch().descriptor(), IPPROTO_TCP, TCP_INFO, &state, &state_bytes);
    const bool awaits_answer = state.tcpi_unacked > 0 || state.tcpi_probes > 1;
    const std::chrono::milliseconds silence{
        std::min(state.tcpi_last_ack_recv, state.tcpi_last_data_recv)};
    if (awaits_answer && silence >= limit && callbacks)
      return finish({true, std::system_category().message(ETIMEDOUT)});
    next_silence_check.after(kSilenceCheckInterval, [this, limit] { watch_for_silence(limit); });
  }

  void finish(const ChannelEnd& end) {
    const auto keep_alive = shared_from_this();
    if (std::exchange(open, false)) std::shared_ptr(callbacks)->on_end(end);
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
    if (end) finish(*end);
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

bool Channel::carries_files() const noexcept { return state_->stream->is_unix(); }

void Channel::send_with_file(const nlohmann::json& message,
                             std::shared_ptr<const Descriptor> file) {
  state_->stream->attach_file(std::move(file));
  send(message);
}

Descriptor Channel::take_file() noexcept { return state_->stream->take_file(); }

void Channel::flush(std::chrono::milliseconds timeout) noexcept {
  if (state_->open) state_->stream->flush(Clock::now() + timeout);
}

void Channel::end_if_host_is_silent_for(std::chrono::seconds limit) {
  state_->set_option(IPPROTO_TCP, TCP_KEEPIDLE, 1);
  state_->set_option(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  state_->set_option(IPPROTO_TCP, TCP_KEEPCNT, static_cast<int>(limit.count()));
  state_->set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
  state_->watch_for_silence(limit);
}

Identity Channel::dialler() const noexcept { return state_->dialler; }
const Address& Channel::local() const noexcept { return state_->stream->local(); }
const Address& Channel::remote() const noexcept { return state_->stream->remote(); }
bool Channel::encrypted() const noexcept { return state_->stream->encrypted(); }
int Channel::descriptor() const noexcept { return state_->stream->watch().descriptor(); }

}  // namespace ringrun::detail::control
