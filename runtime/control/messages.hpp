// The messages between a rank and its coordinator. Each has a "type".
//
//   rank to coordinator                          coordinator to rank
//   join      size, pid, host, mpi               welcome    one_host, round; raw: all hosts' names
//   gather    raw: this rank's text              gathered   raw: all texts
//   pair      peer, port, addresses              pair       the same, with the sender as peer
//   beat      waited_seconds, marks, call        beat
//   snapshot  survey, waiting, histories, mpi    survey     survey, context, last, stride
//   finalize  marks                              finalized
//   report    fault, culprit, text, call         verdict    fault, culprit, text, exit_status
//   warning   topic, text
//   abort     exit_status
//   leave
//   request   see services/service_messages.hpp  answer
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

namespace ringrun::detail::control {

inline constexpr std::size_t kMaxGatherTextBytes = 4096;

int read_integer(const nlohmann::json& value, std::int64_t least, std::int64_t most);

// Several texts as one run of raw bytes.
std::string pack_texts(const std::vector<std::string>& texts);
std::vector<std::string> unpack_texts(std::string_view bytes, int count);

std::optional<CallId> read_call_id(const nlohmann::json& message);

nlohmann::json write_digest_batches(const std::vector<DigestBatch>& batches);
std::vector<DigestBatch> read_digest_batches(const nlohmann::json& batches);

nlohmann::json write_survey(std::uint64_t survey, const Probe& probe);
// Answers a survey with as many communicators as fit a message: the probe's, those in use, and then
// the newest.
nlohmann::json write_snapshot(const Journal& journal, const nlohmann::json& survey);
Snapshot read_snapshot(const nlohmann::json& message, int size, Memberships& members);

nlohmann::json write_error_report(const Error& error, const Journal& journal);
ErrorReport read_error_report(const nlohmann::json& message, int rank, int size);

nlohmann::json write_verdict(const Verdict& verdict);
Verdict read_verdict(const nlohmann::json& message, int size);

double seconds_waited(const std::optional<Wait>& wait);

}  // namespace ringrun::detail::control
