// A daemon's place in the tree: its way to the launcher, and its service to its children.
// envelope.hpp has the protocol.
#pragma once

#include <deque>
#include <optional>

#include "launcher/daemon/protocol.hpp"
#include "launcher/daemon/tree/branches.hpp"
#include "launcher/daemon/tree/envelope.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {

class Uplink {
 public:
  struct Events {
    // An exception from one of these three ends the link.
    SendMessage on_note;
    std::function<void(HostPlan plan)> on_plan;
    control::SendControl on_coordinator_message;
    // The launcher is out of reach for good, or has no more use for this daemon. If its host is
    // silent, the reason is a whole sentence.
    control::Channel::OnEnd on_end;
  };

  // `launcher` is a new connection to it. `node` is this host's Slurm node, if any.
  Uplink(asio::io_context& io, const StartOrder& order, std::unique_ptr<control::Channel> launcher,
         std::string_view node, Events events);

  // Notes of one turn of the event loop travel together. These do nothing once the link has ended.
  void send(const DaemonMessage& note);
  void send_to_coordinator(const nlohmann::json& message, std::string_view bytes);

  // This daemon is leaving the job, and so waits only a few seconds for a launcher out of reach.
  void wind_down();

  bool is_congested() const noexcept;  // as when the launcher is stopped
  bool has_ended() const noexcept { return has_ended_; }
  const std::string& launcher_address() const noexcept { return home_.addresses.front(); }
  const std::string& own_address() const noexcept { return own_address_; }  // as it dials that

 private:
  void post(Topic topic, const nlohmann::json& body, std::string_view bytes = {});
  void flush_notes();
  void transmit(Letter& letter);
  void forget_up_to(std::uint64_t number);
  void send_up(const nlohmann::json& message, std::string_view bytes = {});

  void take_from_parent(const nlohmann::json& message, std::string_view bytes);
  void take_resumed(const nlohmann::json& message);
  void take_letter(Topic topic, const nlohmann::json& body, std::string_view bytes);
  void take_from_child(int child, const nlohmann::json& message, std::string_view bytes);

  void listen();
  void move(const nlohmann::json& order);
  void attach(std::unique_ptr<control::Channel> channel, int parent);
  void resume();
  void tick();
  void lose_parent(const control::ChannelEnd& how);
  void dial_home(std::chrono::seconds timeout);
  void fail_to_dial_home();
  void end(const control::ChannelEnd& how);

  asio::io_context& io_;
  Events events_;
  control::DialSettings home_;
  std::chrono::seconds host_timeout_;
  std::string own_address_;
  PortRange ports_;
  std::optional<int> host_;  // once the launcher has said which this is

  int parent_ = kLauncher;
  std::unique_ptr<control::Channel> channel_;
  std::unique_ptr<control::Channel> former_channel_;
  std::unique_ptr<control::Dialler> dialler_;
  control::ChannelEnd parents_end_;
  int path_ = 0;
  int silent_ticks_ = 0;
  bool is_resuming_ = true;  // letters are held, and those that come are ignored
  bool is_leaving_ = false;
  bool has_finished_ = false;
  bool has_ended_ = false;

  std::string notes_;
  std::deque<Letter> kept_;
  std::size_t kept_weight_ = 0;
  std::uint64_t sent_ = 0, received_ = 0;

  std::optional<control::Listener> listener_;
  Branches branches_;
  control::Timer next_turn_, next_tick_;
};

}  // namespace ringrun::detail
