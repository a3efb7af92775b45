#include "runtime/control/relay/outbox.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/control/stragglers/timesheet.hpp"
#include "runtime/control/wire/framing.hpp"

namespace ringrun::detail::control {
namespace {

constexpr std::chrono::milliseconds kLongestHold{20};
constexpr std::chrono::milliseconds kLongestBeatHold{200};
// One rank's part on top of this still fits a message.
constexpr std::size_t kMostHeldBytes = kMaxJsonBytes / 4;

std::string text_of_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Outbox::Outbox(asio::io_context& io, SendControl send)
    : send_(std::move(send)), beats_due_(io), held_due_(io) {}

void Outbox::hold(Kind kind) {
  if (held_ == kind) return;
  flush_held();
  held_ = kind;
  held_due_.after(kLongestHold, [this] { flush_held(); });
}

void Outbox::add_join(int rank, const nlohmann::json& join, bool is_on_loopback) {
  constexpr std::size_t kMostNameBytes = 255;
  const int pid = read_integer(join.at("pid"), 0, INT32_MAX);
  const bool is_mpi = join.value("mpi", false);
  nlohmann::json entry{rank, pid};
  if (join.contains("host"))
    entry.push_back(join.at("host").get<std::string>().substr(0, kMostNameBytes));
  hold(Kind::joins);
  if (joins_.is_null()) joins_ = {{"type", "joins"}, {"mpi", false}, {"loopback", true}};
  joins_["ranks"].push_back(std::move(entry));
  if (is_mpi) joins_["mpi"] = true;
  if (!is_on_loopback) joins_["loopback"] = false;
}

void Outbox::add_beat(int rank, const nlohmann::json& beat) {
  // In tenths of a second, so that ranks that wait together are listed together.
  const double seconds = std::floor(beat.at("waited_seconds").get<double>() * 10) / 10;
  const CallId call = read_call_id(beat).value_or(CallId{});
  add_digests(rank, beat);
  add_timesheet(rank, beat);
  if (held_beats_++ == 0) beats_due_.after(kLongestBeatHold, [this] { flush_beats(); });
  ranks_by_wait_[{seconds, call.context, call.sequence}].push_back(rank);
}

void Outbox::add_digests(int rank, const nlohmann::json& message) {
  constexpr std::size_t kNumberBytes = 21;
  std::vector<DigestBatch> news;
  if (mark_bytes_ > kMostHeldBytes) flush_beats();
  for (DigestBatch& batch : read_digest_batches(message.at("marks"))) {
    if (!filter_.keep_news(batch)) continue;
    mark_bytes_ += kNumberBytes * (batch.digests.size() + 4);
    news.push_back(std::move(batch));
  }
  if (!news.empty()) marks_.push_back({rank, write_digest_batches(news)});
}

void Outbox::add_timesheet(int rank, const nlohmann::json& message) {
  constexpr std::size_t kMostTimesheetBytes = 192;
  const auto sheet = message.find("time");
  if (sheet == message.end()) return;
  timesheets_.push_back({rank, write_timesheet(read_timesheet(*sheet, INT32_MAX))});
  mark_bytes_ += kMostTimesheetBytes;
}

void Outbox::add_finalize(int rank, const nlohmann::json& finalize) {
  add_digests(rank, finalize);
  add_timesheet(rank, finalize);
  const bool is_patient = finalize.value("patient", false);
  hold(Kind::finalizes);
  if (is_patient) patient_finalizes_.push_back(rank);
  finalizes_.push_back(rank);
}

void Outbox::add_snapshot(int rank, const nlohmann::json& snapshot) {
  std::pair key(read_integer(snapshot.at("survey"), 0, INT32_MAX),
                text_of_json(snapshot.at("histories")));
  nlohmann::json answer{rank, snapshot.at("waiting"),
                        snapshot.value("links", nlohmann::json::array())};
  const bool uses_mpi_names = snapshot.value("mpi", false);
  if (wait_bytes_ > kMostHeldBytes) flush_held();
  hold(Kind::snapshots);
  Snapshots& alike = snapshots_[std::move(key)];
  wait_bytes_ += text_of_json(answer).size() + 1;
  alike.ranks.push_back(std::move(answer));
  alike.uses_mpi_names |= uses_mpi_names;
}

void Outbox::flush_beats() {
  if (held_beats_ == 0 && marks_.empty() && timesheets_.empty()) return;
  beats_due_.cancel();
  held_beats_ = mark_bytes_ = 0;
  nlohmann::json waits = nlohmann::json::array();
  for (const auto& [wait, ranks] : std::exchange(ranks_by_wait_, {})) {
    const auto& [seconds, context, sequence] = wait;
    waits.push_back(
        {{"ranks", write_rank_set(ranks)}, {"seconds", seconds}, {"call", {context, sequence}}});
  }
  nlohmann::json message{{"type", "beats"},
                         {"waits", std::move(waits)},
                         {"marks", std::exchange(marks_, nlohmann::json::array())}};
  if (!timesheets_.empty()) message["times"] = std::exchange(timesheets_, nlohmann::json::array());
  send_(message, {});
}

// The coordinator may answer inside send_, so each part is taken out before it is sent.
void Outbox::flush_held() {
  const std::optional<Kind> kind = std::exchange(held_, std::nullopt);
  if (!kind) return;
  held_due_.cancel();
  if (kind == Kind::joins) return send_(std::exchange(joins_, nullptr), {});
  if (kind == Kind::finalizes) {
    flush_beats();  // with their last digests
    return send_({{"type", "finalizes"},
                  {"ranks", write_rank_set(std::exchange(finalizes_, {}))},
                  {"patient", write_rank_set(std::exchange(patient_finalizes_, {}))}},
                 {});
  }
  wait_bytes_ = 0;
  for (auto& [key, alike] : std::exchange(snapshots_, {})) {
    send_({{"type", "snapshots"},
           {"survey", key.first},
           {"mpi", alike.uses_mpi_names},
           {"ranks", std::move(alike.ranks)}},
          key.second);
  }
}

void Outbox::flush() {
  flush_held();
  flush_beats();
}

void Outbox::send(const nlohmann::json& message, std::string_view bytes) {
  flush();
  send_(message, bytes);
}

}  // namespace ringrun::detail::control
