#include "runtime/control/relay/relay.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "runtime/control/relay/outbox.hpp"
#include "runtime/control/services/service.hpp"

namespace ringrun::detail::control {

Relay::Relay(asio::io_context& io, RelaySettings settings, RelayOutputs outputs)
    : settings_(std::move(settings)),
      outputs_(std::move(outputs)),
      outbox_(std::make_unique<Outbox>(io, settings_.send_up)),
      members_(settings_.ranks.size()),
      congestion_check_(io),
      rows_(members_.size()) {}

Relay::~Relay() = default;

std::optional<int> Relay::place_of(std::uint32_t rank) const {
  const auto found = std::ranges::lower_bound(settings_.ranks, std::int64_t{rank});
  if (found == settings_.ranks.end() || *found != std::int64_t{rank}) return std::nullopt;
  return static_cast<int>(found - settings_.ranks.begin());
}

std::optional<std::string> Relay::refusal(std::uint32_t rank, const nlohmann::json& join) const {
  if (join.at("type") != "join") return "a rank's first control message must be a join";
  const int size = read_integer(join.at("size"), 1, INT32_MAX);
  const std::optional<int> place = place_of(rank);
  if (size != settings_.size || !place) {
    return fmt::format(
        "cannot join as rank {} of {}: the job has {} ranks{}; leave the rank and the size as the "
        "launcher set them",
        rank, size, settings_.size,
        settings_.host.empty() ? "" : ", and this host has " + format_ranks(settings_.ranks));
  }
  const Member& member = members_[*place];
  if (!member.is_joined) return std::nullopt;
  return fmt::format(
      "rank {} ({}, pid {}) has joined already, {}", rank, member.host, member.pid,
      join.at("pid") == member.pid
          ? "and MPI and the native API each join by themselves; finalize one before the next "
            "starts, or start the second with ringrun_init_with_store"
          : "so this process cannot; to run a program alone from inside a job, unset "
            "RINGRUN_TICKET and set RINGRUN_SIZE=1");
}

void Relay::guarded(int place, const Task& step) {
  try {
    step();
  } catch (const std::exception& error) {
    outbox_->send({{"type", "broke"}, {"rank", settings_.ranks[place]}, {"text", error.what()}});
  }
}

void Relay::admit(int place, const nlohmann::json& join, bool is_on_loopback) {
  guarded(place, [&] {
    members_[place] = {.host = join.value("host", settings_.host),
                       .pid = read_integer(join.at("pid"), 0, INT32_MAX),
                       .is_joined = true,
                       .is_connected = true};
    ++connected_;
    if (verdict_) outputs_.send(place, *verdict_, {});
    // A rank that is apart, in another network namespace, does not share the host's loopback.
    outbox_->add_join(settings_.ranks[place], join, is_on_loopback && !join.value("apart", false));
    if (++joined_ == members_.size()) outbox_->flush();
  });
}

void Relay::take_from_rank(int place, const nlohmann::json& message, std::string_view bytes) {
  // If not, it sent this before it was told that the job had finalized.
  if (members_[place].is_joined) guarded(place, [&] { dispatch(place, message, bytes); });
}

void Relay::dispatch(int place, const nlohmann::json& message, std::string_view bytes) {
  const auto& type = message.at("type").get_ref<const std::string&>();
  Member& member = members_[place];
  const bool is_running = is_running_ && !member.has_finalized;
  // A link may break while its rank waits in finalize.
  const bool may_ask = is_running || (is_running_ && type == "request" &&
                                      message.at("service") == Service::recovery);
  if (type == "beat") return take_beat(place, message);
  if (type == "snapshot") return take_snapshot(place, message);
  if (type == "gather" && is_running) return take_row(place, message, bytes);
  if (type == "finalize" && is_running) {
    member.has_finalized = true;
    outbox_->add_finalize(settings_.ranks[place], message);
    if (++finalized_ == members_.size()) outbox_->flush();
  } else if (type == "report" || type == "warning" || type == "leave" || type == "abort" ||
             (type == "pair" && is_running_) || (type == "request" && may_ask)) {
    nlohmann::json with_sender = message;
    with_sender["rank"] = settings_.ranks[place];
    outbox_->send(with_sender, bytes);
  } else {
    throw Error(Fault::internal,
                fmt::format("the control message {} is unknown or out of turn", quote(type)));
  }
}

void Relay::take_beat(int place, const nlohmann::json& beat) {
  outbox_->add_beat(settings_.ranks[place], beat);
  if (outbox_->held_beats() >= connected_) outbox_->flush_beats();
  unanswered_beats_.push_back(place);
  if (unanswered_beats_.size() == 1) answer_beats();
}

void Relay::answer_beats() {
  if (settings_.is_congested && settings_.is_congested())
    return congestion_check_.after(std::chrono::milliseconds(100), [this] { answer_beats(); });
  for (const int place : std::exchange(unanswered_beats_, {}))
    outputs_.send(place, {{"type", "beat"}}, {});
}

void Relay::take_row(int place, const nlohmann::json& message, std::string_view bytes) {
  const int columns = read_integer(message.at("columns"), 1, kMostTableColumns);
  if (!rows_[place].empty() || bytes.size() > kMaxRowBytes + columns * sizeof(std::uint32_t))
    throw Error(Fault::internal, "a row to gather is too long or out of turn");
  rows_[place] = unpack_texts(bytes, columns);
  if (++rows_given_ < members_.size()) return;
  rows_given_ = 0;
  outbox_->send({{"type", "rows"}},
                encode_table(std::exchange(rows_, std::vector<TableRow>(members_.size()))));
}

// A rank gets one survey at a time, so that those of a stopped rank do not pile up.
void Relay::ask(int place) {
  Member& member = members_[place];
  if (!member.is_connected || member.asked_survey != 0) return;
  member.asked_survey = read_integer(survey_->at("survey"), 1, INT32_MAX);
  ++asked_;
  outputs_.send(place, *survey_, {});
}

void Relay::take_snapshot(int place, const nlohmann::json& snapshot) {
  const int answered = std::exchange(members_[place].asked_survey, 0);
  if (answered == 0) throw Error(Fault::internal, "it answered a survey that was not made");
  --asked_;
  outbox_->add_snapshot(settings_.ranks[place], snapshot);
  if (survey_->at("survey") != answered) ask(place);
  if (asked_ == 0) outbox_->flush();
}

void Relay::lose_rank(int place) {
  Member& member = members_[place];
  if (!std::exchange(member.is_connected, false)) return;
  --connected_;
  if (std::exchange(member.asked_survey, 0) != 0) --asked_;
  outbox_->send({{"type", "closed"}, {"rank", settings_.ranks[place]}});
}

void Relay::take_from_coordinator(const nlohmann::json& message, std::string_view bytes) {
  const auto& type = message.at("type").get_ref<const std::string&>();
  if (type == "table_part") {
    table_ += bytes;
  } else if (type == "welcome" || type == "gathered") {
    is_running_ = true;
    outputs_.send_table(message, std::exchange(table_, {}).append(bytes));
  } else if (type == "survey") {
    survey_ = std::make_unique<nlohmann::json>(message);
    for (int place = 0; place < std::ssize(members_); ++place) ask(place);
  } else if (type == "verdict") {
    if (!verdict_) verdict_ = std::make_unique<nlohmann::json>(message);
    send_to_joined(message);
  } else if (type == "news") {
    send_to_joined(message, bytes);
  } else if (type == "finalized") {
    send_to_joined(message);
    // A script may run one program after another.
    std::ranges::fill(members_, Member{});
    joined_ = connected_ = finalized_ = asked_ = 0;
    is_running_ = false;
    unanswered_beats_.clear();
    outbox_->forget_digests();
  } else if (const auto place = place_of(read_integer(message.at("rank"), 0, INT32_MAX))) {
    if (members_[*place].is_connected) outputs_.send(*place, message, bytes);
  }
}

void Relay::send_to_joined(const nlohmann::json& message, std::string_view bytes) {
  for (int place = 0; place < std::ssize(members_); ++place) {
    if (members_[place].is_connected) outputs_.send(place, message, bytes);
  }
}

void Relay::flush() { outbox_->flush(); }

}  // namespace ringrun::detail::control
