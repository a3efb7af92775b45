// A rank's membership of a job: its control thread, which sleeps and never moves payload.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "collectives/journal.hpp"
#include "runtime/bootstrap/job_key.hpp"
#include "runtime/bootstrap/key_value_store.hpp"
#include "runtime/control/recovery/protocol.hpp"
#include "runtime/control/services/service.hpp"
#include "runtime/control/table.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail {

class WaitMeter;

// Called on the control thread. An Error that a call throws fails the job.
class SessionListener {
 public:
  virtual ~SessionListener() = default;

  // Two ranks that have proved the job's secret to each other take these three steps once, however
  // often and from whichever end they dial. `local_address` is the numeric IP address of this end.
  virtual std::string make_offer(int peer, const std::string& local_address) = 0;
  virtual void take_offer(int peer, std::string_view offer) = 0;
  // Both ends have taken their offers. No byte after the handshake has been read from `socket`.
  virtual void paired(int peer, Descriptor socket) = 0;

  // Of the links to other hosts.
  virtual std::vector<LinkTraffic> count_traffic() { return {}; }

  // Ranks are lost or a communicator is revoked, and the job goes on.
  virtual void take_news(const control::News& /*news*/) {}

  // The job is over. Called at most once, with the verdict.
  virtual void job_failed(const Error& verdict) noexcept = 0;
};

enum class Launcher { none, ringrun, other };

// The ranks that joined together. A job has more such worlds once it spawns.
struct World {
  Launcher launcher = Launcher::none;
  control::JobKey key;   // all worlds of a job have the same secret
  std::uint64_t id = 0;  // no other world has it, in any job
  int number = 0;        // 0 unless it was spawned
};

// Any thread may call these. Those that wait throw the verdict if the job fails meanwhile.
class Session {
 public:
  // Joins through `bootstrap` if there is one, else through the launcher that started this
  // process; with no launcher the job has one rank. Returns when all ranks have joined.
  // The journal and the listener must outlive the session.
  static std::unique_ptr<Session> join(const Options& options, const Journal& journal,
                                       SessionListener& listener,
                                       const StoreBootstrap* bootstrap = nullptr);

  // Without finalize() first, the other ranks learn that this one left early.
  virtual ~Session() = default;

  virtual int rank() const noexcept = 0;
  virtual int size() const noexcept = 0;
  virtual const std::string& host_name(int rank) const = 0;
  // Without one, as in a job of one with no launcher, nobody prints a verdict.
  virtual bool has_coordinator() const noexcept { return true; }
  virtual World world() const = 0;
  // What the rank's heartbeats read, if it sends any.
  virtual WaitMeter* wait_meter() noexcept { return nullptr; }

  // For start-up: every rank gives the same number of short texts, and gets all ranks' rows. A
  // text that many ranks give costs next to nothing, so it should have a column to itself.
  virtual control::Table gather_table(const control::TableRow& row) = 0;
  // The same for one text, with a copy of each rank's.
  std::vector<std::string> all_gather(const std::string& text);

  // All ranks call this once before any of them dials. Each listens on a port from then on.
  virtual void prepare_pairing() = 0;
  // Starts to pair with `peer`, and returns at once.
  virtual void dial(int peer) = 0;

  // Tells the coordinator of a fault seen here, which ends the job, and returns the verdict: the
  // first cause, which may lie elsewhere. If none comes within a few seconds, returns `error`.
  virtual Error report(const Error& error) noexcept = 0;

  // Prints a warning, unless some rank of the job has given one on this topic. Returns at once.
  virtual void warn_once(const std::string& topic, const std::string& text) = 0;

  // Returns at once. The reply comes on the control thread, unless the job fails first.
  virtual void ask(const control::ServiceRequest& request, control::Reply reply) = 0;

  // Ends the job at the program's request, with this exit status. Returns when that is known.
  virtual void abort(int exit_status) noexcept = 0;

  // Waits until every rank has called it and their digests agree. Ranks may then close their links.
  virtual void finalize() = 0;
};

}  // namespace ringrun::detail
