#pragma once

#include <string_view>

namespace ringrun::detail {

// Waits for room if the descriptor does not block. After a failure, errno has the reason.
[[nodiscard]] bool write_whole(int descriptor, std::string_view bytes) noexcept;

}  // namespace ringrun::detail
