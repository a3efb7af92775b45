// A rank's side of the protocol. It runs on the control thread.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/call_name.hpp"
#include "runtime/bootstrap/launch_info.hpp"
#include "runtime/control/digest_writer.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/rank/own_coordinator.hpp"
#include "runtime/control/rank/pairing.hpp"
#include "runtime/control/rank/redialler.hpp"
#include "runtime/control/rank/wait_reporter.hpp"
#include "runtime/control/services/service_messages.hpp"
#include "runtime/control/stragglers/timekeeper.hpp"

namespace ringrun::detail::control {

struct ControlEvents {
  std::function<void(const Table& hosts)> on_welcome;
  std::function<void(Table table)> on_gathered;
  std::function<void()> on_finalized;
  std::function<void(const Verdict& verdict)> on_verdict;  // at most once
};

class ControlClient {
 public:
  // Blocks while the ranks agree on a ticket, and so must run before the control thread starts.
  ControlClient(asio::io_context& io, LaunchInfo launch, const Options& options,
                const Journal& journal, SessionListener& listener, ControlEvents events);
  ~ControlClient();

  // Any thread may read it, once the welcome has come.
  const World& world() const noexcept { return world_; }
  WaitMeter& wait_meter() noexcept { return timekeeper_.meter(); }  // for any thread too

  void gather(const TableRow& row);
  void gather_contacts();  // for dial()
  void dial(int peer);
  void report(const Error& error);
  void warn_once(const std::string& topic, const std::string& text);
  void ask(const ServiceRequest& request, Reply reply);
  void abort(int exit_status);
  void finalize();
  void leave();  // the last call, however the session ended

 private:
  std::uint16_t host_coordinator(const JobKey& key, const std::string& address);
  void dial_rank_zero();
  void join(std::unique_ptr<Channel> channel);
  void receive(const nlohmann::json& message, std::string_view bytes);
  Table take_table(std::string_view bytes);
  void take_welcome(bool one_host, int round, Table hosts);
  void send(const nlohmann::json& message, std::string_view bytes = {});
  void beat();
  void send_beat(bool is_regular);
  void check_coordinator_silence();
  void lose_coordinator(const ChannelEnd& end);
  void conclude_without_coordinator(Verdict verdict, int printing_rank);
  void conclude(const Verdict& verdict);
  std::string name_rank_zero() const;

  asio::io_context& io_;
  LaunchInfo launch_;
  const Options options_;
  const Journal& journal_;
  SessionListener& listener_;
  ControlEvents events_;

  std::unique_ptr<OwnCoordinator> coordinator_;  // on rank 0, under other launchers
  JobKey key_;
  World world_;
  PendingRequests requests_;
  std::unique_ptr<Dialler> dialler_;
  std::unique_ptr<Channel> channel_;
  std::optional<Redialler> redialler_;  // under other launchers
  std::unique_ptr<Pairing> pairing_;
  Table hosts_;  // of no rows until the welcome
  DigestWriter digest_writer_;
  Timekeeper timekeeper_{journal_, launch_.size};
  WaitReporter waits_{journal_, listener_};
  Timer heartbeat_, conclusion_;
  int unanswered_beats_ = 0;
  bool is_mpi_ = CallName::current() != nullptr;  // it joins from within MPI_Init
  bool awaits_countersign_ = false;
  bool awaits_contacts_ = false;
  bool finalizing_ = false;
  bool printed_verdict_ = false;  // this rank printed the verdict
  bool over_ = false;
};

}  // namespace ringrun::detail::control
