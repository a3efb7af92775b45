#include "runtime/control/coordinator/router.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/services/service_messages.hpp"

namespace ringrun::detail::control {

Router::Router(DiagnoserSettings settings, Relays relays)
    : relays_(std::move(relays)),
      ranks_of_relay_(std::ranges::max(relays_.relay_of_rank) + 1),
      diagnoser_(std::move(settings),
                 {.survey = [this](std::uint64_t survey,
                                   const Probe& probe) { broadcast(write_survey(survey, probe)); },
                  .verdict =
                      [this](Verdict verdict) {
                        verdict.is_printed = true;  // by the diagnoser's owner
                        broadcast(write_verdict(verdict));
                      },
                  .stacks = std::bind_front(&Router::ask_for_stacks, this),
                  .lost = std::bind_front(&Router::tell_of_loss, this),
                  .finalized =
                      [this] {
                        broadcast({{"type", "finalized"}});
                      }}) {
  for (int rank = 0; rank < diagnoser_.job().size(); ++rank)
    ranks_of_relay_[relays_.relay_of_rank[rank]].push_back(rank);
}

void Router::receive(int relay, const nlohmann::json& message, std::string_view bytes) {
  speaker_ = ranks_of_relay_.at(relay).front();
  try {
    dispatch(relay, message, bytes);
  } catch (const std::exception& error) {
    blame(speaker_, error.what());
  }
}

void Router::blame(int rank, std::string_view what) {
  diagnoser_.fail({.text = fmt::format("{} broke the control protocol: {}",
                                       diagnoser_.job().name_process(rank), what),
                   .fault = Fault::internal,
                   .culprit = rank});
}

void Router::dispatch(int relay, const nlohmann::json& message, std::string_view bytes) {
  const auto& type = message.at("type").get_ref<const std::string&>();
  if (type == "beats") return take_beats(relay, message);
  if (type == "joins") return take_joins(relay, message);
  if (type == "finalizes") return take_finalizes(relay, message);
  if (type == "snapshots") return take_snapshots(relay, message, bytes);
  if (type == "rows") return take_rows(relay, bytes);
  if (type == "stack") return take_stack(relay, message);
  const int rank = read_own_rank(relay, message.at("rank"));
  if (type == "death")
    return diagnoser_.explained_death(rank, printable(message.at("text").get<std::string>()));
  // If it has, it sent this before it was told so.
  if (phase_of(rank) != Phase::finalized && !diagnoser_.is_written_off(rank))
    take_from_rank(rank, message, bytes);
}

int Router::own_rank(int relay, int rank) {
  if (relays_.relay_of_rank[rank] != relay)
    throw Error(Fault::internal, "its host spoke for a rank of another");
  return speaker_ = rank;
}

int Router::read_own_rank(int relay, const nlohmann::json& rank) {
  return own_rank(relay, read_integer(rank, 0, diagnoser_.job().size() - 1));
}

std::vector<int> Router::read_own_ranks(int relay, const nlohmann::json& runs) {
  std::vector<int> ranks = read_ranks(runs, diagnoser_.job().size());
  for (const int rank : ranks) own_rank(relay, rank);
  return ranks;
}

void Router::take_joins(int relay, const nlohmann::json& message) {
  if (message.at("mpi").get<bool>()) diagnoser_.use_mpi_names();
  are_all_on_loopback_ &= message.at("loopback").get<bool>();
  for (const nlohmann::json& join : message.at("ranks")) {
    const int rank = read_own_rank(relay, join.at(0));
    if (diagnoser_.job().ranks[rank].joined()) throw Error(Fault::internal, "it joined twice");
    if (!diagnoser_.joined(rank, read_integer(join.at(1), 0, INT32_MAX),
                           join.size() > 2 ? join.at(2).get<std::string>() : ""))
      continue;
    ballots_ = {};
    revoked_contexts_.clear();
    std::vector<TableRow> hosts;
    for (const RankView& view : diagnoser_.job().ranks) hosts.push_back({view.host});
    broadcast_table({{"type", "welcome"}, {"one_host", are_all_on_loopback_}, {"round", ++rounds_}},
                    hosts);
  }
}

void Router::take_beats(int relay, const nlohmann::json& message) {
  for (const nlohmann::json& marks : message.at("marks")) {
    const int rank = read_own_rank(relay, marks.at(0));
    if (phase_of(rank) == Phase::finalized) continue;
    for (const DigestBatch& batch : read_digest_batches(marks.at(1)))
      diagnoser_.sent_digests(rank, batch);
  }
  for (const nlohmann::json& wait : message.at("waits")) {
    const auto seconds = wait.at("seconds").get<double>();
    const CallId call = read_call_id(wait).value_or(CallId{});
    for (const int rank : read_own_ranks(relay, wait.at("ranks")))
      diagnoser_.heartbeat(rank, seconds, call);
  }
  if (message.contains("times")) take_timesheets(relay, message.at("times"));
}

void Router::take_timesheets(int relay, const nlohmann::json& sheets) {
  const JobView& job = diagnoser_.job();
  for (const nlohmann::json& entry : sheets) {
    const int rank = read_own_rank(relay, entry.at(0));
    if (const auto slow = stragglers_.take(rank, read_timesheet(entry.at(1), job.size())))
      diagnoser_.warned(fmt::format("rank {} is slow", slow->ranks[0]), slow->describe(job));
  }
}

void Router::take_finalizes(int relay, const nlohmann::json& message) {
  const RankSet patient = read_own_ranks(relay, message.at("patient"));
  for (const int rank : read_own_ranks(relay, message.at("ranks"))) {
    if (diagnoser_.is_written_off(rank)) continue;
    if (phase_of(rank) != Phase::running) throw Error(Fault::internal, "it finalized out of turn");
    if (diagnoser_.finalizing(rank, patient.contains(rank))) broadcast({{"type", "finalized"}});
  }
}

void Router::take_snapshots(int relay, const nlohmann::json& message, std::string_view histories) {
  const JobView& job = diagnoser_.job();
  if (message.at("mpi").get<bool>()) diagnoser_.use_mpi_names();
  const int survey = read_integer(message.at("survey"), 0, INT32_MAX);
  read_own_rank(relay, message.at("ranks").at(0).at(0));
  Memberships members;
  const Histories shared =
      read_histories(parse_json_message<nlohmann::json>(histories), job, members);
  for (const nlohmann::json& answer : message.at("ranks")) {
    const int rank = read_own_rank(relay, answer.at(0));
    if (phase_of(rank) == Phase::finalized) continue;
    Snapshot snapshot{read_waiting(answer.at(1), job.size()), shared};
    if (answer.size() > 2) snapshot.links = read_links(answer.at(2), job.size());
    diagnoser_.answered(rank, survey, std::move(snapshot), std::exchange(members, {}));
  }
}

void Router::ask_for_stacks(std::uint64_t request, const std::vector<StackOrder>& orders) {
  std::map<int, nlohmann::json> by_relay;
  for (const StackOrder& order : orders)
    by_relay[relays_.relay_of_rank[order.rank]].push_back({order.rank, order.pid, order.thread});
  for (const auto& [relay, ranks] : by_relay)
    relays_.send(relay, {{"type", "take_stacks"}, {"request", request}, {"ranks", ranks}}, {});
}

void Router::take_stack(int relay, const nlohmann::json& message) {
  const Stack stack = fit_stack(message.at("lines").get<Stack>());
  for (const int rank : read_own_ranks(relay, message.at("ranks"))) {
    if (message.contains("request")) {
      diagnoser_.took_stack(read_integer(message.at("request"), 0, INT32_MAX), rank, stack);
    } else {
      diagnoser_.crashed(rank, stack);
    }
  }
}

void Router::take_rows(int relay, std::string_view bytes) {
  const std::vector<int>& ranks = ranks_of_relay_[relay];
  const Table table(std::string(bytes), static_cast<int>(ranks.size()));
  rows_.resize(diagnoser_.job().size());
  if (table.columns() == 0 || !rows_[ranks[0]].empty())
    throw Error(Fault::internal, "a row to gather is empty or out of turn");
  for (int place = 0; place < table.rows(); ++place) rows_[ranks[place]] = table.row(place);
  rows_given_ += table.rows();
  if (rows_given_ < diagnoser_.job().size()) return;
  rows_given_ = 0;
  broadcast_table({{"type", "gathered"}}, std::exchange(rows_, {}));
}

// In parts, so that a daemon passes one on while the next arrives, and no table is too long.
void Router::broadcast_table(const nlohmann::json& message, const std::vector<TableRow>& rows) {
  constexpr std::size_t kPartBytes = 256 * kKiB;
  const std::string table = encode_table(rows);
  std::string_view rest = table;
  for (; rest.size() > kPartBytes; rest.remove_prefix(kPartBytes))
    relays_.send(kAllRelays, {{"type", "table_part"}}, rest.substr(0, kPartBytes));
  relays_.send(kAllRelays, message, rest);
}

void Router::take_from_rank(int rank, const nlohmann::json& message, std::string_view bytes) {
  const auto& type = message.at("type").get_ref<const std::string&>();
  const int size = diagnoser_.job().size();
  if (type == "pair") {
    send_to_rank(read_integer(message.at("peer"), 0, size - 1), {{"type", "pair"}, {"peer", rank}});
  } else if (type == "request") {
    take_request(rank, message, bytes);
  } else if (type == "report") {
    diagnoser_.reported(read_error_report(message, rank, size));
  } else if (type == "warning") {
    diagnoser_.warned(message.at("topic").get<std::string>(),
                      message.at("text").get<std::string>());
  } else if (type == "leave" || type == "closed") {
    diagnoser_.left(rank, type == "leave");
  } else if (type == "abort") {
    diagnoser_.aborted(rank, read_integer(message.at("exit_status"), INT32_MIN, INT32_MAX));
  } else if (type == "broke") {
    blame(rank, message.at("text").get<std::string>());
  } else {
    throw Error(Fault::internal, fmt::format("the control message {} is unknown", quote(type)));
  }
}

void Router::take_request(int rank, const nlohmann::json& message, std::string_view bytes) {
  const ServiceRequest request = read_request(message, bytes);
  const Reply reply = [this, rank, id = read_request_id(message)](const Answer& answer) {
    send_to_rank(rank, write_answer(id, answer), answer.text);
  };
  if (request.service == Service::recovery) return take_recovery_request(rank, request, reply);
  if (!on_request_) return reply(Answer::refuse("this job's coordinator takes no requests"));
  on_request_(rank, request, reply);
}

void Router::send_to_rank(int rank, nlohmann::json message, std::string_view bytes) {
  message["rank"] = rank;
  relays_.send(relays_.relay_of_rank[rank], message, bytes);
}

}  // namespace ringrun::detail::control
