#include "runtime/control/wire/channel.hpp"

#include <sys/socket.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "runtime/control/wire/byte_order.hpp"
#include "runtime/control/wire/framing.hpp"
#include "runtime/control/wire/outages.hpp"
#include "runtime/control/wire/stream.hpp"
#include "runtime/control/wire/transcript.hpp"

namespace ringrun::detail::control {

// To resume, each end sends how many bytes it has received, and reads the other's count. Receipts
// among the messages give that count too, so that little has to be kept.
struct Channel::State : std::enable_shared_from_this<State> {
  static constexpr std::uint64_t kTurnedAway = UINT64_MAX;  // as a count
  static constexpr const char* kReceiptKey = "received_bytes";

  struct Callbacks {
    OnMessage on_message;
    OnEnd on_end;
  };

  enum class Flow { flowing, broken, resuming };

  std::unique_ptr<SocketStream> stream;
  Identity dialler;
  Timer next_turn;
  std::shared_ptr<const Callbacks> callbacks;  // shared, as one may replace itself while it runs
  std::string input;
  bool open = true;
  std::optional<std::chrono::seconds> longest_outage;

  std::optional<Transcript> transcript;  // if it is resumable
  Task on_break;
  Flow flow = Flow::flowing;
  std::string their_count;

  State(std::unique_ptr<SocketStream> connected, Identity identity)
      : stream(std::move(connected)), dialler(identity), next_turn(stream->watch().io()) {}

  int descriptor() const noexcept { return stream->watch().descriptor(); }

  void send(const nlohmann::json& message, std::string_view bytes) {
    const std::string encoded = encode_message(message, bytes);
    if (transcript) transcript->note_sent(encoded);
    if (flow == Flow::flowing) stream->write(encoded);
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
    if (flow == Flow::broken) return;
    std::optional<ChannelEnd> end;
    try {
      if (flow == Flow::flowing || take_their_count()) read_and_deliver();
      if (const auto& closed = stream->closed())
        end = {closed->host_silent(), closed->what(), closed->error_number() != 0};
    } catch (const std::exception& error) {
      ::shutdown(descriptor(), SHUT_RDWR);
      return finish({false, error.what()});
    }
    if (!end) return;
    // A close while resuming is a break too: a crowded listener drops slow handshakes.
    if (transcript && (end->broke || flow == Flow::resuming)) return note_break();
    finish(*end);
  }

  void note_break() {
    flow = Flow::broken;
    if (open && on_break) Task{on_break}();
  }

  bool read(std::string& into, std::size_t most_bytes) {
    if (stream->read(into, most_bytes)) return true;
    if (!stream->closed()) stream->watch().when_readable([this] { receive(); });
    return false;
  }

  bool take_their_count() {
    while (their_count.size() < sizeof(std::uint64_t)) {
      if (!read(their_count, sizeof(std::uint64_t) - their_count.size())) return false;
    }
    std::string_view bytes = their_count;
    const auto count = take_number<std::uint64_t>(bytes);
    if (count == kTurnedAway) throw SocketClosed(0);
    if (!transcript->confirm(count)) {
      note_break();  // a later connection has overtaken this one
      return false;
    }
    flow = Flow::flowing;
    stream->write(transcript->unconfirmed());
    return true;
  }

  void read_and_deliver() {
    constexpr int kReadsPerTurn = 16;  // one busy channel must not starve the others
    for (int reads = 0; reads < kReadsPerTurn; ++reads) {
      const std::size_t bytes_before = input.size();
      if (!open || !read(input, kMaxRawBytes)) return;
      if (transcript) transcript->note_received(input.size() - bytes_before);
      std::string_view rest = input;
      nlohmann::json message;
      std::string_view bytes;
      while (open && decode_message(rest, message, bytes)) deliver(message, bytes);
      input.erase(0, input.size() - rest.size());
      if (input.empty() && input.capacity() > kMiB / 4) input.shrink_to_fit();
    }
    receive_soon();
  }

  void deliver(const nlohmann::json& message, std::string_view bytes) {
    if (transcript && transcript->owes_receipt())
      send({{kReceiptKey, transcript->take_receipt()}}, {});
    if (transcript && message.contains(kReceiptKey)) {
      transcript->confirm(message.at(kReceiptKey).get<std::uint64_t>());
    } else {
      std::shared_ptr(callbacks)->on_message(message, bytes);
    }
  }

  static void send_count(SocketStream& to, std::uint64_t count) {
    std::string bytes;
    append_number(bytes, count);
    to.write(bytes);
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
  if (state_->open) state_->send(message, bytes);
}

std::size_t Channel::queued_bytes() const noexcept { return state_->stream->queued_bytes(); }

bool Channel::carries_files() const noexcept { return state_->stream->is_unix(); }

void Channel::send_with_file(const nlohmann::json& message,
                             std::shared_ptr<const Descriptor> file) {
  state_->stream->attach_file(std::move(file));
  send(message);
}

Descriptor Channel::take_file() noexcept { return state_->stream->take_file(); }

bool Channel::flush(std::chrono::milliseconds timeout) noexcept {
  return !state_->open || (!is_broken() && state_->stream->flush(Clock::now() + timeout));
}

void Channel::watch_host(std::chrono::seconds longest_outage) {
  state_->longest_outage = longest_outage;
  if (!is_within_host()) probe_other_host(descriptor(), std::chrono::seconds(1), longest_outage);
}

bool Channel::is_host_out_of_reach() const noexcept {
  return silence_of_other_host(descriptor()) >= kOutOfReachTime && !is_within_host();
}

void Channel::make_resumable(std::function<void()> on_break) {
  state_->transcript.emplace();
  state_->on_break = std::move(on_break);
}

bool Channel::is_broken() const noexcept { return state_->flow != State::Flow::flowing; }

void Channel::resume(std::unique_ptr<SocketStream> stream) {
  if (!state_->open || !state_->transcript) return turn_away(std::move(stream));
  reset_on_close(descriptor());  // the other end may not have the new connection yet
  state_->stream = std::move(stream);
  if (state_->longest_outage) watch_host(*state_->longest_outage);
  state_->flow = State::Flow::resuming;
  state_->their_count.clear();
  State::send_count(*state_->stream, state_->transcript->take_receipt());
  if (state_->callbacks) state_->receive_soon();
}

void Channel::turn_away(std::unique_ptr<SocketStream> stream) {
  State::send_count(*stream, State::kTurnedAway);
}

void Channel::give_up() {
  state_->flow = State::Flow::broken;
  state_->next_turn.after({}, [state = state_.get()] {
    state->finish({false, SocketClosed(0).what()});
  });
}

Identity Channel::dialler() const noexcept { return state_->dialler; }
const Address& Channel::local() const noexcept { return state_->stream->local(); }
const Address& Channel::remote() const noexcept { return state_->stream->remote(); }
bool Channel::is_within_host() const noexcept { return state_->stream->within_host(); }
bool Channel::encrypted() const noexcept { return state_->stream->encrypted(); }
int Channel::descriptor() const noexcept { return state_->descriptor(); }

}  // namespace ringrun::detail::control
