#include "runtime/api/boundary.hpp"

#include <fmt/format.h>

#include <optional>

#include "base/per_thread.hpp"

namespace ringrun::detail {
namespace {

std::optional<Error>& latest_error() { return per_thread<std::optional<Error>>(); }
thread_local constinit bool is_latest_an_interruption = false;

}  // namespace

[[gnu::noinline]] ringrun_status note_current_error() noexcept {
  try {
    throw;
  } catch (const Interrupted&) {
    is_latest_an_interruption = true;
  } catch (...) {
    is_latest_an_interruption = false;
  }
  return static_cast<ringrun_status>(latest_error().emplace(current_error()).fault());
}

bool is_latest_error_printed() noexcept { return latest_error() && latest_error()->is_printed(); }

[[gnu::noinline]] void refuse_argument(std::string_view call, std::string_view problem,
                                       std::string_view remedy) {
  throw Error(Fault::invalid_argument, fmt::format("ringrun_{}: {}", call, problem), remedy);
}

[[gnu::noinline]] void refuse_null(std::string_view call, std::string_view what) {
  refuse_argument(call, fmt::format("the {} is null", what), "pass a valid pointer");
}

[[gnu::noinline]] void refuse_rank(std::string_view call, std::string_view what, int rank,
                                   int size) {
  refuse_argument(call, fmt::format("the {} {} is not a rank of the communicator", what, rank),
                  fmt::format("give a rank from 0 to {}", size - 1));
}

}  // namespace ringrun::detail

using namespace ringrun::detail;

const char* ringrun_error_message() { return latest_error() ? latest_error()->what() : ""; }
int ringrun_error_culprit() { return latest_error() ? latest_error()->culprit() : kNoRank; }

int ringrun_error_is_recoverable() { return is_latest_an_interruption ? 1 : 0; }
