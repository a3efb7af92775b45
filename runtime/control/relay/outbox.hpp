// What a relay has for the coordinator. Messages that its ranks all send at about the same time
// are held for a moment, and go up as one.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/control/messages.hpp"
#include "runtime/control/relay/digest_filter.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail::control {

class Outbox {
 public:
  Outbox(asio::io_context& io, SendControl send);

  // These throw if the rank's message is malformed.
  void add_join(int rank, const nlohmann::json& join, bool is_on_loopback);
  void add_beat(int rank, const nlohmann::json& beat);
  void add_finalize(int rank, const nlohmann::json& finalize);
  void add_snapshot(int rank, const nlohmann::json& snapshot);

  std::size_t held_beats() const noexcept { return held_beats_; }
  void flush_beats();
  void flush();
  // Sends at once, behind all that is held.
  void send(const nlohmann::json& message, std::string_view bytes = {});
  void forget_digests() { filter_ = {}; }

 private:
  // One kind is held at a time. That keeps a rank's snapshot on the right side of its finalize.
  enum class Kind { joins, finalizes, snapshots };
  struct Snapshots {
    nlohmann::json ranks = nlohmann::json::array();
    bool uses_mpi_names = false;
  };

  void hold(Kind kind);
  void flush_held();
  void add_digests(int rank, const nlohmann::json& message);
  void add_timesheet(int rank, const nlohmann::json& message);

  SendControl send_;
  DigestFilter filter_;
  Timer beats_due_, held_due_;

  std::map<std::tuple<double, std::uint64_t, std::uint64_t>, std::vector<int>> ranks_by_wait_;
  std::size_t held_beats_ = 0;
  nlohmann::json marks_ = nlohmann::json::array();
  nlohmann::json timesheets_ = nlohmann::json::array();
  std::size_t mark_bytes_ = 0;  // of both

  std::optional<Kind> held_;
  nlohmann::json joins_;
  std::vector<int> finalizes_, patient_finalizes_;
  std::map<std::pair<int, std::string>, Snapshots> snapshots_;  // by survey and histories
  std::size_t wait_bytes_ = 0;
};

}  // namespace ringrun::detail::control
