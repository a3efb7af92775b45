// The messages between a rank, its relay and the coordinator. Each has a "type".
//
//   rank to relay                                relay to coordinator
//   join      size, pid, host, mpi, apart        joins      ranks: [rank, pid, host], mpi, loopback
//   gather    columns; raw: this rank's row      rows       raw: a table of the relay's ranks
//   beat      waited_seconds, marks, call        beats      waits: {ranks, seconds, call},
//                                                           marks: [rank, marks]
//   snapshot  survey, waiting, histories, mpi,   snapshots  survey, mpi, ranks: [rank, waiting,
//             links                                         links];
//                                                           raw: the histories that all these have
//   finalize  marks, patient                     finalizes  ranks, patient
//                                                closed     rank
//                                                broke      rank, text
//
//   rank to coordinator; the relay adds "rank"   coordinator to rank
//   pair      peer                               pair       rank; the sender as peer
//   request   see services/service_messages.hpp  answer     rank
//   report    fault, culprit, text, call
//   warning   topic, text                        coordinator to all ranks
//   abort     exit_status                        welcome    one_host, round; raw: a table of hosts
//   leave                                        gathered   raw: a table of all ranks' rows
//                                                survey     survey, context, last, stride, links
//   relay to rank                                finalized
//   beat                                         verdict    fault, culprit, text, exit_status
//                                                news       raw: see recovery/protocol.hpp
//
//   coordinator to daemon                        daemon to coordinator
//   take_stacks  request,                        stack      ranks, lines; request, if asked for
//                ranks: [rank, pid, thread]      death      rank, text
//   daemon to rank
//   python_stack  thread; rank/stack_note.hpp has the answer
//
// The start of a long table goes ahead in messages of the type "table_part", which the relay joins.
// A daemon passes such a table on as a file, and not as raw bytes.
//
// A beat or a finalize may have "time", a Timesheet. Those go up in "beats", as times: [rank,
// time].
//
// "marks" is a list of DigestBatch, and "call" is an optional CallId. The readers throw unless
// every field has its type and every rank is below `size`.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/control/diagnosis/failure_diagnosis.hpp"
#include "runtime/control/wire/channel.hpp"

namespace ringrun::detail::control {

inline constexpr std::size_t kMaxRowBytes = 4096;

int read_integer(const nlohmann::json& value, std::int64_t least, std::int64_t most);

// As first, count, first, count, so that the world takes two numbers.
nlohmann::json write_rank_set(const RankSet& ranks);
std::vector<int> read_ranks(const nlohmann::json& runs, int size);

// Several texts as one run of raw bytes.
std::string pack_texts(const std::vector<std::string>& texts);
std::vector<std::string> unpack_texts(std::string_view bytes, int count);

std::optional<CallId> read_call_id(const nlohmann::json& message);

nlohmann::json write_digest_batches(const std::vector<DigestBatch>& batches);
std::vector<DigestBatch> read_digest_batches(const nlohmann::json& batches);

nlohmann::json write_survey(std::uint64_t survey, const Probe& probe);
// Answers a survey with as many communicators as fit a message: the probe's, those in use, and then
// the newest.
nlohmann::json write_snapshot(const Journal& journal, const nlohmann::json& survey,
                              const std::optional<Wait>& wait = {},
                              const std::vector<LinkTraffic>& links = {});
std::optional<ReportedWait> read_waiting(const nlohmann::json& waiting, int size);
std::vector<LinkTraffic> read_links(const nlohmann::json& links, int size);
// Puts in `members` only the communicators that `job` does not know.
Histories read_histories(const nlohmann::json& histories, const JobView& job, Memberships& members);

nlohmann::json write_error_report(const Error& error, const Journal& journal);
ErrorReport read_error_report(const nlohmann::json& message, int rank, int size);

nlohmann::json write_verdict(const Verdict& verdict);
Verdict read_verdict(const nlohmann::json& message, int size);

double seconds_waited(const std::optional<Wait>& wait);

}  // namespace ringrun::detail::control
