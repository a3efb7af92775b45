// The messages between a rank and its coordinator. Each has a "type".
//
//   rank to coordinator                     coordinator to rank
//   join      size, pid, host               welcome    one_host; raw: all hosts' names
//   gather    raw: this rank's text         gathered   raw: all texts
//   pair      peer, port, addresses         pair       the same, with the sender as peer
//   beat      waited_seconds, marks         beat
//   snapshot  survey, waiting, histories    survey     survey, context
//   finalize  marks                         finalized
//   report    fault, culprit, text          verdict    fault, culprit, text, exit_status
//   abort     exit_status
//   leave
//
// "marks" is a list of DigestBatch. The readers throw unless every field has its type and every
// rank is below `size`.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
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

// Keeps track of which digests a rank has sent.
class DigestWriter {
 public:
  // What is new since the last call, or as much of it as fits a message; `more` says which.
  nlohmann::json write(const Journal& journal, bool finalizing, bool& more);

 private:
  struct Progress {
    std::uint64_t seen = 0;  // the latest call at the last heartbeat
    std::uint64_t sent = 0;  // all digests up to this call were sent, or are forgotten
    bool final = false;
  };
  std::map<std::uint64_t, Progress> progress_;
};
std::vector<DigestBatch> read_digest_batches(const nlohmann::json& batches);

// Lists as many communicators as fit a message, starting with `context` and those in use.
nlohmann::json write_snapshot(const Journal& journal, std::uint64_t survey, std::uint64_t context);
Snapshot read_snapshot(const nlohmann::json& message, int size, Memberships& members);

nlohmann::json write_error_report(const Error& error);
ErrorReport read_error_report(const nlohmann::json& message, int rank, int size);

nlohmann::json write_verdict(const Verdict& verdict);
Verdict read_verdict(const nlohmann::json& message, int size);

double seconds_waited(const std::optional<Wait>& wait);

}  // namespace ringrun::detail::control
