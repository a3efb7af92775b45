#include "runtime/control/wire/handshake.hpp"

#include <fmt/format.h>

namespace ringrun::detail::control {

Connection::Connection(std::unique_ptr<SocketStream> stream, Identity dialler)
    : stream_(std::move(stream)), dialler_(dialler) {}
Connection::Connection(Connection&&) noexcept = default;
Connection::~Connection() = default;

std::unique_ptr<Channel> Connection::into_channel() {
  return std::make_unique<Channel>(std::move(stream_), dialler_);
}

std::unique_ptr<SocketStream> Connection::into_socket_stream() { return std::move(stream_); }

Handshake::Handshake(std::unique_ptr<SocketStream> stream, const DialSettings& settings)
    : stream_(std::move(stream)),
      key_(settings.key),
      dialling_(true),
      listener_index_(settings.listener_index),
      ours_{.sender = settings.self, .tls = needs_tls(settings.self.role), .job = key_.job},
      dialler_(settings.self) {
  fill_random(ours_.nonce);
  stream_->write(ours_.encode());
}

Handshake::Handshake(std::unique_ptr<SocketStream> stream, const ListenSettings& settings)
    : stream_(std::move(stream)),
      key_(settings.key),
      dialling_(false),
      listener_index_(settings.index),
      ours_{.sender = {.index = settings.index}, .job = key_.job} {}

// Without TLS the listener sends its proof to anyone who connects. That is safe for a job's random
// secret, but would let a weak key file be guessed offline.
bool Handshake::needs_tls(Role role) const {
  if (key_.job == 0 || role == Role::launcher) return true;
  return role != Role::peer && !stream_->within_host();
}

bool Handshake::advance() {
  if (stage_ == Stage::preamble) {
    stream_->fill(input_, kPreambleBytes);
    const std::optional<Preamble> theirs = Preamble::decode(input_);
    if (!theirs) return false;
    accept_preamble(*theirs);
    input_.clear();
    if (ours_.tls) stream_->begin_tls(sign("tls"), dialling_);
    stage_ = Stage::tls;
  }
  if (stage_ == Stage::tls) {
    if (ours_.tls && !stream_->advance_tls()) return false;
    if (!dialling_) send_proof("listener");
    stage_ = Stage::proof;
  }
  if (!stream_->fill(input_, kSecretBytes)) return false;
  if (!same_proof(sign(dialling_ ? "listener" : "dialler"), input_)) {
    throw Error(Fault::system, "it does not have the same key");
  }
  return true;
}

Connection Handshake::finish() {
  stream_->watch().forget_requests();
  if (dialling_) send_proof("dialler");
  return {std::move(stream_), dialler_};
}

void Handshake::accept_preamble(const Preamble& theirs) {
  if (!dialling_) {
    // Answered before it is checked, so that the dialler can say what differs.
    dialler_ = theirs.sender;
    ours_.sender.role = dialler_.role;
    ours_.tls = theirs.tls || needs_tls(dialler_.role);
    fill_random(ours_.nonce);
    stream_->write(ours_.encode());
  }
  if (theirs.version != kProtocolVersion) {
    throw Error(Fault::unsupported,
                fmt::format("it speaks version {} of ringrun's protocol, and this end version {}",
                            theirs.version, kProtocolVersion),
                "install the same release on all hosts");
  }
  if (theirs.job != key_.job) throw Error(Fault::system, "it belongs to another job");
  if (dialling_ && theirs.sender.index != listener_index_) {
    throw Error(Fault::system, "another process of this job answers there");
  }
  if (theirs.tls != ours_.tls) throw Error(Fault::system, "the two ends disagree on using TLS");

  transcript_ = dialling_ ? ours_.encode() + input_ : input_ + ours_.encode();
  if (!ours_.tls && dialler_.role != Role::peer) {
    // Otherwise another user of the host could sit between the ends and pass the proofs along.
    const std::string local = stream_->local().host_and_port();
    const std::string remote = stream_->remote().host_and_port();
    transcript_ +=
        dialling_ ? fmt::format("{} {}", local, remote) : fmt::format("{} {}", remote, local);
  }
}

Proof Handshake::sign(std::string_view purpose) const {
  return key_.sign(std::string(purpose) + ":" + transcript_);
}

void Handshake::send_proof(std::string_view purpose) { stream_->write(text_of(sign(purpose))); }

}  // namespace ringrun::detail::control
