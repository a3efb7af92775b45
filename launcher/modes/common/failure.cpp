#include "launcher/modes/common/failure.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>

#include "launcher/process/signal_watch.hpp"

namespace ringrun::detail {
namespace {

// By signal. They are made beforehand, since a handler may not allocate.
std::array<std::string, SIGTERM + 1> interruption_documents;

void print_and_die(int number) {
  const std::string& text = interruption_documents[number];
  [[maybe_unused]] const ssize_t written = ::write(STDOUT_FILENO, text.data(), text.size());
  // Every signal is blocked here. This one alone gets through, so no second document follows.
  std::signal(number, SIG_DFL);
  std::raise(number);
  sigset_t own;
  ::sigemptyset(&own);
  ::sigaddset(&own, number);
  ::pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
}

}  // namespace

std::string failure_document(std::string_view message, int exit_status) {
  const nlohmann::json document{{"error", message}, {"exit_status", exit_status}};
  return document.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

InterruptionDocument::InterruptionDocument(bool wanted) {
  if (!wanted) return;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (is_ignored(number)) continue;  // as under nohup
    interruption_documents.at(number) = failure_document("interrupted", 128 + number) + "\n";
    caught_signals_.push_back(number);
    struct sigaction action {};
    action.sa_handler = print_and_die;
    ::sigfillset(&action.sa_mask);
    ::sigaction(number, &action, nullptr);
  }
}

void InterruptionDocument::disarm() noexcept {
  for (const int number : caught_signals_) std::signal(number, SIG_DFL);
  caught_signals_.clear();
}

}  // namespace ringrun::detail
