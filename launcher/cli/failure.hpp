#pragma once

#include <string>
#include <string_view>

namespace ringrun::detail {

// {"error": ..., "exit_status": ...} as strict JSON, whatever bytes the message holds.
std::string failure_document(std::string_view message, int exit_status);

}  // namespace ringrun::detail
