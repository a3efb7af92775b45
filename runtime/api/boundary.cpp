#include "runtime/api/boundary.hpp"

#include <optional>

#include "base/per_thread.hpp"

namespace ringrun::detail {
namespace {

std::optional<Error>& latest_error() { return per_thread<std::optional<Error>>(); }

}  // namespace

[[gnu::noinline]] ringrun_status note_current_error() noexcept {
  return static_cast<ringrun_status>(latest_error().emplace(current_error()).fault());
}

[[gnu::noinline]] void refuse_argument(std::string_view call, std::string_view problem,
                                       std::string_view remedy) {
  throw Error(Fault::invalid_argument, "ringrun_" + std::string(call) + ": " + std::string(problem),
              remedy);
}

[[gnu::noinline]] void refuse_null(std::string_view call, std::string_view what) {
  refuse_argument(call, "the " + std::string(what) + " is null", "pass a valid pointer");
}

[[gnu::noinline]] void refuse_rank(std::string_view call, std::string_view what, int rank,
                                   int size) {
  refuse_argument(call,
                  "the " + std::string(what) + " " + std::to_string(rank) +
                      " is not a rank of the communicator",
                  "give a rank from 0 to " + std::to_string(size - 1));
}

}  // namespace ringrun::detail

using namespace ringrun::detail;

const char* ringrun_error_message() { return latest_error() ? latest_error()->what() : ""; }
int ringrun_error_culprit() { return latest_error() ? latest_error()->culprit() : kNoRank; }
