// Names that users choose from a list. They are taken in any letter case.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace ringrun::detail {

// Of ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

// The position of `text` in `names`, which are in lower case. Any other text throws
// Fault::invalid_argument, naming `what` and the choices.
std::size_t parse_choice(std::string_view text, std::string_view what,
                         std::span<const std::string_view> names);

}  // namespace ringrun::detail
