// Records the program's calls for --trace. A function of an API begins with
//
//   if (TracedCall::is_wanted()) return call_traced(name, arguments, itself, its parameters...);
//
// which is one branch in a job that is not traced. Calls within a traced call are not recorded.
#pragma once

#include <string_view>
#include <utility>

#include "runtime/trace/trace_event.hpp"

namespace ringrun::detail {

// Polls of one name that follow each other closely become one event.
enum class CallKind : std::uint8_t { single, poll };

class TracedCall {
 public:
  static bool is_wanted() noexcept { return __builtin_expect(is_tracing_, false) && !is_within_; }

  TracedCall(std::string_view name, const TracedArguments& arguments, CallKind kind) noexcept;
  TracedCall(const TracedCall&) = delete;
  TracedCall& operator=(const TracedCall&) = delete;
  ~TracedCall();

 private:
  // Set as the library is loaded. Being hidden, it is read without a look at the GOT.
  [[gnu::visibility("hidden")]] static const bool is_tracing_;
  [[gnu::tls_model("initial-exec")]] static inline thread_local bool is_within_ = false;
};

template <CallKind kKind = CallKind::single, typename Result, typename... Parameters,
          typename... Arguments>
[[gnu::cold, gnu::noinline]] Result call_traced(std::string_view name, TracedArguments shown,
                                                Result (*function)(Parameters...),
                                                Arguments... arguments) {
  const TracedCall call(name, shown, kKind);
  return function(std::move(arguments)...);
}

}  // namespace ringrun::detail
