#include "runtime/runtime.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <future>
#include <numeric>
#include <set>

#include "base/log.hpp"
#include "runtime/messages.hpp"
#include "runtime/options/algorithm_files.hpp"
#include "runtime/other_worlds.hpp"
#include "runtime/shared_schedules.hpp"
#include "runtime/tuning_source.hpp"

namespace ringrun::detail {

Error current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Fault::out_of_memory, "out of memory", "check the free memory and `ulimit -v`"};
  } catch (const std::exception& error) {
    return {Fault::internal, fmt::format("unexpected exception: {}", error.what())};
  } catch (...) {
    return {Fault::internal, "an operator's callback threw an exception"};
  }
}

Runtime::Runtime(bool threaded, bool has_progress_thread, const StoreBootstrap* bootstrap)
    : options_(options_from_environment()) {
  static const int watching = ::pthread_atfork(nullptr, nullptr, [] { ++forks_; });
  if (watching != 0) throw_system_error("watch for forks", {}, watching);
  set_verbose(options_.verbose);
  if (threaded) journal_.allow_threads();
  session_ = Session::join(options_, journal_, wiring_, bootstrap);
  try {
    start(threaded);
    if (options_.continues_on_failure) {
      const std::lock_guard lock(*loop_);
      recovery_.end_start_up();
    }
  } catch (...) {
    fail_job();
  }
  if (!has_progress_thread && wiring_.verbs() == nullptr) return;
  loop_->allow_threads();
  progress_thread_ = std::make_unique<ProgressThread>(*this, has_progress_thread);
}

Runtime::~Runtime() {
  progress_thread_.reset();
  withdraw_buffers();
}

// After this neither a peer nor a device touches the buffers of unfinished calls.
void Runtime::withdraw_buffers() noexcept {
  if (messenger_) messenger_->close();
  for (ringrun_comm& comm : communicators_) comm.engine.withdraw_buffers();
}

void Runtime::start(bool threaded) {
  load_settings();
  messenger_.emplace(session_->rank(), session_->size(), wiring_);
  wiring_.on_news([this](const control::News& news) { recovery_.apply(news); });
  free_check_.emplace(*messenger_, journal_);
  wiring_.negotiate(*session_, *messenger_);
  settings_.imported = load_schedules(options_.schedule_files, [this](const std::string& path) {
    return load_shared_schedule(path, session_->rank(), wiring_, journal_);
  });
  if (!options_.tuning_file.empty())
    load_tuning_settings(options_.tuning_file, *session_, wiring_, journal_, settings_);
  settings_.oversubscribed = wiring_.is_oversubscribed();
  settings_.is_over_tcp = [this](int rank) {
    return wiring_.transport_to(rank) == TransportKind::tcp;
  };
  loop_.emplace(*messenger_, alarm_, wiring_.policy(), threaded);
  wiring_.connect_rdma_neighbours(*messenger_, *loop_);
  if (WaitMeter* meter = session_->wait_meter())
    loop_->start_meter(*meter, wiring_.is_oversubscribed());

  std::vector<int> everyone(session_->size());
  std::iota(everyone.begin(), everyone.end(), 0);
  if (ShmTransport* shm = wiring_.shm()) banks_.emplace(shm->segment(), shm->local_rank());
  add_communicator({kWorldContext, 1}, std::move(everyone));
  if (session_->rank() == 0)
    warn_of_unfit_schedules(options_, settings_.imported, session_->size());
}

void Runtime::load_settings() {
  if (!options_.algorithm.empty()) check_algorithm_name(options_.algorithm, "--algorithm");
  settings_.algorithm = options_.algorithm;
  settings_.reproducible = options_.reproducible;
  settings_.prefers_links = options_.protocol != Protocol::automatic;
  if (options_.verbose) settings_.log_choice = log_verbose;
  settings_.warn = [logged = std::set<std::string>()](const std::string& warning) mutable {
    if (logged.insert(warning).second) log_warning(warning);
  };
  settings_.warn_of_types = [this](const std::string& warning) {
    session_->warn_once("types of a collective", warning);
  };
}

[[gnu::noinline]] void Runtime::refuse_forked_copy() {
  throw Error(Fault::invalid_argument, "a forked child called the library of its parent's rank",
              "communicate from the rank's own process");
}

[[gnu::noinline]] void Runtime::refuse_call_in_operator() {
  throw Error(Fault::invalid_argument,
              "an operator's function made a call that communicates or completes a request",
              "make only local calls there");
}

[[gnu::noinline]] void Runtime::fail_job() {
  if (!wiring_.has_failed())
    wiring_.job_failed(session_->report(journal_.with_outsider_named(current_error())));
  // After the report, so that the coordinator knows the cause before a peer sees its link break.
  withdraw_buffers();
  throw Error(wiring_.verdict());
}

ContextId Runtime::propose_context_id() {
  // Each board is a mapping, and Linux allows a process 65,530 of those by default.
  constexpr std::size_t kMostBoards = 16'384;
  ContextId context_id{std::uint64_t(session_->rank() + 1) << 32 | ++context_ids_proposed_,
                       communicators_.size() < kMostBoards};
  if (other_worlds_) context_id.context = other_worlds_->draw_context(context_ids_proposed_);
  if (const ShmTransport* shm = wiring_.shm()) {
    const int ranks = shm->segment().local_size();
    if (!shm->segment().has_plenty_for(Board::bytes_for(ranks) + BankPool::usual_bytes(ranks)))
      context_id.may_have_boards = 0;
  }
  return context_id;
}

void Runtime::add_board(Group& group) {
  std::vector<int> local_ranks;
  int member = 0;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (group.host_of_rank[rank] != group.host_of_rank[group.rank]) continue;
    if (rank < group.rank) ++member;
    group.board_ranks.push_back(rank);
    local_ranks.push_back(wiring_.local_rank_of(group.world_ranks[rank]));
  }
  if (local_ranks.size() == 1) return;
  ShmTransport& shm = *wiring_.shm();
  if (std::ssize(local_ranks) == group.size()) group.heap = &shm.heap();
  group.board =
      std::make_shared<Board>(shm, *banks_, group.context, std::move(local_ranks), member);
}

ringrun_comm& Runtime::add_communicator(const ContextId& context_id, std::vector<int> world_ranks) {
  Group group{.context = context_id.context,
              .world_ranks = std::move(world_ranks),
              .messenger = &*messenger_};
  std::map<int, int> hosts;
  std::set<TransportKind> kinds;
  bool spans_worlds = false;
  for (int rank = 0; rank < group.size(); ++rank) {
    const int world_rank = group.world_ranks[rank];
    if (world_rank == session_->rank()) group.rank = rank;
    if (world_rank != session_->rank()) kinds.insert(wiring_.transport_to(world_rank));
    const bool is_outsider = wiring_.is_outsider(world_rank);
    spans_worlds |= is_outsider;
    const int host = is_outsider ? other_worlds_->host_of(world_rank) : wiring_.host_of(world_rank);
    group.host_of_rank.push_back(hosts.try_emplace(host, hosts.size()).first->second);
  }
  group.has_boards = context_id.may_have_boards != 0 && !spans_worlds &&
                     wiring_.hosts_share_memory() && std::ssize(hosts) < group.size();
  if (group.has_boards) add_board(group);
  for (int rank = 0; !spans_worlds && rank < group.size(); ++rank)
    group.localities.push_back(wiring_.locality_of(group.world_ranks[rank]));
  const EngineSettings& settings = spans_worlds ? other_worlds_->engine_settings() : settings_;
  ringrun_comm& comm = communicators_.emplace_back(static_cast<ringrun_runtime&>(*this),
                                                   std::move(group), settings, journal_);
  comm.spans_worlds = spans_worlds;
  comm.position = std::prev(communicators_.end());
  if (kinds.empty())
    kinds.insert(options_.transport == TransportKind::automatic ? TransportKind::shm
                                                                : options_.transport);
  for (const TransportKind kind : kinds)
    comm.transports.append(comm.transports.empty() ? "" : "+").append(name_of(kind));
  recovery_.catch_up(comm);
  return comm;
}

void Runtime::free_communicator(ringrun_comm& comm) {
  std::vector<FreedCommunicator> gone;
  const auto destroy_if_idle = [&](const ringrun_comm* freed) {
    if (!freed->engine.is_at_rest()) return false;
    const FreedCommunicator last_state = freed->engine.as_freed();
    // A neighbour of another world may have finalized, so there is nobody to compare digests with.
    const bool is_compared = !freed->spans_worlds && !freed->engine.interruption();
    messenger_->forget(last_state.context);
    recovery_.untie(last_state.context);
    communicators_.erase(freed->position);
    if (is_compared) {
      gone.push_back(last_state);
    } else {
      journal_.release(last_state.context);
    }
    return true;
  };
  // The longer the list of busy ones, the rarer its sweeps, so that a free takes constant time.
  if (2 * ++frees_since_sweep_ >= freed_communicators_.size()) {
    frees_since_sweep_ = 0;
    std::erase_if(freed_communicators_, destroy_if_idle);
  }
  if (!destroy_if_idle(&comm)) freed_communicators_.push_back(&comm);
  if (banks_) banks_->recall();  // so that boards do not outlive their communicators for long
  for (const FreedCommunicator& freed : gone) free_check_->add(freed);
}

OtherWorlds& Runtime::other_worlds() {
  if (!other_worlds_) other_worlds_ = std::make_unique<OtherWorlds>(*this, wiring_);
  return *other_worlds_;
}

bool Runtime::is_connected_to(int outsider) const {
  return std::ranges::any_of(communicators_, [outsider](const ringrun_comm& comm) {
    return comm.spans_worlds && !comm.is_disconnected &&
           std::ranges::count(comm.engine.group().world_ranks, outsider) > 0;
  });
}

void Runtime::finalize() {
  progress_thread_.reset();
  bool has_requests = false;
  with_engine([&] {
    // The ranks compare journals next, and a queued collective is not journalled until it starts.
    for (const ringrun_comm& comm : communicators_) {
      wait_until(
          *loop_, journal_, [&comm] { return comm.engine.is_idle() || comm.engine.is_abandoned(); },
          [&comm] { return comm.engine.describe_wait(); });
    }
    // Freeing a communicator may have begun a connection, whose peer would report an exit as a
    // fault.
    wait_until(
        *loop_, journal_, [this] { return messenger_->connecting_ranks().empty(); },
        [this] { return Wait{.call = "finalize", .peers = messenger_->connecting_ranks()}; });
    if (other_worlds_) other_worlds_->take_leave();
    // In MPI, a peer may also send a message that nobody receives, or cancel one.
    // Over RDMA, it may need frames again that a failed path has lost. And after an interruption,
    // it may wait for its last frames to be taken.
    has_requests = requests_.has_unfinished() || journal_.uses_mpi_names() ||
                   wiring_.verbs() != nullptr || options_.continues_on_failure ||
                   messenger_->has_interruptions();
    if (!has_requests) session_->finalize();
  });
  if (!has_requests) return;

  // A peer may still depend on a request that the program never completed, so progress goes on.
  struct AllLeft final : WaitCondition {
    bool is_met() override { return has_happened.load(); }
    std::atomic<bool> has_happened{false};
  } all_left;
  std::future<void> outcome = std::async(std::launch::async, [&] {
    const auto announce = [&](void*) {
      all_left.has_happened = true;
      alarm_.ring();
    };
    const std::unique_ptr<void, decltype(announce)> at_exit(this, announce);
    session_->finalize();
  });
  try {
    const std::lock_guard lock(*loop_);
    loop_->wait(all_left);
  } catch (const Error& error) {
    // Ranks that finish first close their links, which is no fault. `outcome` reports a real death.
    if (error.fault() != Fault::peer_failed && !wiring_.has_failed())
      session_->report(journal_.with_outsider_named(error));
  }
  outcome.get();
  if (journal_.uses_mpi_names() && recovery_.lost_ranks().empty())
    warn_of_unreceived_messages(*this);
}

}  // namespace ringrun::detail
