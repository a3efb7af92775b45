#include "launcher/cli/failure.hpp"

#include <nlohmann/json.hpp>

namespace ringrun::detail {

std::string failure_document(std::string_view message, int exit_status) {
  const nlohmann::json document{{"error", message}, {"exit_status", exit_status}};
  return document.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace ringrun::detail
