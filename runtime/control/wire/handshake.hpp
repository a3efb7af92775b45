// How the two ends of a connection prove that they hold the same key:
//
//   dialler: preamble;  listener: preamble;  [both: TLS];  listener: proof;  dialler: proof
//
// A proof is an HMAC of both preambles, with their nonces. The dialler's comes last, and is sent on
// one connection only, however many addresses it tried.
#pragma once

#include <memory>
#include <string>

#include "runtime/control/wire/connect.hpp"
#include "runtime/control/wire/preamble.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {

class Handshake {
 public:
  Handshake(std::unique_ptr<SocketStream> stream, const DialSettings& settings);
  Handshake(std::unique_ptr<SocketStream> stream, const ListenSettings& settings);

  // Returns true once the other end is proven; otherwise call it again when the stream is readable.
  // Throws, saying what the other end did wrong.
  bool advance();
  Connection finish();

  SocketStream& stream() noexcept { return *stream_; }
  bool has_preamble() const noexcept { return stage_ != Stage::preamble; }

 private:
  enum class Stage { preamble, tls, proof };

  void accept_preamble(const Preamble& theirs);
  bool needs_tls(Role role) const;
  Proof sign(std::string_view purpose) const;
  void send_proof(std::string_view purpose);

  std::unique_ptr<SocketStream> stream_;
  JobKey key_;
  bool dialling_;
  std::uint32_t listener_index_;
  Preamble ours_;
  Identity dialler_;
  Stage stage_ = Stage::preamble;
  std::string input_;
  std::string transcript_;
};

}  // namespace ringrun::detail::control
