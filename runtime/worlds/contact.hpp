// Where a listener is, and the key that it asks for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {

// A port's name must fit the 256 bytes that programs built for MPICH give it.
inline constexpr std::size_t kMostContactBytes = 240;

struct Contact {
  std::string network;  // equal for processes that share a loopback interface
  control::Ticket ticket;

  // Of a listener of this process, on all addresses.
  static Contact here(const control::JobKey& key, std::uint16_t port,
                      std::string_view interface = {});
  control::DialSettings dial_settings(control::Role role, std::chrono::seconds host_timeout) const;

  // One word, which includes the secret. The reader throws, and never quotes the secret.
  std::string to_text() const;
  static Contact from_text(std::string_view text);

  // The same, for the program: "ringrun:" and that word.
  std::string to_port_name() const;
  static Contact from_port_name(std::string_view name);
};

}  // namespace ringrun::detail
