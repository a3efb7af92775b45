// The text that connections exchange: "name=value;" for each field, in a fixed order.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail {

inline std::string text_field(std::string_view name, std::string_view value) {
  return std::string(name) + '=' + std::string(value) + ';';
}

inline std::string number_field(std::string_view name, std::uint64_t value) {
  return text_field(name, std::to_string(value));
}

class FieldReader {
 public:
  explicit FieldReader(std::string_view fields) : whole_(fields), rest_(fields) {}

  std::string_view text(std::string_view name) {
    const std::size_t end = rest_.find(';');
    if (end == std::string_view::npos || !rest_.starts_with(std::string(name) + '=')) refuse(name);
    const std::string_view value = rest_.substr(name.size() + 1, end - name.size() - 1);
    rest_.remove_prefix(end + 1);
    return value;
  }

  template <typename Number>
  Number number(std::string_view name, std::int64_t least, std::int64_t most) {
    const std::string what = fmt::format("the field {} of the peer's RDMA address", quote(name));
    return static_cast<Number>(parse_integer(text(name), what, least, most));
  }

  std::string_view rest() const noexcept { return rest_; }

  [[noreturn]] void refuse(std::string_view name) const {
    throw Error(
        Fault::invalid_argument,
        fmt::format("the peer's RDMA address {} has no valid {}", quote(whole_), quote(name)),
        "run the same version of ringrun at both ends");
  }

 private:
  std::string_view whole_;
  std::string_view rest_;
};

}  // namespace ringrun::detail
