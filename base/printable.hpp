// Which characters of a user's text may reach a terminal.
#pragma once

#include <cstddef>
#include <string_view>

namespace ringrun::detail {

// Of the character that `text` starts with. 0 if that is not UTF-8, is a control character, or
// breaks or reorders the line. `text` must not be empty.
std::size_t printable_bytes(std::string_view text);

}  // namespace ringrun::detail
