#include "runtime/control/coordinator/coordinator.hpp"

#include <fmt/format.h>

#include <list>
#include <nlohmann/json.hpp>

#include "runtime/control/coordinator/router.hpp"
#include "runtime/control/messages.hpp"

namespace ringrun::detail::control {

class Coordinator::State {
 public:
  using Facts = std::function<void(Diagnoser&)>;

  State(asio::io_context& io, CoordinatorSettings settings)
      : channels_(settings.hosts.size()),
        router_(judge_settings(std::move(settings)),
                [this](int rank, const nlohmann::json& message, std::string_view bytes) {
                  if (channels_[rank]) channels_[rank]->send(message, bytes);
                }),
        timer_(io) {
    tell([](Diagnoser&) {});
  }

  const Diagnoser& diagnoser() const noexcept { return router_.diagnoser(); }

  // Gives the diagnoser the time and some facts, and lets it act.
  void tell(const Facts& facts) {
    Diagnoser& diagnoser = router_.diagnoser();
    const Clock::time_point now = Clock::now();
    diagnoser.set_time(std::chrono::duration<double>(now - start_).count());
    facts(diagnoser);
    const auto delay =
        std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(diagnoser.review()));
    if (now + delay >= wake_at_) return;
    wake_at_ = now + delay;
    timer_.after(delay, [this] {
      wake_at_ = Clock::time_point::max();
      tell([](Diagnoser&) {});
    });
  }

  void tell_of(int rank, const Facts& facts) {
    if (rank >= 0 && rank < diagnoser().job().size()) tell(facts);
  }

  void adopt(std::unique_ptr<Channel> channel) {
    channel->end_if_host_is_silent_for(std::chrono::seconds(kLostHostSeconds));
    const auto newcomer = newcomers_.insert(newcomers_.end(), std::move(channel));
    (*newcomer)->start(
        [this, newcomer](const nlohmann::json& join, std::string_view) { greet(newcomer, join); },
        [this, newcomer](const ChannelEnd&) { newcomers_.erase(newcomer); });
  }

  void flush() noexcept {
    const auto deadline = Clock::now() + std::chrono::seconds(1);
    for (const auto& channel : channels_) {
      if (!channel) continue;
      channel->flush(std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()));
    }
  }

 private:
  using Newcomer = std::list<std::unique_ptr<Channel>>::iterator;

  static DiagnoserSettings judge_settings(CoordinatorSettings given) {
    return {.hosts = std::move(given.hosts),
            .stall_timeout_seconds = given.stall_timeout_seconds,
            .has_daemons = given.has_daemons,
            .on_verdict = std::move(given.on_verdict),
            .on_warning = std::move(given.on_warning),
            .on_notice = std::move(given.on_notice)};
  }

  // A process that is refused does not end the job: it may be some rank's child.
  void greet(Newcomer newcomer, const nlohmann::json& join) {
    const std::uint32_t index = (*newcomer)->dialler().index;
    if (const auto refusal = router_.refusal(index, join)) {
      (*newcomer)->send(write_verdict({*refusal, 2, Fault::invalid_argument}));
      return;
    }
    const auto rank = static_cast<int>(index);
    channels_[rank] = std::move(*newcomer);
    newcomers_.erase(newcomer);
    channels_[rank]->start(
        [this, rank](const nlohmann::json& message, std::string_view bytes) {
          receive(rank, [&] { router_.receive(rank, message, bytes); });
        },
        [this, rank](const ChannelEnd& end) { lose(rank, end); });
    receive(rank, [&] { router_.admit(rank, join, channels_[rank]->remote().host()); });
  }

  void receive(int rank, const Task& handler) {
    tell([&](Diagnoser& diagnoser) {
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

  void lose(int rank, const ChannelEnd& end) {
    channels_[rank].reset();
    tell([&](Diagnoser& diagnoser) {
      const RankView& view = diagnoser.job().ranks[rank];
      if (!end.host_silent || !view.joined()) return diagnoser.left(rank);
      diagnoser.host_lost(view.host, "has not answered for " + format_duration(kLostHostSeconds));
    });
  }

  std::vector<std::unique_ptr<Channel>> channels_;  // by rank
  std::list<std::unique_ptr<Channel>> newcomers_;
  Router router_;
  Timer timer_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point wake_at_ = Clock::time_point::max();
};

Coordinator::Coordinator(asio::io_context& io, CoordinatorSettings settings)
    : state_(std::make_unique<State>(io, std::move(settings))) {}

Coordinator::~Coordinator() = default;

void Coordinator::adopt(std::unique_ptr<Channel> channel) { state_->adopt(std::move(channel)); }

void Coordinator::rank_started(int rank, int pid) {
  state_->tell_of(rank, [&](Diagnoser& diagnoser) { diagnoser.started(rank, pid); });
}

void Coordinator::rank_ended(int rank, int wait_status) {
  state_->tell_of(rank, [&](Diagnoser& diagnoser) { diagnoser.ended(rank, wait_status); });
}

void Coordinator::rank_stopped(int rank, int signal) {
  state_->tell_of(rank, [&](Diagnoser& diagnoser) { diagnoser.stopped(rank, signal); });
}

void Coordinator::rank_continued(int rank) {
  state_->tell_of(rank, [&](Diagnoser& diagnoser) { diagnoser.continued(rank); });
}

void Coordinator::host_lost(const std::string& host, const std::string& what_happened) {
  state_->tell([&](Diagnoser& diagnoser) { diagnoser.host_lost(host, what_happened); });
}

void Coordinator::fail(const Verdict& verdict) {
  state_->tell([&](Diagnoser& diagnoser) { diagnoser.fail(verdict); });
}

void Coordinator::stand_down() {
  state_->tell([](Diagnoser& diagnoser) { diagnoser.stand_down(); });
}

void Coordinator::request_status(std::function<void(const std::string& text)> on_status) {
  state_->tell([&](Diagnoser& diagnoser) { diagnoser.request_status(std::move(on_status)); });
}

std::string Coordinator::describe_rank(int rank) const {
  return state_->diagnoser().job().name_process(rank);
}

const std::optional<Verdict>& Coordinator::verdict() const noexcept {
  return state_->diagnoser().verdict();
}

void Coordinator::flush() noexcept { state_->flush(); }

}  // namespace ringrun::detail::control
