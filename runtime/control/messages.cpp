#include "runtime/control/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "collectives/mpi_names.hpp"
#include "runtime/control/wire/byte_order.hpp"
#include "runtime/control/wire/framing.hpp"

namespace ringrun::detail::control {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMaxReportBytes = 16 * kKiB;
constexpr std::size_t kMaxNameBytes = 128;
constexpr std::size_t kMaxSnapshotCommunicators = 64;

void require(bool condition, const char* what) {
  if (condition) return;
  throw Error(Fault::invalid_argument, fmt::format("a control message has {}", what));
}

std::uint64_t read_unsigned(const Json& value) {
  require(value.is_number_unsigned(), "a count that is not a whole number");
  return value.get<std::uint64_t>();
}

const Json::array_t& read_array(const Json& value) { return value.get_ref<const Json::array_t&>(); }

Fault read_fault(const Json& value) {
  return static_cast<Fault>(read_integer(value, 1, static_cast<int>(Fault::internal)));
}

// As write_rank_set(), but in their own order.
Json write_ranks(const std::vector<int>& ranks) {
  std::vector<int> runs;
  for (const int rank : ranks) {
    if (!runs.empty() && runs[runs.size() - 2] + runs.back() == rank) {
      ++runs.back();
    } else {
      runs.insert(runs.end(), {rank, 1});
    }
  }
  return runs;
}

std::vector<RankSet::Run> read_runs(const Json& value, int size) {
  const Json::array_t& numbers = read_array(value);
  std::vector<RankSet::Run> runs;
  std::int64_t ranks = 0;
  for (std::size_t index = 0; index < numbers.size(); index += 2) {
    const int first = read_integer(numbers[index], 0, size - 1);
    const int count = read_integer(numbers.at(index + 1), 1, size - first);
    require((ranks += count) <= size, "more ranks than the job");
    runs.push_back({first, first + count});
  }
  return runs;
}

std::string_view bounded_name(const char* name) {
  return std::string_view(name != nullptr ? name : "").substr(0, kMaxNameBytes);
}

Json write_call(const CallRecord& record, bool uses_mpi_names) {
  const CallFacts& facts = record.facts;
  std::string_view op = bounded_name(facts.op);
  std::string_view element_name = bounded_name(facts.element_name);
  std::uint64_t count = facts.count;
  if (uses_mpi_names && reduces(facts.collective)) {
    const MpiType given = record.spelling.mpi_type;
    // "MPI_MAXLOC(MPI_2INT)" says no more than the type does.
    op = mpi_operator_name(given != MpiType::unknown ? op.substr(0, op.find('(')) : op);
    element_name = name_of(given != MpiType::unknown ? given : mpi_type_of(facts.type));
    // A sum of complex numbers runs as one of twice as many real numbers.
    if (facts.type != DataType::custom && element_name.find("COMPLEX") != std::string_view::npos)
      count /= 2;
  }
  return {record.sequence,
          facts.signature,
          facts.collective,
          facts.type,
          facts.uneven,
          facts.root,
          count,
          op,
          element_name,
          bounded_name(record.spelling.function),
          record.digest};
}

ReportedCall read_call(const Json& fields) {
  return {.sequence = read_unsigned(fields.at(0)),
          .signature = read_unsigned(fields.at(1)),
          .collective =
              static_cast<Collective>(read_integer(fields.at(2), 0, kCollectiveNames.size() - 1)),
          .type = static_cast<DataType>(read_integer(fields.at(3), 0, kDataTypeNames.size() - 1)),
          .uneven = fields.at(4).get<bool>(),
          .root = read_integer(fields.at(5), INT32_MIN, INT32_MAX),
          .count = read_unsigned(fields.at(6)),
          .op = fields.at(7).get<std::string>(),
          .element_name = fields.size() > 8 ? fields.at(8).get<std::string>() : "",
          .function = fields.size() > 9 ? fields.at(9).get<std::string>() : "",
          .digest = fields.size() > 10 ? read_unsigned(fields.at(10)) : 0};
}

std::vector<ReportedCall> read_calls(const Json& value) {
  require(read_array(value).size() <= kHistoryCalls, "too many calls");
  std::vector<ReportedCall> calls;
  for (const Json& call : value) calls.push_back(read_call(call));
  return calls;
}

// The contexts that a snapshot should list, the most useful first.
std::vector<std::uint64_t> choose_contexts(const Journal& journal, std::uint64_t probed,
                                           std::uint64_t awaited) {
  using Priority = std::tuple<bool, bool, bool, bool, std::size_t>;
  std::vector<std::pair<Priority, std::uint64_t>> all;
  journal.visit([&](const CallLog& log, bool) {
    const std::uint64_t context = log.context();
    all.emplace_back(Priority(context == probed, context == awaited, context == kWorldContext,
                              log.ended() < log.begun(), all.size()),
                     context);
  });
  const auto end =
      all.begin() + std::min<std::ptrdiff_t>(std::ssize(all), kMaxSnapshotCommunicators);
  std::partial_sort(all.begin(), end, all.end(), std::greater());
  std::vector<std::uint64_t> contexts;
  for (auto chosen = all.begin(); chosen != end; ++chosen) contexts.push_back(chosen->second);
  return contexts;
}

Json write_history(const CallLog& log, bool closed, const Probe& probe, const Journal& journal) {
  const bool uses_mpi_names = journal.uses_mpi_names();
  std::vector<int> members = log.members();
  const auto outsiders =
      std::erase_if(members, [&](int rank) { return journal.is_outsider(rank); });
  const std::uint64_t ended = log.ended();  // read first, so that it never exceeds begun()
  const std::uint64_t begun = log.begun();
  Json calls = Json::array();
  for (const CallRecord& record : log.recent(kHistoryCalls))
    calls.push_back(write_call(record, uses_mpi_names));
  Json probed = Json::array();
  if (log.context() == probe.context) {
    for (const std::uint64_t sequence : probe.sequences()) {
      if (const auto record = log.find(sequence))
        probed.push_back(write_call(*record, uses_mpi_names));
    }
  }
  return {{"context", log.context()},
          {"members", write_ranks(members)},
          {"outsiders", outsiders},
          {"begun", begun},
          {"ended", ended},
          {"closed", closed},
          {"calls", std::move(calls)},
          {"probed", std::move(probed)}};
}

Json write_waiting(const std::optional<Wait>& wait) {
  if (!wait) return nullptr;
  std::vector<int> peers = wait->peers;
  std::erase(peers, kNoRank);
  const std::chrono::duration<double> masked =
      std::min(wait->quiet_since, std::chrono::steady_clock::now()) - wait->since;
  return {{"seconds", seconds_waited(wait)},
          {"call", wait->call},
          {"context", wait->context},
          {"collective", wait->collective},
          {"peers", write_rank_set(peers)},
          {"any_peer", wait->any_peer},
          {"sequence", wait->sequence},
          {"outsiders", wait->outsiders},
          {"masked_seconds", std::max(masked.count(), 0.0)},
          {"takes_frames", wait->takes_frames},
          {"other_threads", wait->has_other_threads},
          {"thread", wait->thread}};
}

}  // namespace

int read_integer(const Json& value, std::int64_t least, std::int64_t most) {
  const bool fits = value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT32_MAX
                                               : value.is_number_integer();
  require(fits && value.get<std::int64_t>() >= least && value.get<std::int64_t>() <= most,
          "a number that is out of range");
  return value.get<int>();
}

Json write_rank_set(const RankSet& ranks) {
  Json numbers = Json::array();
  for (const RankSet::Run& run : ranks.runs()) {
    numbers.push_back(run.first);
    numbers.push_back(run.end - run.first);
  }
  return numbers;
}

std::vector<int> read_ranks(const Json& runs, int size) {
  std::vector<int> ranks;
  for (const RankSet::Run& run : read_runs(runs, size)) {
    for (int rank = run.first; rank < run.end; ++rank) ranks.push_back(rank);
  }
  return ranks;
}

double seconds_waited(const std::optional<Wait>& wait) {
  if (!wait) return 0;
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - wait->since).count();
}

std::string pack_texts(const std::vector<std::string>& texts) {
  std::string bytes;
  for (const std::string& text : texts) {
    append_number(bytes, static_cast<std::uint32_t>(text.size()));
    bytes += text;
  }
  return bytes;
}

std::vector<std::string> unpack_texts(std::string_view bytes, int count) {
  std::vector<std::string> texts;
  while (std::ssize(texts) < count) {
    require(bytes.size() >= sizeof(std::uint32_t), "too few texts");
    const std::size_t length = take_number<std::uint32_t>(bytes);
    require(length <= bytes.size(), "a text that is cut short");
    texts.emplace_back(bytes.substr(0, length));
    bytes.remove_prefix(length);
  }
  return texts;
}

std::optional<CallId> read_call_id(const Json& message) {
  const auto call = message.find("call");
  if (call == message.end()) return std::nullopt;
  return CallId{read_unsigned(call->at(0)), read_unsigned(call->at(1))};
}

Json write_digest_batches(const std::vector<DigestBatch>& batches) {
  Json all = Json::array();
  for (const DigestBatch& one : batches) {
    all.push_back(
        {one.context, one.last_sequence, one.digests, one.final, one.is_first, one.is_last});
  }
  return all;
}

std::vector<DigestBatch> read_digest_batches(const Json& batches) {
  std::vector<DigestBatch> all;
  for (const Json& fields : read_array(batches)) {
    DigestBatch& one = all.emplace_back();
    one.context = read_unsigned(fields.at(0));
    one.last_sequence = read_unsigned(fields.at(1));
    for (const Json& digest : read_array(fields.at(2)))
      one.digests.push_back(read_unsigned(digest));
    one.final = fields.at(3).get<bool>();
    one.is_first = fields.size() > 4 && fields.at(4).get<bool>();
    one.is_last = fields.size() > 5 && fields.at(5).get<bool>();
    require(one.digests.size() <= std::min(one.last_sequence, kHistoryCalls), "too many digests");
  }
  return all;
}

Json write_survey(std::uint64_t survey, const Probe& probe) {
  return {{"type", "survey"},   {"survey", survey},       {"context", probe.context},
          {"last", probe.last}, {"stride", probe.stride}, {"links", probe.wants_links}};
}

Json write_snapshot(const Journal& journal, const Json& survey, const std::optional<Wait>& wait,
                    const std::vector<LinkTraffic>& links) {
  const Probe probe{read_unsigned(survey.at("context")), read_unsigned(survey.at("last")),
                    read_unsigned(survey.at("stride"))};
  const std::vector<std::uint64_t> contexts =
      choose_contexts(journal, probe.context, wait ? wait->context : 0);
  std::map<std::uint64_t, Json> by_context;
  for (const std::uint64_t context : contexts) by_context[context];
  journal.visit([&](const CallLog& log, bool closed) {
    const auto chosen = by_context.find(log.context());
    if (chosen != by_context.end()) chosen->second = write_history(log, closed, probe, journal);
  });

  Json histories = Json::array();
  std::size_t bytes = 0;
  for (const std::uint64_t context : contexts) {
    Json& history = by_context[context];
    if (history.is_null()) continue;  // dropped meanwhile
    bytes += history.dump(-1, ' ', false, Json::error_handler_t::replace).size();
    if (bytes > kMaxJsonBytes / 2) break;
    histories.push_back(std::move(history));
  }
  Json traffic = Json::array();
  for (const LinkTraffic& link : links) traffic.push_back({link.peer, link.sent, link.received});
  return {{"type", "snapshot"},
          {"survey", survey.at("survey")},
          {"waiting", write_waiting(wait)},
          {"links", std::move(traffic)},
          {"histories", std::move(histories)},
          {"mpi", journal.uses_mpi_names()}};
}

std::optional<ReportedWait> read_waiting(const Json& waiting, int size) {
  if (waiting.is_null()) return std::nullopt;
  return ReportedWait{.seconds = waiting.at("seconds").get<double>(),
                      .call = waiting.at("call").get<std::string>(),
                      .context = read_unsigned(waiting.at("context")),
                      .collective = waiting.at("collective").get<bool>(),
                      .peers = RankSet::of_runs(read_runs(waiting.at("peers"), size)),
                      .any_peer = waiting.at("any_peer").get<bool>(),
                      .sequence = read_unsigned(waiting.value("sequence", Json(0U))),
                      .outsiders = waiting.value("outsiders", ""),
                      .masked_seconds = waiting.value("masked_seconds", 0.0),
                      .takes_frames = waiting.value("takes_frames", false),
                      .has_other_threads = waiting.value("other_threads", false),
                      .thread = read_integer(waiting.value("thread", Json(0)), 0, INT32_MAX)};
}

std::vector<LinkTraffic> read_links(const Json& links, int size) {
  require(read_array(links).size() <= kMostReportedLinks, "too many links");
  std::vector<LinkTraffic> all;
  for (const Json& link : links) {
    all.push_back({read_integer(link.at(0), 0, size - 1), read_unsigned(link.at(1)),
                   read_unsigned(link.at(2))});
  }
  std::ranges::sort(all, {}, &LinkTraffic::peer);
  return all;
}

Histories read_histories(const Json& histories, const JobView& job, Memberships& members) {
  require(read_array(histories).size() <= kMaxSnapshotCommunicators, "too many communicators");
  Histories all;
  for (const Json& fields : histories) {
    const std::uint64_t context = read_unsigned(fields.at("context"));
    if (!job.members.contains(context))
      members[context] = read_ranks(fields.at("members"), job.size());
    all[context] = {.begun = read_unsigned(fields.at("begun")),
                    .ended = read_unsigned(fields.at("ended")),
                    .closed = fields.at("closed").get<bool>(),
                    .recent = read_calls(fields.at("calls")),
                    .probed = read_calls(fields.value("probed", Json::array())),
                    .outsiders = read_unsigned(fields.value("outsiders", Json(0U)))};
  }
  return all;
}

Json write_error_report(const Error& error, const Journal& journal) {
  Json report{{"type", "report"},
              {"fault", error.fault()},
              {"culprit", error.culprit()},
              {"text", std::string_view(error.what()).substr(0, kMaxReportBytes)}};
  if (const auto call = journal.mismatch()) report["call"] = {call->context, call->sequence};
  return report;
}

ErrorReport read_error_report(const Json& message, int rank, int size) {
  return {.rank = rank,
          .fault = read_fault(message.at("fault")),
          .culprit = read_integer(message.at("culprit"), kNoRank, size - 1),
          .text = message.at("text").get<std::string>().substr(0, kMaxReportBytes),
          .call = read_call_id(message)};
}

Json write_verdict(const Verdict& verdict) {
  return {{"type", "verdict"},
          {"fault", verdict.fault},
          {"culprit", verdict.culprit},
          {"text", std::string_view(verdict.text).substr(0, 2 * kMaxReportBytes)},
          {"exit_status", verdict.exit_status},
          {"is_printed", verdict.is_printed}};
}

Verdict read_verdict(const Json& message, int size) {
  return {.text = message.at("text").get<std::string>(),
          .exit_status = read_integer(message.at("exit_status"), INT32_MIN, INT32_MAX),
          .fault = read_fault(message.at("fault")),
          .culprit = read_integer(message.at("culprit"), kNoRank, size - 1),
          .is_printed = message.at("is_printed").get<bool>()};
}

}  // namespace ringrun::detail::control
