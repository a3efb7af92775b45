// Asks a standing daemon to start the job's daemon. This connection is what ssh's would be.
#include <fmt/format.h>

#include <algorithm>

#include "launcher/process/spawn.hpp"
#include "launcher/start/starter.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {
namespace {

class StandingStarter final : public Starter {
 public:
  StandingStarter(asio::io_context& io, Order order, const StandingDaemonAddress& daemon,
                  OnEnd on_end)
      : order_(std::move(order)), deadline_(io), on_end_(std::move(on_end)) {
    dialler_ = std::make_unique<control::Dialler>(
        io,
        control::DialSettings{.key = daemon.key,
                              .self = {control::Role::launcher, 0},
                              .addresses = daemon.addresses,
                              .port = daemon.port,
                              .patience = to_duration(order_.start_timeout_seconds / 3)},
        [this](control::Connection connection) { send_order(connection.into_channel()); },
        [this](const std::string& attempts) {
          end(
              fmt::format("no standing daemon took the job ({}); check that `ringrun daemon` runs "
                          "there, with the same key",
                          attempts));
        });
  }

  void release(Reached reached) override {
    const std::chrono::milliseconds wait(reached == Reached::nothing    ? 0
                                         : reached == Reached::launcher ? 300
                                                                        : 2000);
    deadline_.after(wait, [this] { end("the standing daemon did not answer"); });
  }

  std::string name() const override { return "the standing daemon"; }
  std::string last_words() override { return last_words_; }

 private:
  void send_order(std::unique_ptr<control::Channel> channel) {
    channel_ = std::move(channel);
    std::vector<std::string>& addresses = order_.ticket.addresses;
    std::erase(addresses, channel_->local().address);
    addresses.insert(addresses.begin(), channel_->local().address);
    read_notes(
        *channel_,
        [this](const Note& note) {
          last_words_ = note.text;
          end("the standing daemon's keeper " + describe_ending(note.value));
        },
        [this](const control::ChannelEnd& lost) {
          end("the standing daemon was lost: " + lost.reason);
        });
    send_note(*channel_, {.say = Say::run_order, .text = order_.to_line()});
  }

  void end(const std::string& how) {
    dialler_.reset();
    channel_.reset();
    if (on_end_) std::exchange(on_end_, {})(how, 1);
  }

  Order order_;
  std::unique_ptr<control::Dialler> dialler_;
  std::unique_ptr<control::Channel> channel_;
  control::Timer deadline_;
  std::string last_words_;
  OnEnd on_end_;
};

}  // namespace

std::unique_ptr<Starter> start_by_standing_daemon(asio::io_context& io, const Order& order,
                                                  const StandingDaemonAddress& daemon,
                                                  Starter::OnEnd on_end) {
  return std::make_unique<StandingStarter>(io, order, daemon, std::move(on_end));
}

}  // namespace ringrun::detail
