// Stands between some ranks and their coordinator. It answers their heartbeats, merges what goes
// up and fans out what comes down. Each host's daemon has one. Under other launchers, rank 0 has
// one for all ranks.
//
// It has no sockets, and knows its ranks by their places in RelaySettings::ranks.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/control/table.hpp"
#include "runtime/control/wire/channel.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail::control {

class Outbox;

struct RelaySettings {
  int size = 0;            // of the job
  std::vector<int> ranks;  // rising
  std::string host;        // as verdicts name it; empty if each rank names its own
  SendControl send_up;
  // Optional. While it holds, heartbeats go unanswered, which makes the ranks hold theirs back.
  std::function<bool()> is_congested{};
};

struct RelayOutputs {
  std::function<void(int place, const nlohmann::json& message, std::string_view bytes)> send;
  SendControl send_table;  // to all ranks
};

class Relay {
 public:
  Relay(asio::io_context& io, RelaySettings settings, RelayOutputs outputs);
  ~Relay();

  std::optional<int> place_of(std::uint32_t rank) const;
  int pid_at(int place) const { return members_[place].pid; }  // 0 unless it has joined
  // Why a process that sends this first message cannot be `rank`, or nothing if it can.
  std::optional<std::string> refusal(std::uint32_t rank, const nlohmann::json& join) const;

  // From the ranks. A message that is malformed or out of turn fails the job.
  void admit(int place, const nlohmann::json& join, bool is_on_loopback);
  void take_from_rank(int place, const nlohmann::json& message, std::string_view bytes);
  void lose_rank(int place);

  // Throws if the message is malformed.
  void take_from_coordinator(const nlohmann::json& message, std::string_view bytes);
  // Sends up all that is held. News of a rank that takes another way must follow this.
  void flush();

 private:
  struct Member {
    std::string host;
    int pid = 0;
    bool is_joined = false;  // until the job has finalized
    bool is_connected = false;
    bool has_finalized = false;
    int asked_survey = 0;  // until it has answered
  };

  void guarded(int place, const Task& step);
  void dispatch(int place, const nlohmann::json& message, std::string_view bytes);
  void take_beat(int place, const nlohmann::json& beat);
  void answer_beats();
  void take_row(int place, const nlohmann::json& message, std::string_view bytes);
  void take_snapshot(int place, const nlohmann::json& snapshot);
  void ask(int place);
  void send_to_joined(const nlohmann::json& message, std::string_view bytes = {});

  RelaySettings settings_;
  RelayOutputs outputs_;
  std::unique_ptr<Outbox> outbox_;
  std::vector<Member> members_;
  std::size_t joined_ = 0, connected_ = 0, finalized_ = 0, asked_ = 0;  // counts of members
  bool is_running_ = false;  // all ranks of the job have joined

  std::vector<int> unanswered_beats_;
  Timer congestion_check_;
  std::vector<TableRow> rows_;  // empty until a rank has given its own
  std::size_t rows_given_ = 0;
  std::string table_;                                 // the parts that have come
  std::unique_ptr<nlohmann::json> survey_, verdict_;  // the latest
};

}  // namespace ringrun::detail::control
