// Asks a standing daemon to start the job's daemon. The connection takes the place of ssh's.

#include "base/wait_status.hpp"
#include "launcher/process/spawn.hpp"
#include "launcher/start/starter.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {
namespace {

class StandingStarter final : public Starter {
 public:
  StandingStarter(asio::io_context& io, StartOrder order, const StandingDaemonAddress& daemon,
                  OnEnd on_end)
      : Starter(io, "the standing daemon", std::move(on_end)), order_(std::move(order)) {
    dialler_ = std::make_unique<control::Dialler>(
        io,
        control::DialSettings{.key = daemon.key,
                              .self = {control::Role::launcher, 0},
                              .addresses = daemon.addresses,
                              .port = daemon.port,
                              .timeout = to_duration(order_.start_timeout_seconds / 3)},
        [this](control::Connection connection) { send_order(connection.into_channel()); },
        [this](const std::string& attempts) {
          end("no standing daemon took the job (" + attempts +
              "); check that `ringrun daemon` runs there, with the same key");
        });
  }

  void release(DaemonStage stage) override {
    const std::chrono::milliseconds wait(stage == DaemonStage::starting    ? 0
                                         : stage == DaemonStage::connected ? 300
                                                                           : 2000);
    deadline_.after(wait, [this] { end("the standing daemon did not answer"); });
  }

  std::string output_tail() override { return output_tail_; }

 private:
  void send_order(std::unique_ptr<control::Channel> channel) {
    channel_ = std::move(channel);
    std::vector<std::string>& addresses = order_.ticket.addresses;
    std::erase(addresses, channel_->local().host());
    addresses.insert(addresses.begin(), channel_->local().host());
    read_messages(
        *channel_,
        [this](const DaemonMessage& message) {
          output_tail_ = message.text;
          has_keeper_ended_ = true;
          end("the standing daemon's keeper " + describe_exit(message.value));
        },
        [this](const control::ChannelEnd& lost) {
          end("the standing daemon was lost: " + lost.reason);
        });
    send_message(*channel_, {.type = MessageType::run_order, .text = order_.to_line()});
  }

  void end(const std::string& how) {
    dialler_.reset();
    channel_.reset();
    if (on_end_) std::exchange(on_end_, {})(how, 1);
  }

  StartOrder order_;
  std::unique_ptr<control::Dialler> dialler_;
  std::unique_ptr<control::Channel> channel_;
  std::string output_tail_;
};

}  // namespace

std::unique_ptr<Starter> start_by_standing_daemon(asio::io_context& io, const StartOrder& order,
                                                  const StandingDaemonAddress& daemon,
                                                  Starter::OnEnd on_end) {
  return std::make_unique<StandingStarter>(io, order, daemon, std::move(on_end));
}

}  // namespace ringrun::detail
