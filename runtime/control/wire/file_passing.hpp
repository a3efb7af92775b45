// Sending a descriptor over a Unix socket. Both functions return what send and recv do.
#pragma once

#include <span>
#include <string_view>

#include "base/descriptor.hpp"

namespace ringrun::detail::control {

ssize_t send_with_file(int socket, std::string_view bytes, const Descriptor& file);
// Leaves `file` alone if none came.
ssize_t receive_with_file(int socket, std::span<char> into, Descriptor& file);

}  // namespace ringrun::detail::control
