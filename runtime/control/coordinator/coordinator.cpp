#include "runtime/control/coordinator/coordinator.hpp"

#include <list>
#include <nlohmann/json.hpp>

#include "runtime/control/coordinator/switchboard.hpp"
#include "runtime/control/messages.hpp"

namespace ringrun::detail::control {

class Coordinator::State {
 public:
  using Facts = std::function<void(Judge&)>;

  State(asio::io_context& io, CoordinatorSettings settings)
      : channels_(settings.hosts.size()),
        switchboard_(judge_settings(std::move(settings)),
                     [this](int rank, const nlohmann::json& message, std::string_view bytes) {
                       if (channels_[rank]) channels_[rank]->send(message, bytes);
                     }),
        timer_(io) {
    tell([](Judge&) {});
  }

  const Judge& judge() const noexcept { return switchboard_.judge(); }

  // Gives the judge the time and some facts, and lets it act.
  void tell(const Facts& facts) {
    Judge& judge = switchboard_.judge();
    const Clock::time_point now = Clock::now();
    judge.set_time(std::chrono::duration<double>(now - start_).count());
    facts(judge);
    const auto delay =
        std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(judge.review()));
    if (now + delay >= wake_at_) return;
    wake_at_ = now + delay;
    timer_.after(delay, [this] {
      wake_at_ = Clock::time_point::max();
      tell([](Judge&) {});
    });
  }

  void tell_of(int rank, const Facts& facts) {
    if (rank >= 0 && rank < judge().job().size()) tell(facts);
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

  static JudgeSettings judge_settings(CoordinatorSettings given) {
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
    if (const auto refusal = switchboard_.refusal(index, join)) {
      (*newcomer)->send(write_verdict({*refusal, 2, Fault::invalid_argument}));
      return;
    }
    const auto rank = static_cast<int>(index);
    channels_[rank] = std::move(*newcomer);
    newcomers_.erase(newcomer);
    channels_[rank]->start(
        [this, rank](const nlohmann::json& message, std::string_view bytes) {
          receive(rank, [&] { switchboard_.receive(rank, message, bytes); });
        },
        [this, rank](const ChannelEnd& end) { lose(rank, end); });
    receive(rank, [&] { switchboard_.admit(rank, join, channels_[rank]->remote().address); });
  }

  void receive(int rank, const Task& handler) {
    tell([&](Judge& judge) {
      try {
        handler();
      } catch (const std::exception& error) {
        judge.fail({.text = judge.job().name_process(rank) +
                            " broke the control protocol: " + error.what(),
                    .fault = Fault::internal,
                    .culprit = rank});
      }
    });
  }

  void lose(int rank, const ChannelEnd& end) {
    channels_[rank].reset();
    tell([&](Judge& judge) {
      const RankView& view = judge.job().ranks[rank];
      if (!end.host_silent || !view.joined()) return judge.left(rank);
      judge.host_lost(view.host, "has not answered for " + format_duration(kLostHostSeconds));
    });
  }

  std::vector<std::unique_ptr<Channel>> channels_;  // by rank
  std::list<std::unique_ptr<Channel>> newcomers_;
  Switchboard switchboard_;
  Timer timer_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point wake_at_ = Clock::time_point::max();
};

Coordinator::Coordinator(asio::io_context& io, CoordinatorSettings settings)
    : state_(std::make_unique<State>(io, std::move(settings))) {}

Coordinator::~Coordinator() = default;

void Coordinator::adopt(std::unique_ptr<Channel> channel) { state_->adopt(std::move(channel)); }

void Coordinator::rank_started(int rank, int pid) {
  state_->tell_of(rank, [&](Judge& judge) { judge.started(rank, pid); });
}

void Coordinator::rank_ended(int rank, int wait_status) {
  state_->tell_of(rank, [&](Judge& judge) { judge.ended(rank, wait_status); });
}

void Coordinator::rank_stopped(int rank, int signal) {
  state_->tell_of(rank, [&](Judge& judge) { judge.stopped(rank, signal); });
}

void Coordinator::rank_continued(int rank) {
  state_->tell_of(rank, [&](Judge& judge) { judge.continued(rank); });
}

void Coordinator::host_lost(const std::string& host, const std::string& what_happened) {
  state_->tell([&](Judge& judge) { judge.host_lost(host, what_happened); });
}

void Coordinator::fail(const Verdict& verdict) {
  state_->tell([&](Judge& judge) { judge.fail(verdict); });
}

void Coordinator::stand_down() {
  state_->tell([](Judge& judge) { judge.stand_down(); });
}

void Coordinator::request_status(std::function<void(const std::string& text)> on_status) {
  state_->tell([&](Judge& judge) { judge.request_status(std::move(on_status)); });
}

std::string Coordinator::describe_rank(int rank) const {
  return state_->judge().job().name_process(rank);
}

const std::optional<Verdict>& Coordinator::verdict() const noexcept {
  return state_->judge().verdict();
}

void Coordinator::flush() noexcept { state_->flush(); }

}  // namespace ringrun::detail::control
