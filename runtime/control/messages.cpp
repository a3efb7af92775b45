#include "runtime/control/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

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

// Run-length encoded as first, count, first, count, so that the world takes two numbers.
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

std::vector<int> read_ranks(const Json& value, int size) {
  const Json::array_t& runs = read_array(value);
  std::vector<int> ranks;
  for (std::size_t index = 0; index < runs.size(); index += 2) {
    const int first = read_integer(runs[index], 0, size - 1);
    const int count = read_integer(runs.at(index + 1), 1, size - first);
    require(std::ssize(ranks) + count <= size, "more ranks than the job");
    for (int rank = first; rank < first + count; ++rank) ranks.push_back(rank);
  }
  return ranks;
}

Json write_call(const CallRecord& record) {
  const CallFacts& facts = record.facts;
  const std::string_view op = facts.op != nullptr ? facts.op : "";
  Json fields{record.sequence, facts.signature, facts.collective, facts.type,
              facts.uneven,    facts.root,      facts.count,      op.substr(0, kMaxNameBytes)};
  if (facts.element_name != nullptr)
    fields.push_back(std::string_view(facts.element_name).substr(0, kMaxNameBytes));
  return fields;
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
          .element_name = fields.size() > 8 ? fields.at(8).get<std::string>() : ""};
}

Json write_waiting(const std::optional<Wait>& wait) {
  if (!wait) return nullptr;
  std::vector<int> peers = wait->peers;
  std::sort(peers.begin(), peers.end());
  peers.erase(std::unique(peers.begin(), peers.end()), peers.end());
  std::erase(peers, kNoRank);
  return {{"seconds", seconds_waited(wait)}, {"call", wait->call},
          {"context", wait->context},        {"collective", wait->collective},
          {"peers", write_ranks(peers)},     {"any_peer", wait->any_peer}};
}

}  // namespace

int read_integer(const Json& value, std::int64_t least, std::int64_t most) {
  const bool fits = value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT32_MAX
                                               : value.is_number_integer();
  require(fits && value.get<std::int64_t>() >= least && value.get<std::int64_t>() <= most,
          "a number that is out of range");
  return value.get<int>();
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

Json DigestWriter::write(const Journal& journal, bool finalizing, bool& more) {
  constexpr std::size_t kMostBatches = 256;
  Json batches = Json::array();
  std::map<std::uint64_t, Progress> kept;
  more = false;
  for (const CommunicatorReport& report : journal.communicators(kHistoryCalls)) {
    Progress& progress = kept[report.context] = progress_[report.context];
    const std::uint64_t last = report.recent.empty() ? 0 : report.recent.back().sequence;
    const bool final = (finalizing || report.closed) && last == report.calls_begun;
    if (last <= progress.sent && final == progress.final) continue;
    if (batches.size() == kMostBatches) {
      more = true;
      continue;
    }
    // A rank that makes a whole history of calls between heartbeats sends only its latest digest.
    // Such ranks are seldom sampled at the same call, and the engine compares them itself.
    const bool fast = !final && last - progress.seen >= kHistoryCalls;
    const std::uint64_t known = fast ? last - 1 : progress.sent;
    std::vector<std::uint64_t> digests;
    // Backwards, and only while consecutive: a record that was being overwritten is left out.
    for (auto record = report.recent.rbegin(); record != report.recent.rend(); ++record) {
      if (record->sequence <= known || record->sequence != last - digests.size()) break;
      digests.insert(digests.begin(), record->digest);
    }
    batches.push_back({report.context, last, digests, final});
    progress = {.seen = last, .sent = fast ? progress.sent : last, .final = final};
  }
  progress_ = std::move(kept);
  return batches;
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
    require(one.digests.size() <= std::min(one.last_sequence, kHistoryCalls), "too many digests");
  }
  return all;
}

Json write_snapshot(const Journal& journal, std::uint64_t survey, std::uint64_t context) {
  const std::optional<Wait> wait = journal.wait();
  std::vector<CommunicatorReport> reports = journal.communicators(kHistoryCalls);
  const auto priority = [&](const CommunicatorReport& report) {
    return std::tuple(report.context == context, wait && report.context == wait->context,
                      report.calls_ended < report.calls_begun, report.context == kWorldContext);
  };
  std::stable_sort(reports.begin(), reports.end(), [&](const auto& left, const auto& right) {
    return priority(left) > priority(right);
  });

  Json histories = Json::array();
  std::size_t bytes = 0;
  for (const CommunicatorReport& report : reports) {
    Json calls = Json::array();
    for (const CallRecord& record : report.recent) calls.push_back(write_call(record));
    Json history{{"context", report.context},   {"members", write_ranks(report.members)},
                 {"begun", report.calls_begun}, {"ended", report.calls_ended},
                 {"closed", report.closed},     {"calls", std::move(calls)}};
    bytes += history.dump(-1, ' ', false, Json::error_handler_t::replace).size();
    if (bytes > kMaxJsonBytes / 2 || histories.size() == kMaxSnapshotCommunicators) break;
    histories.push_back(std::move(history));
  }
  return {{"type", "snapshot"},
          {"survey", survey},
          {"waiting", write_waiting(wait)},
          {"histories", std::move(histories)}};
}

Snapshot read_snapshot(const Json& message, int size, Memberships& members) {
  Snapshot snapshot;
  if (const Json& waiting = message.at("waiting"); !waiting.is_null()) {
    snapshot.waiting = {.seconds = waiting.at("seconds").get<double>(),
                        .call = waiting.at("call").get<std::string>(),
                        .context = read_unsigned(waiting.at("context")),
                        .collective = waiting.at("collective").get<bool>(),
                        .peers = read_ranks(waiting.at("peers"), size),
                        .any_peer = waiting.at("any_peer").get<bool>()};
  }
  const Json::array_t& histories = read_array(message.at("histories"));
  require(histories.size() <= kMaxSnapshotCommunicators, "too many communicators");
  for (const Json& fields : histories) {
    const std::uint64_t context = read_unsigned(fields.at("context"));
    members[context] = read_ranks(fields.at("members"), size);
    History history{.begun = read_unsigned(fields.at("begun")),
                    .ended = read_unsigned(fields.at("ended")),
                    .closed = fields.at("closed").get<bool>()};
    const Json::array_t& calls = read_array(fields.at("calls"));
    require(calls.size() <= kHistoryCalls, "too many calls");
    for (const Json& call : calls) history.recent.push_back(read_call(call));
    snapshot.histories[context] = std::move(history);
  }
  return snapshot;
}

Json write_error_report(const Error& error) {
  return {{"type", "report"},
          {"fault", error.fault()},
          {"culprit", error.culprit()},
          {"text", std::string_view(error.what()).substr(0, kMaxReportBytes)}};
}

ErrorReport read_error_report(const Json& message, int rank, int size) {
  return {.rank = rank,
          .fault = read_fault(message.at("fault")),
          .culprit = read_integer(message.at("culprit"), kNoRank, size - 1),
          .text = message.at("text").get<std::string>().substr(0, kMaxReportBytes)};
}

Json write_verdict(const Verdict& verdict) {
  return {{"type", "verdict"},
          {"fault", verdict.fault},
          {"culprit", verdict.culprit},
          {"text", std::string_view(verdict.text).substr(0, 2 * kMaxReportBytes)},
          {"exit_status", verdict.exit_status}};
}

Verdict read_verdict(const Json& message, int size) {
  return {.text = message.at("text").get<std::string>(),
          .exit_status = read_integer(message.at("exit_status"), INT32_MIN, INT32_MAX),
          .fault = read_fault(message.at("fault")),
          .culprit = read_integer(message.at("culprit"), kNoRank, size - 1)};
}

}  // namespace ringrun::detail::control
