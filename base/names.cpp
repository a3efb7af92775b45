#include "base/names.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::size_t parse_choice(std::string_view text, std::string_view what,
                         std::span<const std::string_view> names) {
  const std::string wanted = lower_case(trim(text));
  std::string remedy = "give one of ";
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index] == wanted) return index;
    remedy.append(index == 0 ? "" : ", ").append(names[index]);
  }
  throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, quote(text)), remedy);
}

}  // namespace ringrun::detail
