#include "runtime/control/coordinator/coordinator.hpp"

namespace ringrun::detail::control {

Coordinator::Coordinator(asio::io_context& io, CoordinatorSettings settings, Relays relays)
    : router_(std::move(settings), std::move(relays)), timer_(io) {
  update([](Diagnoser&) {});
}

// Sets the diagnoser's time, gives it the events, lets it act, and schedules its next review.
void Coordinator::update(const Update& apply) {
  Diagnoser& diagnoser = router_.diagnoser();
  const Clock::time_point now = Clock::now();
  diagnoser.set_time(std::chrono::duration<double>(now - start_).count());
  apply(diagnoser);
  const auto delay =
      std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(diagnoser.review()));
  if (now + delay >= wake_at_) return;
  wake_at_ = now + delay;
  timer_.after(delay, [this] {
    wake_at_ = Clock::time_point::max();
    update([](Diagnoser&) {});
  });
}

void Coordinator::update_rank(int rank, const Update& apply) {
  if (rank >= 0 && rank < router_.diagnoser().job().size()) update(apply);
}

void Coordinator::receive(int relay, const nlohmann::json& message, std::string_view bytes) {
  update([&](Diagnoser&) { router_.receive(relay, message, bytes); });
}

void Coordinator::rank_started(int rank, int pid) {
  update_rank(rank, [&](Diagnoser& diagnoser) {
    router_.stragglers().started(rank, age_seconds());
    diagnoser.started(rank, pid);
  });
}

void Coordinator::rank_ended(int rank, int wait_status) {
  update_rank(rank, [&](Diagnoser& diagnoser) {
    router_.stragglers().ended(rank, age_seconds());
    diagnoser.ended(rank, wait_status);
  });
}

void Coordinator::rank_stopped(int rank, int signal) {
  update_rank(rank, [&](Diagnoser& diagnoser) { diagnoser.stopped(rank, signal); });
}

void Coordinator::rank_continued(int rank) {
  update_rank(rank, [&](Diagnoser& diagnoser) { diagnoser.continued(rank); });
}

void Coordinator::hosts_silent(Silence silence) {
  update([&](Diagnoser& diagnoser) { diagnoser.hosts_silent(std::move(silence)); });
}

void Coordinator::host_lost(const std::string& host, const std::string& what_happened,
                            bool is_leaving) {
  update([&](Diagnoser& diagnoser) { diagnoser.host_lost(host, what_happened, is_leaving); });
}

void Coordinator::fail(const Verdict& verdict) {
  update([&](Diagnoser& diagnoser) { diagnoser.fail(verdict); });
}

void Coordinator::need_all_ranks() {
  update([](Diagnoser& diagnoser) { diagnoser.need_all_ranks(); });
}

void Coordinator::begin_shutdown() {
  update([](Diagnoser& diagnoser) { diagnoser.begin_shutdown(); });
}

void Coordinator::request_status(std::function<void(const std::string& text)> on_status,
                                 bool with_stacks) {
  update([&](Diagnoser& diagnoser) {
    if (!with_stacks) return diagnoser.request_status(std::move(on_status));
    diagnoser.request_status([&diagnoser, on_status](const std::string& places) {
      diagnoser.request_stacks(
          diagnoser.job().select([](const RankView&) { return true; }),
          [on_status, places](const std::string& stacks) { on_status(places + stacks); });
    });
  });
}

double Coordinator::age_seconds() const {
  return std::chrono::duration<double>(Clock::now() - start_).count();
}

Accounts Coordinator::accounts() const {
  return router_.stragglers().accounts(router_.diagnoser().job(), age_seconds());
}

std::string Coordinator::describe_rank(int rank) const {
  return router_.diagnoser().job().name_process(rank);
}

}  // namespace ringrun::detail::control
