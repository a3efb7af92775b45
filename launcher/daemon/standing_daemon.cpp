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
  StandingDaemon(const std::string& address, std::uint16_t port, const control::JobKey& key)
      : signals_(loop_.io(), {SIGCHLD, SIGPIPE, SIGTERM, SIGINT},
                 [this](int number) { take_signal(number); }) {
    listener_.emplace(loop_.io(), control::ListenSettings{key, address, {port, port}},
                      [this](control::Connection connection) { admit(std::move(connection)); });
    log_notice("listening on " +
               join_host_port(address.empty() ? "*" : address, listener_->port()));
  }

  void run() { loop_.run(); }

 private:
  // One launcher's job. It lasts until both its connection and its keeper have ended. The job
  // itself outlives that connection, since its daemon has one of its own.
  struct Session {
    std::string launcher;
    std::unique_ptr<control::Channel> channel;
    std::optional<HelperProcess> keeper;
  };

  void admit(control::Connection connection) {
    if (connection.dialler().role != control::Role::launcher) return;
    Session& session = sessions_.emplace_back();
    session.channel = connection.into_channel();
    session.launcher = session.channel->remote().host_and_port();
    session.channel->watch_host(std::chrono::minutes(1));
    read_messages(
        *session.channel,
        [this, &session](const DaemonMessage& message) { start_job(session, message); },
        [this, &session](const control::ChannelEnd&) {
          session.channel.reset();
          if (session.keeper) session.keeper->close_input();
          remove_ended_sessions();
        });
  }

  void start_job(Session& session, const DaemonMessage& message) {
    if (message.type != MessageType::run_order || session.keeper || !listener_) {
      throw Error(Fault::invalid_argument, "no order was expected");
    }
    try {
      SpawnRequest request = keeper_request();
      request.parent_death_signal = SIGTERM;
      session.keeper.emplace(loop_.io(), std::move(request), message.text);
      log_notice("started a job for " + session.launcher);
    } catch (const Error& error) {
      log_warning(error.what());
      send_message(*session.channel,
                   {MessageType::keeper_ended, kNoRank, W_EXITCODE(1, 0), 0, error.what()});
    }
  }

  void take_signal(int number) {
    if (number == SIGTERM || number == SIGINT) listener_.reset();
    for (Session& session : sessions_) {
      if (!session.keeper) continue;
      if (const std::optional<int> status = session.keeper->wait_status()) {
        const std::string tail = session.keeper->output_tail();
        if (session.channel)
          send_message(*session.channel, {MessageType::keeper_ended, kNoRank, *status, 0, tail});
        log_notice("ended the job for " + session.launcher);
        session.keeper.reset();
      } else if (number == SIGTERM || number == SIGINT) {
        session.keeper->signal(SIGTERM);
        session.keeper->close_input();
      }
    }
    if (number == SIGCHLD) reap_orphans();
    remove_ended_sessions();
  }

  // As pid 1 of a container, this process inherits all its orphans.
  void reap_orphans() {
    if (::getpid() != 1) return;
    for (const pid_t child : list_children()) {
      const auto is_keeper = [child](const Session& session) {
        return session.keeper && session.keeper->pid() == child;
      };
      if (std::ranges::none_of(sessions_, is_keeper)) ::waitpid(child, nullptr, WNOHANG);
    }
  }

  void remove_ended_sessions() {
    sessions_.remove_if([this](const Session& session) {
      return !session.keeper && (!session.channel || !listener_);
    });
    if (!listener_ && sessions_.empty()) loop_.stop();
  }

  control::EventLoop loop_;
  SignalWatch signals_;
  std::optional<control::Listener> listener_;
  std::list<Session> sessions_;
};

}  // namespace

void serve_launchers(const std::string& address, std::uint16_t port, const control::JobKey& key) {
  raise_descriptor_limit();
  StandingDaemon(address, port, key).run();
}

}  // namespace ringrun::detail
