#include "runtime/worlds/ports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.hpp"

namespace ringrun::detail {

using control::Answer;

class Ports::Port {
 public:
  Port(asio::io_context& io, PortRange range, std::chrono::seconds host_timeout)
      : host_timeout_(host_timeout),
        listener_(io, {key_, "", range},
                  [this](control::Connection connection) { admit(std::move(connection)); }) {}

  std::string name() const { return Contact::here(key_, listener_.port()).to_port_name(); }

  void accept(std::string greeting, control::Reply reply) {
    accepts_.push_back({std::move(greeting), std::move(reply)});
    match();
  }

  void refuse_accepts() {
    const Answer refusal = Answer::refuse("another thread has closed the port");
    for (const Accept& accept : accepts_) accept.reply(refusal);
    for (const Client& client : clients_) {
      if (client.accept) client.accept->reply(refusal);
    }
  }

 private:
  struct Accept {
    std::string greeting;
    control::Reply reply;
  };
  struct Client {
    std::unique_ptr<control::Channel> channel;
    std::optional<std::string> greeting;
    std::optional<Accept> accept;  // while it is to confirm
  };
  using ClientRef = std::list<Client>::iterator;

  void admit(control::Connection connection) {
    if (connection.dialler().role != control::Role::client) return;
    const auto client = clients_.insert(clients_.end(), {.channel = connection.into_channel()});
    client->channel->watch_host(host_timeout_);
    client->channel->start(
        [this, client](const nlohmann::json&, std::string_view bytes) { hear(client, bytes); },
        [this, client](const control::ChannelEnd&) { lose(client); });
  }

  void hear(ClientRef client, std::string_view bytes) {
    if (!client->accept || !client->greeting) {
      client->greeting = bytes;
      return match();
    }
    client->accept->reply(Answer::grant(std::move(*client->greeting)));
    clients_.erase(client);
  }

  void lose(ClientRef client) {
    if (client->accept) accepts_.push_front(std::move(*client->accept));
    clients_.erase(client);
    match();
  }

  void match() {
    for (auto client = clients_.begin(); client != clients_.end() && !accepts_.empty(); ++client) {
      if (!client->greeting || client->accept) continue;
      client->channel->send({{"type", "greeting"}}, accepts_.front().greeting);
      client->accept = std::move(accepts_.front());
      accepts_.pop_front();
    }
  }

  std::chrono::seconds host_timeout_;
  control::JobKey key_ = control::JobKey::random();
  control::Listener listener_;
  std::list<Client> clients_;  // in order of arrival
  std::deque<Accept> accepts_;
};

// The client's end.
class Ports::Call {
 public:
  Call(asio::io_context& io, const Contact& port, std::chrono::seconds host_timeout,
       std::string greeting, control::Reply reply)
      : host_timeout_(host_timeout),
        greeting_(std::move(greeting)),
        reply_(std::move(reply)),
        deadline_(io),
        dialler_(
            io, port.dial_settings(control::Role::client, host_timeout),
            [this](control::Connection connection) { greet(connection.into_channel()); },
            [this](const std::string& outcomes) {
              end(fmt::format("cannot reach the port ({}); check that it is still open", outcomes));
            }) {}

  // `on_end` destroys it.
  void start(double timeout_seconds, control::Task on_end) {
    constexpr double kYearSeconds = 365 * 86400;
    on_end_ = std::move(on_end);
    if (timeout_seconds == 0) return;
    const std::chrono::duration<double> timeout(std::min(timeout_seconds, kYearSeconds));
    deadline_.after(std::chrono::ceil<control::Clock::duration>(timeout), [this, timeout_seconds] {
      end(fmt::format(
          "the server has not accepted in {:g} s; the info key 'timeout' gives it longer",
          timeout_seconds));
    });
  }

 private:
  void greet(std::unique_ptr<control::Channel> channel) {
    channel_ = std::move(channel);
    channel_->watch_host(host_timeout_);
    channel_->start([this](const nlohmann::json&, std::string_view bytes) { confirm(bytes); },
                    [this](const control::ChannelEnd& ended) {
                      end(ended.host_silent ? "the server's host has stopped answering"
                                            : "the port was closed before the server accepted");
                    });
    channel_->send({{"type", "greeting"}}, greeting_);
  }

  // The server closes the channel once it has read this.
  void confirm(std::string_view greeting) {
    if (!reply_) return;
    deadline_.cancel();
    channel_->send({{"type", "confirmation"}});
    std::exchange(reply_, nullptr)(Answer::grant(std::string(greeting)));
  }

  void end(const std::string& reason) {
    if (reply_) reply_(Answer::refuse(reason));
    std::exchange(on_end_, nullptr)();
  }

  std::chrono::seconds host_timeout_;
  std::string greeting_;
  control::Reply reply_;
  control::Task on_end_;
  control::Timer deadline_;
  control::Dialler dialler_;
  std::unique_ptr<control::Channel> channel_;
};

Ports::Ports(asio::io_context& io, PortRange range, std::chrono::seconds host_timeout)
    : io_(io), range_(range), host_timeout_(host_timeout) {}
Ports::~Ports() = default;

std::string Ports::open() {
  auto port = std::make_unique<Port>(io_, range_, host_timeout_);
  std::string name = port->name();
  open_[name] = std::move(port);
  return name;
}

Ports::Port& Ports::find(const std::string& name) {
  const auto found = open_.find(trim(name));
  if (found != open_.end()) return *found->second;
  throw Error(Fault::invalid_argument, "this process has no open port of that name",
              "only the process that opened a port can accept at it or close it");
}

void Ports::close(const std::string& name) {
  find(name).refuse_accepts();
  open_.erase(open_.find(trim(name)));
}

void Ports::accept(const std::string& name, std::string greeting, control::Reply reply) {
  find(name).accept(std::move(greeting), std::move(reply));
}

void Ports::connect(const std::string& name, std::string greeting, double timeout_seconds,
                    control::Reply reply) {
  const auto call = calls_.emplace(calls_.end(), io_, Contact::from_port_name(name), host_timeout_,
                                   std::move(greeting), std::move(reply));
  call->start(timeout_seconds, [this, call] { calls_.erase(call); });
}

}  // namespace ringrun::detail
