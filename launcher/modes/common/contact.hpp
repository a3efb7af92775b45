// How one worker finds another's server.
#pragma once

#include <string>
#include <vector>

#include "tcpbench/session/client.hpp"

namespace ringrun::detail {

struct Contact {
  std::uint16_t port = 0;
  std::string password;
  std::vector<std::string> addresses;  // numeric, the likeliest first

  std::string to_text() const;
  static Contact from_text(std::string_view text);
};

// Tries all addresses at once, and returns the likeliest at which a server knows the password.
// Throws, saying what each address did, if there is none.
std::string find_server(const Contact& contact, const tcpbench::PollFlag& stop);

}  // namespace ringrun::detail
