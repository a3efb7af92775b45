#include "launcher/daemon/standing_daemon.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <list>

#include "base/descriptor_limit.hpp"
#include "base/log.hpp"
#include "launcher/daemon/protocol.hpp"
#include "launcher/process/children.hpp"
#include "launcher/process/helper_process.hpp"
#include "launcher/process/signal_watch.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {
namespace {

class StandingDaemon {
 public:
  StandingDaemon(const control::Endpoint& endpoint, const control::JobKey& key)
      : signals_(loop_.io(), {SIGCHLD, SIGPIPE, SIGTERM, SIGINT},
                 [this](int number) { take_signal(number); }) {
    listener_.emplace(
        loop_.io(), control::ListenSettings{key, endpoint.address, {endpoint.port, endpoint.port}},
        [this](control::Connection connection) { admit(std::move(connection)); });
    const control::Endpoint bound{endpoint.address.empty() ? "*" : endpoint.address,
                                  listener_->port()};
    log_notice("listening on " + bound.to_text());
  }

  void run() { loop_.run(); }

 private:
  // A visit lasts until both its connection and its keeper have ended.
  struct Visit {
    std::string launcher;
    std::unique_ptr<control::Channel> channel;
    std::optional<HelperProcess> keeper;
  };

  void admit(control::Connection connection) {
    if (connection.dialler().role != control::Role::launcher) return;
    Visit& visit = visits_.emplace_back();
    visit.channel = connection.into_channel();
    visit.launcher = visit.channel->remote().to_text();
    visit.channel->end_if_host_is_silent_for(kHostSilenceLimit);
    read_notes(
        *visit.channel, [this, &visit](const Note& note) { start_job(visit, note); },
        [this, &visit](const control::ChannelEnd&) {
          visit.channel.reset();
          if (visit.keeper) visit.keeper->close_input();
          forget_ended_visits();
        });
  }

  void start_job(Visit& visit, const Note& note) {
    if (note.say != Say::run_order || visit.keeper || !listener_) {
      throw Error(Fault::invalid_argument, "no order was expected");
    }
    try {
      visit.keeper.emplace(loop_.io(), keeper_request(), note.text);
      log_notice("started a job for " + visit.launcher);
    } catch (const Error& error) {
      log_warning(error.what());
      send_note(*visit.channel, {Say::keeper_ended, kNoRank, W_EXITCODE(1, 0), 0, error.what()});
    }
  }

  void take_signal(int number) {
    if (number == SIGTERM || number == SIGINT) listener_.reset();
    for (Visit& visit : visits_) {
      if (!visit.keeper) continue;
      if (const std::optional<int> status = visit.keeper->ending()) {
        const std::string words = visit.keeper->last_words();
        if (visit.channel)
          send_note(*visit.channel, {Say::keeper_ended, kNoRank, *status, 0, words});
        log_notice("ended the job for " + visit.launcher);
        visit.keeper.reset();
      } else if (!listener_) {
        visit.keeper->close_input();
      }
    }
    if (number == SIGCHLD) reap_strays();
    forget_ended_visits();
  }

  // As a container's first process, this one inherits every orphan there.
  void reap_strays() {
    if (::getpid() != 1) return;
    for (const pid_t child : list_children()) {
      const auto is_keeper = [child](const Visit& visit) {
        return visit.keeper && visit.keeper->pid() == child;
      };
      if (std::none_of(visits_.begin(), visits_.end(), is_keeper))
        ::waitpid(child, nullptr, WNOHANG);
    }
  }

  void forget_ended_visits() {
    visits_.remove_if(
        [this](const Visit& visit) { return !visit.keeper && (!visit.channel || !listener_); });
    if (!listener_ && visits_.empty()) loop_.stop();
  }

  control::EventLoop loop_;
  SignalWatch signals_;
  std::optional<control::Listener> listener_;
  std::list<Visit> visits_;
};

}  // namespace

void serve_launchers(const control::Endpoint& endpoint, const control::JobKey& key) {
  raise_descriptor_limit();
  StandingDaemon(endpoint, key).run();
}

}  // namespace ringrun::detail
