#include "runtime/control/coordinator/router.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/net/address.hpp"
#include "base/text.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/services/service_messages.hpp"

namespace ringrun::detail::control {

Router::Router(DiagnoserSettings settings, Send send)
    : send_(std::move(send)),
      diagnoser_(
          std::move(settings),
          {.survey = std::bind_front(&Router::send_survey, this),
           .verdict = [this](const auto& verdict) { send_to_joined(write_verdict(verdict)); }}),
      addresses_(diagnoser_.job().size()),
      gathered_(diagnoser_.job().size()) {}

void Router::send_survey(std::uint64_t survey, const Probe& probe) {
  const nlohmann::json message = write_survey(survey, probe);
  for (int rank = 0; rank < diagnoser_.job().size(); ++rank) {
    if (diagnoser_.job().ranks[rank].can_answer()) send_(rank, message, {});
  }
}

void Router::send_to_joined(const nlohmann::json& message, std::string_view bytes) {
  for (int rank = 0; rank < diagnoser_.job().size(); ++rank) {
    if (diagnoser_.job().ranks[rank].joined()) send_(rank, message, bytes);
  }
}

std::optional<std::string> Router::refusal(std::uint32_t rank, const nlohmann::json& join) const {
  const JobView& job = diagnoser_.job();
  if (join.at("type") != "join") return "the first message to the coordinator must be a join";
  const int size = read_integer(join.at("size"), 1, INT32_MAX);
  if (size != job.size() || rank >= job.ranks.size()) {
    return fmt::format(
        "cannot join as rank {} of {}: the job has {} ranks; leave the rank and the size as the "
        "launcher set them",
        rank, size, job.size());
  }
  if (job.ranks[rank].joined() && join.at("pid") == job.ranks[rank].pid) {
    return job.name_process(static_cast<int>(rank)) +
           " has joined already, and MPI and the native API each join by themselves; finalize one "
           "before the next starts, or start the second with ringrun_init_with_store";
  }
  if (job.ranks[rank].joined()) {
    return job.name_process(static_cast<int>(rank)) +
           " has joined already, so this process cannot; to run a program alone from inside a "
           "job, unset RINGRUN_TICKET and set RINGRUN_SIZE=1";
  }
  return std::nullopt;
}

void Router::admit(int rank, const nlohmann::json& join, const std::string& address) {
  const int pid = read_integer(join.at("pid"), 0, INT32_MAX);
  if (join.value("mpi", false)) diagnoser_.use_mpi_names();
  const bool all = diagnoser_.joined(rank, pid, join.at("host").get<std::string>().substr(0, 255));
  addresses_[rank] = address;
  if (const auto& verdict = diagnoser_.verdict()) return send_(rank, write_verdict(*verdict), {});
  if (!all) return;

  std::vector<std::string> hosts;
  for (const RankView& view : diagnoser_.job().ranks) hosts.push_back(view.host);
  // Both names and addresses must be equal, since two hosts may share a name, or a gateway.
  const auto all_equal = [](const std::vector<std::string>& texts) {
    return std::count(texts.begin(), texts.end(), texts[0]) == std::ssize(texts);
  };
  const bool one_host = std::all_of(addresses_.begin(), addresses_.end(), is_loopback) ||
                        (all_equal(hosts) && all_equal(addresses_));
  send_to_joined({{"type", "welcome"}, {"one_host", one_host}, {"round", ++rounds_}},
                 pack_texts(hosts));
}

void Router::receive(int rank, const nlohmann::json& message, std::string_view bytes) {
  const auto& type = message.at("type").get_ref<const std::string&>();
  const int size = diagnoser_.job().size();
  const Phase phase = diagnoser_.job().ranks[rank].phase;
  if (phase == Phase::finalized) return;  // sent before the rank got "finalized"

  if (type == "beat" || (type == "finalize" && phase == Phase::running)) {
    for (const DigestBatch& batch : read_digest_batches(message.at("marks")))
      diagnoser_.sent_digests(rank, batch);
    if (type == "beat") {
      diagnoser_.heartbeat(rank, message.at("waited_seconds").get<double>(),
                           read_call_id(message).value_or(CallId{}));
      send_(rank, {{"type", "beat"}}, {});
    } else if (diagnoser_.finalizing(rank, message.value("patient", false))) {
      for (int member = 0; member < size; ++member) send_(member, {{"type", "finalized"}}, {});
    }
  } else if (type == "snapshot") {
    if (message.value("mpi", false)) diagnoser_.use_mpi_names();
    Memberships members;
    Snapshot snapshot = read_snapshot(message, size, members);
    const auto survey =
        static_cast<std::uint64_t>(read_integer(message.at("survey"), 0, INT32_MAX));
    diagnoser_.answered(rank, survey, std::move(snapshot), std::move(members));
  } else if (type == "gather" && phase == Phase::running) {
    gather(rank, bytes);
  } else if (type == "pair" && phase != Phase::joining) {
    relay_pair(rank, message);
  } else if (type == "request" && phase == Phase::running) {
    take_request(rank, message, bytes);
  } else if (type == "report") {
    diagnoser_.reported(read_error_report(message, rank, size));
  } else if (type == "warning") {
    diagnoser_.warned(message.at("topic").get<std::string>(),
                      message.at("text").get<std::string>());
  } else if (type == "leave") {
    diagnoser_.left(rank, true);
  } else if (type == "abort") {
    diagnoser_.aborted(rank, read_integer(message.at("exit_status"), INT32_MIN, INT32_MAX));
  } else {
    throw Error(Fault::internal,
                fmt::format("the control message {} is unknown or out of turn", quote(type)));
  }
}

void Router::gather(int rank, std::string_view text) {
  if (gathered_[rank] || text.size() > kMaxGatherTextBytes) {
    throw Error(Fault::internal, "a text to gather is too long or out of turn");
  }
  gathered_[rank] = text;
  if (++gathered_count_ < diagnoser_.job().size()) return;
  std::vector<std::string> texts;
  texts.reserve(gathered_.size());
  for (auto& given : gathered_) texts.push_back(std::exchange(given, std::nullopt).value_or(""));
  gathered_count_ = 0;
  send_to_joined({{"type", "gathered"}}, pack_texts(texts));
}

void Router::take_request(int rank, const nlohmann::json& message, std::string_view bytes) {
  const ServiceRequest request = read_request(message, bytes);
  const Reply reply = [this, rank, id = read_request_id(message)](const Answer& answer) {
    send_(rank, write_answer(id, answer), answer.text);
  };
  if (!on_request_) return reply(Answer::refuse("this job's coordinator takes no requests"));
  on_request_(rank, request, reply);
}

void Router::relay_pair(int rank, const nlohmann::json& message) {
  const int peer = read_integer(message.at("peer"), 0, diagnoser_.job().size() - 1);
  send_(peer,
        {{"type", "pair"},
         {"peer", rank},
         {"port", read_integer(message.at("port"), 0, UINT16_MAX)},
         {"addresses", message.at("addresses").get<std::vector<std::string>>()}},
        {});
}

}  // namespace ringrun::detail::control
