// Start-up takes two rounds. In the first, ranks exchange their PeerInfo. In the second they say
// whether they could map their host's segment, since only that proves that they share memory. If
// some do not, a third round says where each rank listens.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "base/log.hpp"
#include "base/text.hpp"
#include "gpu/driver.hpp"
#include "runtime/wiring/cpu_migrator.hpp"
#include "runtime/wiring/locality.hpp"
#include "runtime/wiring/wiring.hpp"

namespace ringrun::detail {
namespace {

constexpr std::chrono::seconds kHandoverTimeout{10};
// Past this many, a rank connects at start-up only to those that rings and doubling use.
constexpr std::size_t kMostEagerRdmaPeers = 32;

bool may_use_rdma(TransportKind transport, int ranks) {
  return transport == TransportKind::verbs || (transport == TransportKind::automatic && ranks > 1);
}

// Empty unless the program has made a GPU's context current.
std::string current_gpu_bus_id() {
  const cu::Driver* const driver = gpu::driver_if_loaded();
  int ordinal = 0;
  std::array<char, 32> bus_id{};
  if (driver == nullptr || driver->context_device(&ordinal) != cu::kSuccess) return {};
  driver->device_bus_id(bus_id.data(), bus_id.size() - 1, ordinal);
  return bus_id.data();
}

class AllPeersUp final : public WaitCondition {
 public:
  bool is_met() override {
    std::erase_if(
        awaited, [](const Peer* peer) { return peer->has_received_hello() && peer->is_flushed(); });
    return awaited.empty();
  }

  std::vector<Peer*> awaited;
};

}  // namespace

void Wiring::negotiate(Session& session, Messenger& messenger) {
  session_ = &session;
  rank_ = session.rank();
  const bool may_share = session.size() > 1 && hosts_share_memory();
  PeerInfo own = PeerInfo::of_this_process(options_);
  if (session.size() > kHostFanIn) own.locality = find_locality(own.cpus);
  // A device that cannot be used matters only if a pair would use it, which is not known yet.
  std::optional<RdmaChoice> rdma;
  if (may_use_rdma(options_.transport, session.size())) {
    own.rdma = rdma.emplace(options_.verbs).standing();
  }
  std::optional<Doorbell> doorbell;
  if (may_share) {
    own.doorbell_name = doorbell.emplace().name();
    own.doorbell_password = doorbell->password();
  }
  peer_infos_ = PeerTable(session.gather_table(PeerTable::row_of(own)));
  check_options_agree();
  open_rdma(rdma);
  rdma.reset();

  if (doorbell) open_shared_memory(std::move(*doorbell));
  find_hosts(session.gather_table({shm_ ? "mapped" : ""}).column(0));
  choose_wait_policy();

  bool needs_tcp = false;
  for (int rank = 0; rank < session.size(); ++rank) {
    if (rank == rank_ || transport_to(rank) != TransportKind::tcp) continue;
    needs_tcp = true;
    if (options_.transport != TransportKind::shm) continue;
    throw Error(
        Fault::invalid_argument,
        fmt::format(
            "--transport shm cannot reach rank {} on {}, which shares no memory with rank {}", rank,
            session.host_name(rank), rank_),
        "run on one host, or use --transport auto");
  }
  if (needs_tcp)
    add_transport(messenger, *(tcp_ = std::make_unique<TcpTransport>(options_.protocol)),
                  tcp_guard_);
  if (shm_) {
    shm_->on_new_sender(
        [this, &messenger](int local_rank) { messenger.peer(world_rank_of_local_[local_rank]); });
    if (options_.continues_on_failure) shm_->outlive_peers();
    messenger.add_transport(*shm_);
  }
  if (verbs_) add_transport(messenger, *verbs_, verbs_guard_);
  // All ranks come to the same answer.
  if (session.size() > 1 && std::ranges::count(local_rank_of_, -1) > 0) session.prepare_pairing();
  if (options_.verbose && rank_ == host_of_[rank_]) log_transports();
}

void Wiring::check_options_agree() const {
  const PeerInfo own = peer_infos_[rank_];
  const auto describe = [](const PeerInfo& info) {
    return fmt::format("--transport {} --protocol {}", name_of(info.transport),
                       name_of(info.protocol));
  };
  for (int rank = 0; rank < std::ssize(peer_infos_); ++rank) {
    const PeerInfo other = peer_infos_[rank];
    if (other.transport == own.transport && other.protocol == own.protocol) continue;
    throw Error(Fault::invalid_argument,
                fmt::format("rank {} has {}, but rank {} has {}", rank_, describe(own), rank,
                            describe(other)),
                "give all ranks the same RINGRUN_TRANSPORT and RINGRUN_PROTOCOL");
  }
}

void Wiring::open_rdma(const std::optional<RdmaChoice>& choice) {
  if (!choice) return;
  int peers = 0;
  for (int rank = 0; rank < std::ssize(peer_infos_); ++rank)
    peers += rank != rank_ && would_use_rdma(rank) ? 1 : 0;
  if (peers > 0 || options_.transport == TransportKind::verbs) {
    VerbsSurroundings surroundings = rdma_surroundings();
    VerbsSettings settings = options_.verbs;
    settings.local_rank = static_cast<int>(surroundings.whereabouts.cpus_of_lower_ranks.size());
    verbs_ = VerbsTransport::open(settings, options_.protocol, peers, choice, system_verbs(),
                                  std::move(surroundings));
    log_verbose(fmt::format("rank {} uses RDMA on {}", rank_, verbs_->describe(rank_)));
  } else {
    tell_why_not_rdma(*choice);
  }
}

VerbsSurroundings Wiring::rdma_surroundings() const {
  const PeerInfo own = peer_infos_[rank_];
  VerbsSurroundings surroundings{
      .whereabouts = {.cpus = own.cpus, .gpu_bus_id = current_gpu_bus_id()},
      .host_timeout_seconds = options_.host_timeout_seconds,
      .host = session_->host_name(rank_),
      .host_of = [this](int peer) { return session_->host_name(peer); },
      .warn = [this](const std::string& topic,
                     const std::string& text) { session_->warn_once(topic, text); }};
  if (options_.verbose) {
    surroundings.log = [this](const std::string& deed) {
      log_verbose(fmt::format("rank {} {}", rank_, deed));
    };
  }
  for (int rank = 0; rank < rank_; ++rank) {
    const PeerInfo other = peer_infos_[rank];
    if (other.machine == own.machine)
      surroundings.whereabouts.cpus_of_lower_ranks.push_back(other.cpus);
  }
  return surroundings;
}

// Of the ranks with a device that they cannot use, the lowest speaks for the job.
void Wiring::tell_why_not_rdma(const RdmaChoice& choice) const {
  const auto has_idle_device = [this](int rank) {
    const RdmaStanding standing = peer_infos_[rank].rdma;
    return standing == RdmaStanding::unsupported || standing == RdmaStanding::unusable;
  };
  if (!has_idle_device(rank_)) return;
  bool spans_hosts = false;
  for (int rank = 0; rank < std::ssize(peer_infos_); ++rank) {
    if (rank < rank_ && has_idle_device(rank)) return;
    spans_hosts |= peer_infos_[rank].shm_domain != peer_infos_[rank_].shm_domain;
  }
  if (!spans_hosts) return;
  log_notice(fmt::format("{} is reached by TCP and not RDMA: {}; --transport tcp omits this notice",
                         session_->host_name(rank_), choice.reason()));
}

// The lowest rank of a shared-memory domain makes the segment and hands it to the others.
void Wiring::open_shared_memory(Doorbell doorbell) {
  for (int rank = 0; rank < std::ssize(peer_infos_); ++rank) {
    if (peer_infos_[rank].shm_domain == peer_infos_[rank_].shm_domain)
      world_rank_of_local_.push_back(rank);
  }
  const int local_size = static_cast<int>(world_rank_of_local_.size());
  const int local_rank = static_cast<int>(std::ranges::find(world_rank_of_local_, rank_) -
                                          world_rank_of_local_.begin());
  if (local_size == 1) return;

  Descriptor file =
      local_rank == 0 ? Segment::create_file() : doorbell.await_handover(kHandoverTimeout);
  if (!file) return;
  for (int other = 1; local_rank == 0 && other < local_size; ++other) {
    const PeerInfo info = peer_infos_[world_rank_of_local_[other]];
    doorbell.hand_over(file.get(), info.doorbell_name, info.doorbell_password);
  }
  shm_ = std::make_unique<ShmTransport>(Segment(std::move(file), local_size), local_rank,
                                        std::move(doorbell), options_.protocol);
}

void Wiring::find_hosts(const control::Column& outcomes) {
  const bool needs_proof = options_.transport == TransportKind::automatic;
  std::map<std::uint64_t, int> first_rank_of_domain;
  for (int rank = 0; rank < std::ssize(peer_infos_); ++rank) {
    const int first =
        first_rank_of_domain.try_emplace(peer_infos_[rank].shm_domain, rank).first->second;
    host_of_.push_back(needs_proof && outcomes[rank].empty() ? rank : first);
  }
  local_rank_of_.assign(peer_infos_.size(), -1);
  if (!shm_) return;
  for (int local_rank = 0; local_rank < std::ssize(world_rank_of_local_); ++local_rank) {
    if (!outcomes[world_rank_of_local_[local_rank]].empty())
      local_rank_of_[world_rank_of_local_[local_rank]] = local_rank;
  }
}

void Wiring::choose_wait_policy() {
  is_oversubscribed_ = peer_infos_.has_crowded_machine();
  const PeerInfo own = peer_infos_[rank_];
  std::vector<CpuSet> here;
  CpuShare share{0, 0};  // this rank's place among those here with the same CPUs
  for (int rank = 0; rank < std::ssize(peer_infos_); ++rank) {
    const PeerInfo info = peer_infos_[rank];
    if (info.machine != own.machine) continue;
    here.push_back(info.cpus);
    if (rank == rank_) share.index = share.count;
    if (info.cpus == own.cpus) ++share.count;
  }
  const std::optional<double> quota = peer_infos_.size() > 1 ? cpu_quota() : std::nullopt;
  const std::size_t cpus_in_use = std::min(here.size(), own.cpus.count());
  policy_ = wait_policy(must_share_cpus(here),
                        quota && *quota < double(cpus_in_use == 1 ? here.size() : cpus_in_use));
  policy_.on_yield = [migrator = CpuMigrator(share)](bool let_another_run) mutable {
    migrator.note_yield(let_another_run);
  };
}

void Wiring::connect_rdma_neighbours(Messenger& messenger, WaitLoop& loop) {
  if (!verbs_) return;
  const int ranks = static_cast<int>(peer_infos_.size());
  // Both ends must come to the same answer, so this goes by the job's size and not by this rank's.
  const bool connects_to_all = std::size_t(ranks) <= kMostEagerRdmaPeers + 1;
  AllPeersUp peers_up;
  for (int rank = 0; rank < ranks; ++rank) {
    const unsigned ahead = (rank - rank_ + ranks) % ranks;
    const bool is_neighbour = std::has_single_bit(ahead) || std::has_single_bit(ranks - ahead);
    if (rank != rank_ && would_use_rdma(rank) && (connects_to_all || is_neighbour)) {
      peers_up.awaited.push_back(&messenger.peer(rank));
    }
  }
  const std::lock_guard lock(loop);
  loop.wait(peers_up);
}

void Wiring::log_transports() const {
  std::map<TransportKind, std::vector<int>> peers;
  for (int rank = 0; rank < std::ssize(peer_infos_); ++rank) {
    if (rank != rank_) peers[transport_to(rank)].push_back(rank);
  }
  for (const auto& [transport, ranks] : peers) {
    log_verbose(
        fmt::format("rank {} reaches {} by {}", rank_, format_ranks(ranks), name_of(transport)));
  }
}

}  // namespace ringrun::detail
