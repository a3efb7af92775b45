// Refuses a header that asks for something which the operation would not do.
#pragma once

#include "objectstore/server/operations.hpp"

namespace ringrun::detail::store {

[[noreturn]] void refuse_feature(const std::string& feature);
// `words` has blanks between them.
bool is_among(std::string_view word, std::string_view words);

// `conditions` names the conditional headers that the operation evaluates.
void check_headers(const S3Call& call, std::string_view conditions);

}  // namespace ringrun::detail::store
