#include "collectives/journal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "collectives/call_name.hpp"
#include "collectives/mpi_names.hpp"

namespace ringrun::detail {
namespace {

std::string with_rank_renamed(std::string text, int rank, const std::string& name) {
  const std::string words = fmt::format("rank {}", rank);
  for (std::size_t at = 0; (at = text.find(words, at)) != std::string::npos; ++at) {
    if (std::isdigit(static_cast<unsigned char>(text[at + words.size()])) == 0)
      text.replace(at, words.size(), name);
  }
  return text;
}

}  // namespace

CallLog& Journal::open(std::uint64_t context, std::vector<int> members) {
  const std::lock_guard lock(mutex_);
  CallLog& log = logs_.emplace_back(context, std::move(members));
  positions_[context] = std::prev(logs_.end());
  return log;
}

void Journal::close(const CallLog& log) {
  const std::lock_guard lock(mutex_);
  closed_logs_.splice(closed_logs_.end(), logs_, positions_.at(log.context()));
}

// A few logs are kept: if another rank finds a mismatch later, they help to name the culprit.
void Journal::release(std::uint64_t context) {
  const std::lock_guard lock(mutex_);
  constexpr std::size_t kReleasedLogsKept = 16;
  released_logs_.splice(released_logs_.end(), closed_logs_, positions_.extract(context).mapped());
  if (released_logs_.size() > kReleasedLogsKept) released_logs_.pop_front();
}

void Journal::abandon(std::uint64_t context) {
  const std::lock_guard lock(mutex_);
  abandoned_contexts_.insert(context);
}

void Journal::set_wait(std::optional<Wait> wait) {
  if (wait && CallName::current() != nullptr)
    wait->call = name_wait(CallName::current(), wait->call);
  const std::lock_guard lock(mutex_);
  if (wait && !outsider_names_.empty()) name_outsiders_in(*wait);
  wait_ = std::move(wait);
}

// The coordinator cannot see whether an outsider will act, so it must assume that it will.
void Journal::name_outsiders_in(Wait& wait) const {
  std::vector<int> outsiders = wait.peers;
  std::erase_if(outsiders, [this](int peer) { return !is_outsider(peer); });
  if (outsiders.empty()) return;
  std::erase_if(wait.peers, [&](int peer) { return wait.any_peer || is_outsider(peer); });
  std::ranges::sort(outsiders);
  const auto others = std::unique(outsiders.begin(), outsiders.end()) - outsiders.begin() - 1;
  wait.outsiders = outsider_names_.at(outsiders[0]);
  wait.call = with_rank_renamed(std::move(wait.call), outsiders[0], wait.outsiders);
  if (wait.any_peer) {
    wait.outsiders += " or any other";
  } else if (others > 0) {
    wait.outsiders += fmt::format(" and {} more outside this world", others);
  }
}

void Journal::name_outsider(int process, std::string name) {
  const std::lock_guard lock(mutex_);
  outsider_names_[process] = std::move(name);
  first_outsider_ = std::min(process, first_outsider_.load());
}

Error Journal::with_outsider_named(const Error& error) const {
  if (!is_outsider(error.culprit())) return error;
  const std::lock_guard lock(mutex_);
  const std::string& name = outsider_names_.at(error.culprit());
  std::string text = with_rank_renamed(error.what(), error.culprit(), name);
  if (text.find(name) == std::string::npos) text = fmt::format("with {}: {}", name, text);
  return {error.fault(), text};
}

void Journal::note_mismatch(const CallId& call) {
  const std::lock_guard lock(mutex_);
  if (!mismatch_) mismatch_ = call;
}

void Journal::visit(const std::function<void(const CallLog&, bool)>& visitor) const {
  const std::lock_guard lock(mutex_);
  for (const std::list<CallLog>* logs : {&logs_, &closed_logs_, &released_logs_}) {
    for (const CallLog& log : *logs) {
      if (!abandoned_contexts_.contains(log.context())) visitor(log, logs != &logs_);
    }
  }
}

std::vector<int> Journal::members(std::uint64_t context) const {
  const std::lock_guard lock(mutex_);
  const auto found = positions_.find(context);
  return found == positions_.end() ? std::vector<int>() : found->second->members();
}

std::optional<CallId> Journal::mismatch() const {
  const std::lock_guard lock(mutex_);
  return mismatch_;
}

std::optional<Wait> Journal::wait() const {
  const std::lock_guard lock(mutex_);
  return wait_;
}

}  // namespace ringrun::detail
