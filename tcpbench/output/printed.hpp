#pragma once

#include <string>

namespace ringrun::detail::tcpbench {

// printf into a string, for standard libraries without std::format.
[[gnu::format(printf, 1, 2)]] std::string printed(const char* format, ...);

}  // namespace ringrun::detail::tcpbench
