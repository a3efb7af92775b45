// The coordinator's side of the protocol, apart from sockets and clocks.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/control/diagnosis/diagnoser.hpp"
#include "runtime/control/recovery/ballots.hpp"
#include "runtime/control/services/service.hpp"
#include "runtime/control/stragglers/straggler_watch.hpp"
#include "runtime/control/table.hpp"

namespace ringrun::detail::control {

// Stands for all of them, where one relay could be named.
inline constexpr int kAllRelays = -1;

struct Relays {
  std::vector<int> relay_of_rank;  // they count from 0, with no gaps
  std::function<void(int relay, const nlohmann::json& message, std::string_view bytes)> send;
};

class Router {
 public:
  // The reply must not be called once the router is gone.
  using OnRequest = std::function<void(int rank, const ServiceRequest& request, Reply reply)>;

  Router(DiagnoserSettings settings, Relays relays);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;

  Diagnoser& diagnoser() noexcept { return diagnoser_; }
  const Diagnoser& diagnoser() const noexcept { return diagnoser_; }
  StragglerWatch& stragglers() noexcept { return stragglers_; }
  const StragglerWatch& stragglers() const noexcept { return stragglers_; }

  // Without this, all requests are refused.
  void serve_requests(OnRequest on_request) { on_request_ = std::move(on_request); }

  // A message that is malformed or out of turn fails the job.
  void receive(int relay, const nlohmann::json& message, std::string_view bytes);

 private:
  void dispatch(int relay, const nlohmann::json& message, std::string_view bytes);
  int own_rank(int relay, int rank);
  int read_own_rank(int relay, const nlohmann::json& rank);
  std::vector<int> read_own_ranks(int relay, const nlohmann::json& runs);
  Phase phase_of(int rank) const { return diagnoser_.job().ranks[rank].phase; }

  void take_joins(int relay, const nlohmann::json& message);
  void take_beats(int relay, const nlohmann::json& message);
  void take_timesheets(int relay, const nlohmann::json& sheets);
  void take_finalizes(int relay, const nlohmann::json& message);
  void take_snapshots(int relay, const nlohmann::json& message, std::string_view histories);
  void take_stack(int relay, const nlohmann::json& message);
  void ask_for_stacks(std::uint64_t request, const std::vector<StackOrder>& orders);
  void take_rows(int relay, std::string_view bytes);
  void take_from_rank(int rank, const nlohmann::json& message, std::string_view bytes);
  void take_request(int rank, const nlohmann::json& message, std::string_view bytes);
  // In router_recovery.cpp.
  void take_recovery_request(int rank, const ServiceRequest& request, const Reply& reply);
  void tell_of_loss(const std::vector<int>& ranks, bool may_be_running);
  void broadcast_news(const News& news);

  void blame(int rank, std::string_view what);

  void broadcast(const nlohmann::json& message) { relays_.send(kAllRelays, message, {}); }
  void broadcast_table(const nlohmann::json& message, const std::vector<TableRow>& rows);
  void send_to_rank(int rank, nlohmann::json message, std::string_view bytes = {});

  Relays relays_;
  std::vector<std::vector<int>> ranks_of_relay_;
  OnRequest on_request_;
  Diagnoser diagnoser_;
  StragglerWatch stragglers_{diagnoser_.job().size()};
  Ballots ballots_;
  std::set<std::uint64_t> revoked_contexts_;
  int speaker_ = 0;  // the rank whose words are being read, and who is blamed for them
  bool are_all_on_loopback_ = true;
  std::vector<TableRow> rows_;
  int rows_given_ = 0;
  int rounds_ = 0;  // of joining, since a script may run one program after another
};

}  // namespace ringrun::detail::control
