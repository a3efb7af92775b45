// Opening, listening and connecting. Every socket made here is non-blocking and close-on-exec.
#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "base/net/address.hpp"
#include "base/net/port_range.hpp"

namespace ringrun::detail {

Descriptor open_socket(int family, int type);
void set_blocking(int socket);
bool set_option(int socket, int level, int name, int value) noexcept;
int get_option(int socket, int level, int name) noexcept;  // 0 if there is none

Address wildcard_address();      // "::", or 0.0.0.0 on a host that has no IPv6
std::string loopback_address();  // 127.0.0.1, or ::1 on a host that has no IPv4

// These four leave the reason for a failure in errno.
Descriptor try_open_socket(int family, int type);
bool bind_and_listen(int socket, const Address& address);
Descriptor try_listen(const Address& address);  // "::" takes IPv4 too
Descriptor try_accept(int listener, Address* source = nullptr);

// Listens on a free one of `ports`, or throws. An empty host means every address.
Descriptor listen_tcp(const std::string& numeric_host, PortRange ports);

// Returns the error number, or 0 if the connection is made or under way. In the second case the
// socket becomes writable when the outcome is known, and connect_error() then gives it.
int start_connecting(int socket, const Address& address);
int connect_error(int socket);

}  // namespace ringrun::detail
