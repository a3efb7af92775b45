#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail {

// {"error": ..., "exit_status": ...} as strict JSON, whatever bytes the message holds.
std::string failure_document(std::string_view message, int exit_status);

// For a mode that only computes. While one of these lives, and if `wanted`, SIGINT, SIGTERM and
// SIGHUP print a failure document before they end the process.
class InterruptionDocument {
 public:
  explicit InterruptionDocument(bool wanted);
  InterruptionDocument(const InterruptionDocument&) = delete;
  InterruptionDocument& operator=(const InterruptionDocument&) = delete;
  ~InterruptionDocument() { disarm(); }

  void disarm() noexcept;  // before the mode prints its own document

 private:
  std::vector<int> caught_signals_;
};

}  // namespace ringrun::detail
