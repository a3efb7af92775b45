#include "objectstore/server/part_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "objectstore/protocol/s3_error.hpp"

namespace ringrun::detail::store {

std::string format_part_sizes(const std::vector<std::uint64_t>& sizes) {
  std::string text;
  for (auto run = sizes.begin(); run != sizes.end();) {
    const auto end = std::find_if(run, sizes.end(), [run](auto size) { return size != *run; });
    text += fmt::format("{}{}x{}", text.empty() ? "" : ".", end - run, *run);
    run = end;
  }
  return text;
}

std::vector<std::uint64_t> part_sizes_of(const StoredObject& object) {
  const std::string_view etag = without_quotes(object.etag());
  if (etag.find('-') == std::string_view::npos || etag.ends_with("-1")) return {object.bytes};
  std::vector<std::uint64_t> sizes;
  for (const std::string_view run : split(field_or_empty(object.record, kPartSizesField), '.')) {
    const std::vector<std::string_view> numbers = split(run, 'x');
    if (numbers.size() != 2) break;
    const std::uint64_t count = parse_unsigned(numbers[0]).value_or(0);
    if (count > kMostParts - sizes.size()) break;
    sizes.insert(sizes.end(), count, parse_unsigned(numbers[1]).value_or(0));
  }
  if (sizes.empty() || std::reduce(sizes.begin(), sizes.end()) != object.bytes) {
    throw S3Error(kNotImplemented, "this object's record has no sizes of parts; read it by Range");
  }
  return sizes;
}

}  // namespace ringrun::detail::store
