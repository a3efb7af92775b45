#include "launcher/daemon/tree/uplink.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "launcher/process/pipe_ends.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/wire/outages.hpp"

namespace ringrun::detail {
namespace {

constexpr std::chrono::milliseconds kPulseInterval{500};
constexpr int kMostSilentPulses = 3;
constexpr std::chrono::seconds kTreeDialTimeout{3};

}  // namespace

Uplink::Uplink(asio::io_context& io, const StartOrder& order,
               std::unique_ptr<control::Channel> launcher, std::string_view node, Events events)
    : io_(io),
      events_(std::move(events)),
      home_{.key = order.ticket.key,
            .addresses = {launcher->carries_files() ? order.ticket.addresses.at(0)
                                                    : launcher->remote().host()},
            .port = order.ticket.port,
            .timeout = kTreeDialTimeout},
      host_timeout_(control::whole_seconds(order.host_timeout_seconds)),
      own_address_(launcher->local().host()),
      branches_({std::bind_front(&Uplink::take_from_child, this),
                 [this](int child, const control::ChannelEnd& end) {
                   post(Topic::child_lost,
                        {{"child", child}, {"reason", end.reason}, {"broke", end.broke}});
                 }}),
      next_turn_(io),
      next_tick_(io) {
  attach(std::move(launcher), kLauncher);
  send_up({{"kind", Envelope::hello}, {"node", node}});
  if (!channel_->carries_files()) tick();
}

void Uplink::send(const DaemonMessage& note) {
  if (has_ended_) return;
  has_finished_ |= note.type == MessageType::finished;
  if (notes_.empty()) next_turn_.after({}, [this] { flush_notes(); });
  pack_note(notes_, note);
  if (notes_.size() >= kPipeBytes) flush_notes();
}

void Uplink::send_to_coordinator(const nlohmann::json& message, std::string_view bytes) {
  post(Topic::ranks, message, bytes);
}

void Uplink::wind_down() {
  if (std::exchange(is_leaving_, true)) return;
  host_timeout_ = std::min(host_timeout_, kTreeDialTimeout);
  dialler_.reset();  // the next tick dials again
}

void Uplink::flush_notes() {
  if (!notes_.empty()) post(Topic::notes, nullptr, std::exchange(notes_, {}));
}

void Uplink::post(Topic topic, const nlohmann::json& body, std::string_view bytes) {
  if (has_ended_) return;
  flush_notes();
  Letter& letter = kept_.emplace_back(0, sent_ + 1, topic, body, bytes);
  try {
    if (!is_resuming_) transmit(letter);
  } catch (const Error&) {
    kept_.pop_back();  // it is too long, and would be so on every path
    throw;
  }
  ++sent_;
  kept_weight_ += weight_of(bytes);
}

void Uplink::transmit(Letter& letter) {
  letter.envelope["host"] = host_.value_or(0);
  letter.envelope["received"] = received_;
  send_up(letter.envelope, letter.bytes);
}

void Uplink::forget_up_to(std::uint64_t number) {
  for (; !kept_.empty() && kept_.front().number <= number; kept_.pop_front())
    kept_weight_ -= weight_of(kept_.front().bytes);
}

// Output alone stays below this, but for very long lines.
bool Uplink::is_congested() const noexcept { return kept_weight_ > 4 * kOutputWindowBytes; }

void Uplink::send_up(const nlohmann::json& message, std::string_view bytes) {
  if (channel_) channel_->send(message, bytes);
}

void Uplink::take_from_parent(const nlohmann::json& message, std::string_view bytes) {
  if (std::exchange(silent_ticks_, 0) > kMostSilentPulses) dialler_.reset();
  const auto kind = message.at("kind").get<Envelope>();
  if (kind == Envelope::pulse) return;
  if (kind == Envelope::rerouted) return resume();
  if (kind == Envelope::stranded) {
    dialler_.reset();
    channel_.reset();
    parents_end_ = {false, "it cannot be reached"};
    return dial_home(kTreeDialTimeout);
  }
  const int host = message.at("host").get<int>();
  if (!host_) {  // the first message answers the hello
    host_ = host;
    home_.self = {control::Role::daemon, static_cast<std::uint32_t>(host)};
  }
  if (host != host_) branches_.send(host, message, bytes);
  if (host != host_ && host != kAllHosts) return;

  if (kind == Envelope::dismissed) return end({false, "it has given this host up"});
  if (kind == Envelope::resumed) return take_resumed(message);
  if (kind == Envelope::receipt) return forget_up_to(message.at("received").get<std::uint64_t>());
  if (is_resuming_) return;
  if (kind == Envelope::heartbeat)
    return send_up({{"kind", Envelope::alive}, {"host", *host_}, {"received", received_}});
  received_ = message.at("number").get<std::uint64_t>();
  try {
    take_letter(message.at("topic").get<Topic>(), message.at("body"), bytes);
  } catch (const std::exception& error) {
    end({false, error.what()});
  }
}

void Uplink::take_resumed(const nlohmann::json& message) {
  if (message.at("path") != path_) return;
  is_resuming_ = false;
  former_channel_.reset();
  received_ = message.at("number").get<std::uint64_t>();
  forget_up_to(message.at("received").get<std::uint64_t>());
  for (Letter& letter : kept_) transmit(letter);
}

void Uplink::take_letter(Topic topic, const nlohmann::json& body, std::string_view bytes) {
  switch (topic) {
    case Topic::notes:
      while (!bytes.empty()) {
        const DaemonMessage note = take_note(bytes);
        // The tree stands by now, and the ranks may need the port.
        if (note.type == MessageType::start) listener_.reset();
        events_.on_note(note);
      }
      return;
    case Topic::plan: {
      HostPlan plan = read_plan(body, bytes);
      ports_ = plan.ports;
      return events_.on_plan(std::move(plan));
    }
    case Topic::ranks: return events_.on_coordinator_message(body, bytes);
    case Topic::listen: return listen();
    case Topic::move: return move(body);
    default: throw Error(Fault::internal, "the launcher sent a letter that is not for a daemon");
  }
}

void Uplink::take_from_child(int child, const nlohmann::json& message, std::string_view bytes) {
  if (message.at("kind") == Envelope::resume) branches_.route(message.at("host").get<int>(), child);
  send_up(message, bytes);
}

// A daemon's listener has its host's number plus one, since the launcher's has 0.
void Uplink::listen() try {
  const control::ListenSettings settings{home_.key, "", ports_,
                                         static_cast<std::uint32_t>(host_.value_or(0) + 1)};
  listener_.emplace(io_, settings, [this](control::Connection connection) {
    const auto [role, child] = connection.dialler();
    if (role == control::Role::daemon)
      branches_.adopt(static_cast<int>(child), connection.into_channel());
  });
  tick();
  post(Topic::listening, {{"port", listener_->port()}});
} catch (const Error&) {
  post(Topic::listening, {{"port", 0}});
}

void Uplink::move(const nlohmann::json& order) {
  const int parent = control::read_integer(order.at("parent"), 0, INT32_MAX - 1);
  control::DialSettings settings = home_;
  settings.addresses = {order.value("address", launcher_address())};
  settings.port = control::read_integer(order.at("port"), 1, UINT16_MAX);
  settings.listener_index = parent + 1;
  dialler_ = std::make_unique<control::Dialler>(
      io_, std::move(settings),
      [this, parent](control::Connection connection) {
        attach(connection.into_channel(), parent);
        resume();
        tick();
      },
      [this](const std::string&) {
        dialler_.reset();
        post(Topic::stays, nullptr);
      });
}

// The former channel stays open until the launcher knows of the new one, or its end would pass for
// this daemon's.
void Uplink::attach(std::unique_ptr<control::Channel> channel, int parent) {
  dialler_.reset();
  if (former_channel_) control::reset_on_close(former_channel_->descriptor());
  former_channel_ = std::exchange(channel_, std::move(channel));
  if (former_channel_)
    former_channel_->start([](const nlohmann::json&, std::string_view) {}, [](const auto&) {});
  parent_ = parent;
  silent_ticks_ = 0;
  channel_->watch_host(host_timeout_);
  channel_->start(std::bind_front(&Uplink::take_from_parent, this),
                  std::bind_front(&Uplink::lose_parent, this));
}

void Uplink::resume() {
  is_resuming_ = true;
  send_up({{"kind", Envelope::resume},
           {"host", host_.value_or(0)},
           {"received", received_},
           {"parent", parent_},
           {"path", ++path_}});
  branches_.send(kAllHosts, {{"kind", Envelope::rerouted}});
}

// Pulses come from the parent itself, so a stopped launcher leaves the tree standing. This counts
// ticks and not seconds, since this daemon may have been stopped too.
void Uplink::tick() {
  next_tick_.after(kPulseInterval, [this] { tick(); });
  branches_.send_to_idle({{"kind", Envelope::pulse}});
  // TCP would resume by itself after an outage, but its pauses grow as long as the outage was.
  if (!channel_ || (parent_ == kLauncher ? host_ && channel_->is_host_out_of_reach()
                                         : ++silent_ticks_ > kMostSilentPulses))
    dial_home(host_timeout_);
}

void Uplink::lose_parent(const control::ChannelEnd& how) {
  channel_.reset();
  parents_end_ = how;
  const bool is_done = has_finished_ && kept_.empty() && notes_.empty();
  // A close while resuming proves nothing: a crowded listener drops slow handshakes.
  const bool has_launcher_closed = parent_ == kLauncher && !how.broke && !is_resuming_;
  if (is_done || has_launcher_closed || !host_) return end({false, how.reason});
  dial_home(host_timeout_);
}

void Uplink::dial_home(std::chrono::seconds timeout) {
  if (dialler_) return;
  control::DialSettings settings = home_;
  settings.timeout = timeout;
  settings.is_patient = true;
  // A firewall may refuse too. If the launcher is gone, the old connection will show it.
  settings.doubts_refusals = [this] { return channel_ != nullptr; };
  settings.is_host_heard = [this] {
    return parent_ == kLauncher && channel_ && !channel_->is_host_out_of_reach();
  };
  dialler_ = std::make_unique<control::Dialler>(
      io_, std::move(settings),
      [this](control::Connection connection) {
        attach(connection.into_channel(), kLauncher);
        resume();
      },
      [this](const std::string&) { fail_to_dial_home(); });
}

void Uplink::fail_to_dial_home() {
  const bool is_silent = std::exchange(dialler_, nullptr)->has_timed_out();
  if (!is_silent) return end({false, parents_end_.reason});
  if (!is_leaving_) branches_.send(kAllHosts, {{"kind", Envelope::stranded}});
  end({true, fmt::format("the launcher's host has not answered for {} s", host_timeout_.count())});
}

void Uplink::end(const control::ChannelEnd& how) {
  if (std::exchange(has_ended_, true)) return;
  channel_.reset();
  former_channel_.reset();
  dialler_.reset();
  listener_.reset();
  branches_.drop_all();
  next_tick_.cancel();
  kept_weight_ = 0;
  events_.on_end(how);
}

}  // namespace ringrun::detail
