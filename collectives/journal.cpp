#include "collectives/journal.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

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

int own_thread_id() { return static_cast<int>(::syscall(SYS_gettid)); }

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
  const int thread = own_thread_id();
  const Wait::TimePoint expired = std::chrono::steady_clock::now() - Wait::kPollLifetime;
  const std::lock_guard lock(mutex_);
  // A thread may have ended while it polled.
  std::erase_if(waits_, [&](const Wait& old) {
    return old.thread == thread || (old.polled_at && *old.polled_at < expired);
  });
  if (!wait) return;
  put_names_in(*wait);
  wait->thread = thread;
  waits_.push_back(std::move(*wait));
}

void Journal::amend_wait(const std::function<void(Wait&)>& amend) {
  const int thread = own_thread_id();
  const std::lock_guard lock(mutex_);
  const auto own = std::ranges::find(waits_, thread, &Wait::thread);
  if (own != waits_.end()) amend(*own);
}

// The wait keeps its words, except that a collective's go before a message's.
void Journal::widen_wait(Wait other, const std::function<void(const Wait&)>& on_more_peers) {
  amend_wait([&](Wait& wait) {
    put_names_in(other);
    if (other.call == wait.call && other.context == wait.context && other.peers == wait.peers)
      return;
    const bool is_same_collective = other.collective && wait.collective &&
                                    other.context == wait.context &&
                                    other.sequence == wait.sequence;
    if (other.collective && !wait.collective) {
      wait.call = other.call;
      wait.context = other.context;
      wait.sequence = other.sequence;
      wait.collective = true;
    }
    wait.any_peer |= !is_same_collective;
    if (wait.outsiders.empty()) wait.outsiders = other.outsiders;
    // A wait without peers can end with no other rank's help.
    if (other.peers.empty()) wait.peers.clear();
    const std::size_t peers_before = wait.peers.size();
    if (peers_before == 0) return;
    if (!std::ranges::is_sorted(wait.peers)) std::ranges::sort(wait.peers);
    std::erase_if(other.peers,
                  [&](int peer) { return std::ranges::binary_search(wait.peers, peer); });
    wait.peers.insert(wait.peers.end(), other.peers.begin(), other.peers.end());
    if (wait.peers.size() > peers_before) on_more_peers(wait);
  });
}

void Journal::put_names_in(Wait& wait) const {
  if (CallName::current() != nullptr) wait.call = name_wait(CallName::current(), wait.call);
  if (!outsider_names_.empty()) name_outsiders_in(wait);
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

std::vector<Wait> Journal::waits() const {
  const std::lock_guard lock(mutex_);
  return waits_;
}

}  // namespace ringrun::detail
