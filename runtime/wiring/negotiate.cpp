// Start-up takes two rounds. In the first, ranks show their cards. In the second they say whether
// they could map their host's segment, since only that proves that they share memory.
#include <algorithm>
#include <bit>
#include <map>

#include "base/log.hpp"
#include "base/text.hpp"
#include "collectives/engine/board.hpp"
#include "runtime/wiring/cpu_migrator.hpp"
#include "runtime/wiring/wiring.hpp"

namespace ringrun::detail {
namespace {

constexpr std::chrono::seconds kHandoverPatience{10};
// Past this many, a rank connects at start-up only to those that rings and doubling use.
constexpr std::size_t kMostEagerRdmaPeers = 32;

class Greetings final : public Goal {
 public:
  bool reached() override {
    std::erase_if(awaited,
                  [](const Peer* peer) { return peer->has_said_hello() && peer->is_flushed(); });
    return awaited.empty();
  }

  std::vector<Peer*> awaited;
};

}  // namespace

void Wiring::negotiate(Session& session, Messenger& messenger) {
  session_ = &session;
  rank_ = session.rank();
  const bool may_share = session.size() > 1 && (options_.transport == TransportKind::automatic ||
                                                options_.transport == TransportKind::shm);
  Card own = Card::of_this_process(options_);
  std::optional<Doorbell> doorbell;
  if (may_share) {
    own.doorbell_name = doorbell.emplace().name();
    own.doorbell_password = doorbell->password();
  }
  for (const std::string& text : session.all_gather(own.encode()))
    cards_.push_back(Card::decode(text));
  check_options_agree();
  open_rdma();

  const std::uint64_t board_offset = doorbell ? open_shared_memory(std::move(*doorbell)) : 0;
  find_hosts(session.all_gather(shm_ ? std::to_string(board_offset) : ""));
  judge_cpus();

  bool needs_tcp = false;
  for (int rank = 0; rank < session.size(); ++rank) {
    if (rank == rank_ || transport_to(rank) != TransportKind::tcp) continue;
    needs_tcp = true;
    if (options_.transport != TransportKind::shm) continue;
    throw Error(Fault::invalid_argument,
                "--transport shm cannot reach rank " + std::to_string(rank) + " on " +
                    session.host_name(rank) + ", which shares no memory with rank " +
                    std::to_string(rank_),
                "run on one host, or use --transport auto");
  }
  if (needs_tcp)
    messenger.add_transport(*(tcp_ = std::make_unique<TcpTransport>(options_.protocol)));
  if (shm_) messenger.add_transport(*shm_);
  if (verbs_) messenger.add_transport(*verbs_);
  if (options_.verbose && rank_ == host_of_[rank_]) tell_transports();
}

void Wiring::check_options_agree() const {
  const Card& own = cards_[rank_];
  const auto describe = [](const Card& card) {
    return "--transport " + std::string(name_of(card.transport)) + " --protocol " +
           std::string(name_of(card.protocol));
  };
  for (int rank = 0; rank < std::ssize(cards_); ++rank) {
    if (cards_[rank].transport == own.transport && cards_[rank].protocol == own.protocol) continue;
    throw Error(Fault::invalid_argument,
                "rank " + std::to_string(rank_) + " has " + describe(own) + ", but rank " +
                    std::to_string(rank) + " has " + describe(cards_[rank]),
                "give all ranks the same RINGRUN_TRANSPORT and RINGRUN_PROTOCOL");
  }
}

void Wiring::open_rdma() {
  int peers = 0;
  for (int rank = 0; rank < std::ssize(cards_); ++rank)
    peers += rank != rank_ && would_use_rdma(rank) ? 1 : 0;
  if (peers == 0 && options_.transport != TransportKind::verbs) return;
  const bool connects_to_all = std::size_t(peers) <= kMostEagerRdmaPeers;
  const int neighbours = std::max<int>(kMostEagerRdmaPeers, 2 * std::bit_width(cards_.size()));
  verbs_ = VerbsTransport::open(options_.verbs, options_.protocol,
                                connects_to_all ? std::max(peers, 1) : neighbours);
}

// The lowest rank of a place makes the segment and hands it to the others. Returns, on that rank,
// the offset of a board for them all.
std::uint64_t Wiring::open_shared_memory(Doorbell doorbell) {
  for (int rank = 0; rank < std::ssize(cards_); ++rank) {
    if (cards_[rank].place == cards_[rank_].place) rank_in_seat_.push_back(rank);
  }
  const int seats = static_cast<int>(rank_in_seat_.size());
  const int seat =
      static_cast<int>(std::ranges::find(rank_in_seat_, rank_) - rank_in_seat_.begin());
  if (seats == 1) return 0;

  Descriptor file = seat == 0 ? Segment::create_file() : doorbell.await_handover(kHandoverPatience);
  if (!file) return 0;
  for (int other = 1; seat == 0 && other < seats; ++other) {
    const Card& card = cards_[rank_in_seat_[other]];
    doorbell.hand_over(file.get(), card.doorbell_name, card.doorbell_password);
  }
  shm_ = std::make_unique<ShmTransport>(Segment(std::move(file), seats), seat, std::move(doorbell),
                                        options_.protocol);
  return seat == 0 ? shm_->segment().reserve(Board::bytes_for(seats)).offset_bytes : 0;
}

void Wiring::find_hosts(const std::vector<std::string>& outcomes) {
  const bool needs_proof = options_.transport == TransportKind::automatic;
  std::map<std::uint64_t, int> first_rank_of_place;
  for (int rank = 0; rank < std::ssize(cards_); ++rank) {
    const int first = first_rank_of_place.try_emplace(cards_[rank].place, rank).first->second;
    host_of_.push_back(needs_proof && outcomes[rank].empty() ? rank : first);
  }
  seat_of_.assign(cards_.size(), -1);
  if (!shm_) return;
  for (int seat = 0; seat < std::ssize(rank_in_seat_); ++seat) {
    if (!outcomes[rank_in_seat_[seat]].empty()) seat_of_[rank_in_seat_[seat]] = seat;
  }
  world_board_offset_ = std::stoull(outcomes[rank_in_seat_.front()]);
}

void Wiring::judge_cpus() {
  std::map<std::uint64_t, std::vector<CpuSet>> machines;
  for (const Card& card : cards_) machines[card.machine].push_back(card.cpus);
  is_crowded_anywhere_ = std::ranges::any_of(
      machines, [](const auto& machine) { return must_share_cpus(machine.second); });
  const std::vector<CpuSet>& here = machines[cards_[rank_].machine];
  const std::optional<double> quota = cards_.size() > 1 ? cpu_quota() : std::nullopt;
  const std::size_t cpus_in_use = std::min(here.size(), cards_[rank_].cpus.count());
  policy_ = wait_policy(must_share_cpus(here),
                        quota && *quota < double(cpus_in_use == 1 ? here.size() : cpus_in_use));
  const Card& own = cards_[rank_];
  const auto has_same_cpus = [&own](const Card& card) {
    return card.machine == own.machine && card.cpus == own.cpus;
  };
  const CpuShare share{
      static_cast<int>(std::ranges::count_if(std::span(cards_).first(rank_), has_same_cpus)),
      static_cast<int>(std::ranges::count_if(cards_, has_same_cpus))};
  policy_.on_yield = [migrator = CpuMigrator(share)](bool let_another_run) mutable {
    migrator.note_yield(let_another_run);
  };
}

void Wiring::connect_rdma_neighbours(Messenger& messenger, WaitLoop& loop) {
  if (!verbs_) return;
  const int ranks = static_cast<int>(cards_.size());
  // Both ends must come to the same answer, so this goes by the job's size and not by this rank's.
  const bool connects_to_all = std::size_t(ranks) <= kMostEagerRdmaPeers + 1;
  Greetings greetings;
  for (int rank = 0; rank < ranks; ++rank) {
    const unsigned ahead = (rank - rank_ + ranks) % ranks;
    const bool is_neighbour = std::has_single_bit(ahead) || std::has_single_bit(ranks - ahead);
    if (rank != rank_ && would_use_rdma(rank) && (connects_to_all || is_neighbour)) {
      greetings.awaited.push_back(&messenger.peer(rank));
    }
  }
  const std::lock_guard lock(loop);
  loop.wait(greetings);
}

void Wiring::tell_transports() const {
  std::map<TransportKind, std::vector<int>> peers;
  for (int rank = 0; rank < std::ssize(cards_); ++rank) {
    if (rank != rank_) peers[transport_to(rank)].push_back(rank);
  }
  for (const auto& [transport, ranks] : peers) {
    log_verbose("rank " + std::to_string(rank_) + " reaches " + format_ranks(ranks) + " by " +
                std::string(name_of(transport)));
  }
}

}  // namespace ringrun::detail
