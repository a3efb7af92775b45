// Unix stream sockets in Linux's abstract namespace, which end with their process and leave no
// file. Anyone can hold or call such a name, so both ends must check the other's user.
#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace ringrun::detail {

// Both give a non-blocking socket, or none and the reason in errno.
Descriptor try_listen_abstract(const std::string& name);
Descriptor try_connect_abstract(const std::string& name);

bool is_same_user(const Descriptor& socket);

}  // namespace ringrun::detail
