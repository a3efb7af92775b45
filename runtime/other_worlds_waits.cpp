// The calls in which a rank waits for its porter, its launcher, or a process that it has not met.
#include <fmt/format.h>

#include <atomic>

#include "base/log.hpp"
#include "collectives/call_name.hpp"
#include "runtime/control/diagnosis/diagnoser.hpp"
#include "runtime/other_worlds.hpp"
#include "runtime/worlds/porter.hpp"

namespace ringrun::detail {
namespace {

struct AwaitedAnswer {
  control::Answer answer;
  std::atomic<bool> has_come{false};  // its release store publishes the answer
};

// A process that runs alone has no coordinator to report its waits.
void warn_while_unanswered(Porter& porter, const std::weak_ptr<AwaitedAnswer>& awaited,
                           const std::string& place, int waited_seconds = 0) {
  const int more_seconds = std::max<int>(waited_seconds, control::kLateWarningSeconds);
  porter.post_after(std::chrono::seconds(more_seconds),
                    [&porter, awaited, place, seconds = waited_seconds + more_seconds] {
                      if (awaited.expired()) return;
                      log_warning(fmt::format("this process has waited {} s {}", seconds, place));
                      warn_while_unanswered(porter, awaited, place, seconds);
                    });
}

}  // namespace

control::Answer OtherWorlds::await(const std::string& awaited, Start start) {
  const auto state = std::make_shared<AwaitedAnswer>();
  const control::Reply reply = [&runtime = runtime_,
                                weak = std::weak_ptr(state)](const control::Answer& answer) {
    const auto waiting = weak.lock();
    if (!waiting) return;
    waiting->answer = answer;
    waiting->has_come.store(true, std::memory_order_release);
    runtime.wake_waiters();
  };
  porter_->post([start = std::move(start), reply] {
    try {
      start(reply);
    } catch (const Error& error) {
      reply(control::Answer::refuse(error.what()));
    }
  });
  if (world_.launcher == Launcher::none && CallName::current() != nullptr && !awaited.empty()) {
    warn_while_unanswered(*porter_, state,
                          fmt::format("in {} for {}", CallName::current(), awaited));
  }
  wait_until(
      runtime_.loop(), runtime_.journal(),
      [&state] { return state->has_come.load(std::memory_order_acquire); },
      [&awaited] { return Wait{.outsiders = awaited}; });
  return std::move(state->answer);
}

control::Answer OtherWorlds::open_port() {
  return await(
      "", [this](const auto& reply) { reply(control::Answer::grant(porter_->ports().open())); });
}

control::Answer OtherWorlds::close_port(const std::string& name) {
  return await("", [this, name](const auto& reply) {
    porter_->ports().close(name);
    reply(control::Answer::grant());
  });
}

control::Answer OtherWorlds::accept(const std::string& name, const std::string& greeting,
                                    const std::string& awaited) {
  return await(awaited, [this, name, greeting](const auto& reply) {
    porter_->ports().accept(name, greeting, reply);
  });
}

control::Answer OtherWorlds::connect(const std::string& name, const std::string& greeting,
                                     double timeout_seconds) {
  return await("the server to accept", [this, name, greeting, timeout_seconds](const auto& reply) {
    porter_->ports().connect(name, greeting, timeout_seconds, reply);
  });
}

control::Answer OtherWorlds::await_socket(int socket, bool to_read, const std::string& awaited) {
  return await(awaited, [this, socket, to_read](const auto& reply) {
    porter_->when_ready(socket, to_read, [reply] { reply(control::Answer::grant()); });
  });
}

control::Answer OtherWorlds::ask(const control::ServiceRequest& request,
                                 const std::string& awaited) {
  // Under another launcher, the coordinator keeps the names and can start nothing.
  const Launcher launcher = world_.launcher;
  const bool needs_launcher =
      request.service == control::Service::spawn || request.service == control::Service::finish;
  if (launcher == Launcher::ringrun || (launcher == Launcher::other && !needs_launcher)) {
    return await(awaited,
                 [this, request](const auto& reply) { runtime_.session().ask(request, reply); });
  }
  const auto on_end = [this](const std::string& how) {
    post_news([how](Messenger&) {
      throw Error(Fault::peer_failed, "the launcher of this process's children " + how);
    });
  };
  has_own_launcher_ = true;
  return await(awaited, [this, request, on_end](const auto& reply) {
    std::optional<OwnLauncher>& own = porter_->launcher();
    if (!own && request.service == control::Service::finish) return reply(control::Answer::grant());
    if (!own) own.emplace(porter_->io(), on_end);
    own->ask(request, reply);
  });
}

}  // namespace ringrun::detail
