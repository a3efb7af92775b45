// The protocol between the launcher and a job's daemons. A daemon reads a StartOrder on standard
// input, connects to the launcher, and is sent its HostPlan. The rest are DaemonMessages, or
// *notes*, and what the ranks tell the coordinator. tree/envelope.hpp says how they travel.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "launcher/daemon/binding.hpp"
#include "launcher/daemon/program.hpp"
#include "launcher/hosts/host.hpp"
#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/wire/channel.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail {

// How long a daemon takes to notice that its parent in the tree is silent, and reach the launcher.
inline constexpr std::chrono::seconds kRerouteTime{3};
// How long a daemon whose launcher is gone may outlive the ranks' grace period.
inline constexpr double kDaemonExitSeconds = 2;
// A daemon's initial credit for each output stream.
inline constexpr std::int64_t kOutputWindowBytes = 256 * kKiB;
// srun gives all its daemons the same order, so each names its node in its hello.
inline constexpr std::uint32_t kIndexByNodeName = UINT32_MAX;

// An order with this port, for the launcher's own host, comes with a connection to the launcher.
inline constexpr std::uint16_t kConnectedPort = 0;
inline constexpr int kConnectionDescriptor = 3;

enum class OutputStream { out, err };
enum class PmiState { unused, initialized, finalized };

struct StartOrder {
  control::Ticket ticket;
  std::uint32_t host_index = 0;
  double grace_seconds = 0;
  double start_timeout_seconds = 0;
  double host_timeout_seconds = 0;

  std::string to_line() const;  // with its newline; it holds the job's secret
  static StartOrder from_line(std::string_view line);
};

struct HostPlan {
  int size = 0;
  int host_number = 0;  // among the hosts that have ranks, in the order of their first ranks
  int host_count = 0;
  std::string host_name;
  std::vector<int> ranks;
  std::vector<Program> programs;  // those that have ranks on this host
  bool is_worker = false;
  bool buffers_output = false;
  bool replaces_mpi = false;
  bool merges_stderr = false;
  std::string directory;  // empty: the daemon's
  bool directory_is_required = false;
  std::uint32_t launcher_uid = 0;
  bool in_slurm_allocation = false;
  Environment inherited;  // the launcher's
  Environment overrides;  // what the user set for this job or this host
  BindingPolicy binding;
  std::vector<CoreRanges> rank_cores;  // a rankfile's, for each of `ranks`; or empty
  PortRange ports;
  int traced_calls = 0;  // that each rank keeps; 0 without --trace
  int input_rank = kNoRank;
  int prompting_rank = kNoRank;  // its unfinished lines are shown without waiting for their end
  std::string process_mapping;   // PMI's; empty if it does not fit
  std::vector<std::string> predecessors;  // see succession.hpp
};

enum class MessageType {
  // From a daemon.
  ready,        // value: a free port, from rank 0's host; text: a warning, if any
  refused,      // value: an exit status; text: why no rank can start
  started,      // rank; value: its pid; text: its binding, if that is to be reported
  ended,        // rank; value: its wait status; detail: its PmiState
  stopped,      // rank; value: the signal
  continued,    // rank
  output,       // rank; value: the OutputStream; detail: 1 for the stream's unfinished end; text
  input_taken,  //
  pmi_in_use,   //
  barrier_in,   // text: what this host's ranks have put since the last barrier
  rank_fault,   // rank; value: an exit status; text: what the rank did
  suspended,    //
  lingering,    // processes are still running, seconds after their SIGTERM
  killed,       // rank, or kNoRank for other processes: it took SIGKILL to end them
  leaving,      // text: what happened to the host
  clock_query,  //
  trace_head,   // rank; value: its clock's error in microseconds; text: the calls it has dropped
  trace_calls,  // rank; text: TraceEvents
  finished,     // no process is left, and all output is sent
  // From the launcher.
  start,           // value: MASTER_PORT; text: MASTER_ADDR, empty for the launcher's host
  input,           // text: more of standard input, empty at its end
  credit,          // value: the OutputStream; detail: a count of bytes
  pmi_keys,        // text: the keys of one or more barrier_in messages
  barrier_out,     //
  clock_answer,    // text: the launcher's time
  forward_signal,  // value: the signal
  suspend,         //
  resume,          //
  end,             // value: 1 for no grace
  // With a standing daemon.
  run_order,     // text: the order's line
  keeper_ended,  // value: its wait status; text: the tail of its output
};

struct DaemonMessage {
  MessageType type = MessageType::end;
  int rank = kNoRank;
  int value = 0;
  int detail = 0;
  std::string_view text;
};

using SendMessage = std::function<void(const DaemonMessage& message)>;

void pack_note(std::string& bytes, const DaemonMessage& note);
// Its text points into `bytes`. Throws if it is cut short.
DaemonMessage take_note(std::string_view& bytes);

// A plan is JSON and raw bytes.
nlohmann::json write_plan(const HostPlan& plan, std::string& bytes);
HostPlan read_plan(const nlohmann::json& fields, std::string_view bytes);

// For a standing daemon's channel, which is in no tree. An exception from a handler ends it.
void send_message(control::Channel& channel, const DaemonMessage& message);
void read_messages(control::Channel& channel, SendMessage on_message,
                   control::Channel::OnEnd on_end);

std::chrono::milliseconds to_duration(double seconds);

}  // namespace ringrun::detail
