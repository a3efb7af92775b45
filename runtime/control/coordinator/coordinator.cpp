#include "runtime/control/coordinator/coordinator.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "runtime/control/messages.hpp"

namespace ringrun::detail::control {

Coordinator::Coordinator(asio::io_context& io, CoordinatorSettings settings)
    : channels_(settings.hosts.size()),
      router_(std::move(settings),
              [this](int rank, const nlohmann::json& message, std::string_view bytes) {
                if (channels_[rank]) channels_[rank]->send(message, bytes);
              }),
      timer_(io) {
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
  if (rank >= 0 && rank < std::ssize(channels_)) update(apply);
}

void Coordinator::adopt(std::unique_ptr<Channel> channel) {
  channel->end_if_host_is_silent_for(std::chrono::seconds(kLostHostSeconds));
  const auto pending = pending_.insert(pending_.end(), std::move(channel));
  (*pending)->start(
      [this, pending](const nlohmann::json& join, std::string_view) { take_join(pending, join); },
      [this, pending](const ChannelEnd&) { pending_.erase(pending); });
}

// A process that is refused does not end the job: it may be some rank's child.
void Coordinator::take_join(Channels::iterator pending, const nlohmann::json& join) {
  const std::uint32_t index = (*pending)->dialler().index;
  if (const auto refusal = router_.refusal(index, join)) {
    (*pending)->send(write_verdict({*refusal, 2, Fault::invalid_argument}));
    return;
  }
  const auto rank = static_cast<int>(index);
  channels_[rank] = std::move(*pending);
  pending_.erase(pending);
  channels_[rank]->start(
      [this, rank](const nlohmann::json& message, std::string_view bytes) {
        handle(rank, [&] { router_.receive(rank, message, bytes); });
      },
      [this, rank](const ChannelEnd& end) { lose(rank, end); });
  handle(rank, [&] { router_.admit(rank, join, channels_[rank]->remote().host()); });
}

void Coordinator::handle(int rank, const Task& handler) {
  update([&](Diagnoser& diagnoser) {
    try {
      handler();
    } catch (const std::exception& error) {
      diagnoser.fail({.text = fmt::format("{} broke the control protocol: {}",
                                          diagnoser.job().name_process(rank), error.what()),
                      .fault = Fault::internal,
                      .culprit = rank});
    }
  });
}

void Coordinator::lose(int rank, const ChannelEnd& end) {
  channels_[rank].reset();
  update([&](Diagnoser& diagnoser) {
    const RankView& view = diagnoser.job().ranks[rank];
    if (!end.host_silent || !view.joined()) return diagnoser.left(rank);
    diagnoser.host_lost(view.host, "has not answered for " + format_duration(kLostHostSeconds));
  });
}

void Coordinator::rank_started(int rank, int pid) {
  update_rank(rank, [&](Diagnoser& diagnoser) { diagnoser.started(rank, pid); });
}

void Coordinator::rank_ended(int rank, int wait_status) {
  update_rank(rank, [&](Diagnoser& diagnoser) { diagnoser.ended(rank, wait_status); });
}

void Coordinator::rank_stopped(int rank, int signal) {
  update_rank(rank, [&](Diagnoser& diagnoser) { diagnoser.stopped(rank, signal); });
}

void Coordinator::rank_continued(int rank) {
  update_rank(rank, [&](Diagnoser& diagnoser) { diagnoser.continued(rank); });
}

void Coordinator::host_lost(const std::string& host, const std::string& what_happened) {
  update([&](Diagnoser& diagnoser) { diagnoser.host_lost(host, what_happened); });
}

void Coordinator::fail(const Verdict& verdict) {
  update([&](Diagnoser& diagnoser) { diagnoser.fail(verdict); });
}

void Coordinator::begin_shutdown() {
  update([](Diagnoser& diagnoser) { diagnoser.begin_shutdown(); });
}

void Coordinator::request_status(std::function<void(const std::string& text)> on_status) {
  update([&](Diagnoser& diagnoser) { diagnoser.request_status(std::move(on_status)); });
}

std::string Coordinator::describe_rank(int rank) const {
  return router_.diagnoser().job().name_process(rank);
}

void Coordinator::flush() noexcept {
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  for (const auto& channel : channels_) {
    if (!channel) continue;
    channel->flush(std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()));
  }
}

}  // namespace ringrun::detail::control
