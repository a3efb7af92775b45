// A model of RDMA hardware that takes every liberty the specification allows, and records every
// rule that its user breaks. Soft-RoCE is more forgiving in each of these ways:
//
// - A send's place in its queue is freed only when a completion at or after it is polled.
// - Buffers are read late, and must stay unchanged until that completion is polled.
// - Half of a write, and all of a read or a short receive, land only when the completion is polled.
//   A write with no immediate waits for the peer's next receive, or for a read that follows it.
//   In memory with relaxed ordering, such writes land in reverse.
// - Fields that a completion need not have hold rubbish.
// - InfiniBand routes by LID, or by floating LID across routers, within a partition. RoCE routes by
//   GID, its type and the hop limit.
// - No receive posted, a completion queue overrun or an unacknowledged event is a violation.
// - A long message takes its shared receive well before it completes. A queue pair that breaks
//   flushes only that one, as late as its last-receive event, and its number is reused at once.
// - Queues count against the locked-memory limit.
// - What a queue pair had under way when it broke may still arrive, at once or much later.
// - Datagrams are late, out of order, and lost if no receive is posted.
//
// Time passes only in advance(), which also runs what would be a rank's background thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/mapping.hpp"
#include "transport/verbs/api.hpp"
#include "transport/verbs/survey.hpp"

namespace ringrun::detail::model {

struct GidSpec {
  int index;
  ibv_gid_type type;
  std::string address;
  bool is_foreign = false;  // of another network namespace
};

// A device with one port.
struct DeviceSpec {
  std::string name = "model0";
  ibv_transport_type transport = IBV_TRANSPORT_IB;
  LinkLayer layer = LinkLayer::ethernet;
  std::vector<GidSpec> gids;
  std::uint16_t lid = 0;
  int network = 0;                 // only ports with the same one reach each other
  int routed_subnet = 0;           // if not 0, only its number says whether a router is between
  std::uint16_t floating_lid = 0;  // by which other subnets then reach it
  std::vector<std::uint16_t> partition_keys{0xffff};
  ibv_port_state state = IBV_PORT_ACTIVE;
  ibv_mtu mtu = IBV_MTU_4096;
  std::uint8_t speed = 32;
  bool needs_global_route = false;
  std::uint32_t inline_bytes = 220;
  std::uint32_t max_message_bytes = 1U << 30;
  int max_completions = 1 << 22;
  std::uint32_t max_shared_receives = 32767;  // 0 if it has no shared receive queue
  bool reports_last_receive = true;
  bool discards_completions = true;  // of a queue pair that is destroyed
  int transition_timeouts = 1;       // so many moves to RTR fail before one succeeds
};

// One host's sparse RoCE table, with link-local and version 1 entries before the useful one.
DeviceSpec roce_device(const std::string& address, int index = 3);
DeviceSpec infiniband_device(std::uint16_t lid, const std::string& subnet = "fe80::");

class Fabric;
class Host;

struct PeerInfo : ibv_device {
  Host* host;
  DeviceSpec spec;
  std::deque<ibv_async_event> events;
  std::vector<int> event_descriptors;
  bool is_cut = false;
  bool is_removed = false;  // it refuses to post and to arm, as Soft-RoCE does
  std::size_t longest_passing_bytes = SIZE_MAX;
  std::size_t sent_bytes = 0;

  // A cut further down the way leaves the port active.
  void cut(bool takes_port_down);
  void mend();
};

struct Region : ibv_mr {
  unsigned access;
  std::size_t pinned_bytes;
  std::uint64_t address;  // of its first byte, in requests
  Mapping dma_buf{};      // if it is one. `addr` is then the offset in that, as in rdma-core
};

struct Pair;
struct SharedQueue;

struct Landing {
  std::byte* place;
  std::vector<std::byte> bytes;
  bool is_of_plain_write = false;  // one with no immediate
};

struct Completion {
  ibv_wc entry;
  Pair* pair;
  SharedQueue* shared = nullptr;  // in which it frees a place
  std::uint64_t frees_sends_below = 0;
  std::vector<Landing> landings;
};

struct Queue : ibv_cq {
  std::deque<Completion> entries;
  std::uint32_t depths = 0;  // of its pairs' own queues
  int vector = 0;
  bool armed = false;
  bool serves_datagrams = false;
  unsigned unacknowledged_events = 0;
};

struct Send {
  ibv_send_wr work;
  std::vector<ibv_sge> spans;
  std::vector<std::byte> payload;  // as it was when posted
};

struct Route : ibv_ah {
  ibv_ah_attr attributes;
};

struct Receive {
  std::uint64_t id;
  ibv_sge span;
};

struct SharedQueue : ibv_srq {
  std::uint32_t depth;
  std::uint32_t places_used = 0;  // from posting until the completion is polled
  int pairs = 0;
  std::deque<Receive> receives;
};

struct Pair : ibv_qp {
  ibv_qp_cap limits;
  ibv_qp_attr setup;
  std::deque<Send> sends;  // from posting until a poll frees them
  std::uint64_t sends_freed = 0;
  std::uint64_t sends_executed = 0;
  std::deque<Receive> receives;        // its own, or the shared one that it has taken
  std::vector<Landing> landings;       // wait for the next receive's completion
  std::vector<Landing> read_landings;  // and for the next send's
  std::optional<Instant> unanswered_since;
  bool has_old_number = false;
  bool is_stray = false;  // a copy of one that broke, with the requests that are still on the wire
};

struct Datagram {
  Pair from;
  ibv_ah_attr route;
  Send send;
};

// A background thread.
struct Chore final : Background {
  Chore(Host& owner, std::function<Instant()> work);
  ~Chore() override;
  void wake() noexcept override { is_woken = true; }

  Host& host;
  std::function<Instant()> step;
  Instant due{};
  Instant blocked_until{};
  std::atomic<bool> is_woken = false;
};

class Fabric {
 public:
  explicit Fabric(unsigned seed = 1) : random_(seed) {}

  static constexpr std::chrono::milliseconds kTick{10};

  // Executes a few of the requests that wait, chosen at random.
  void advance();
  Instant now() const { return Instant{} + std::chrono::hours(1) + ticks_.load() * kTick; }

  bool drops_packets = false;           // and requests fail at once
  std::function<void()> before_packet;  // may cut and mend
  bool keeps_strays = false;
  bool allows_short_timeouts = false;  // for tests that await many
  int strays_landed = 0;
  unsigned lost_datagrams_percent = 0;
  int datagrams_sent = 0;
  bool seeks_neighbours = false;  // a route to another network then fails, and takes a second
  std::size_t longest_passing_bytes = SIZE_MAX;  // as through a switch with a small MTU
  bool may_find_no_receive = false;  // for tests in which the peers outnumber the receives
  int not_ready_answers = 0;
  std::vector<std::string> violations;
  std::map<ibv_wr_opcode, int> requests;
  int relaxed_writes = 0;
  int signalled_requests = 0;
  int inline_requests = 0;
  std::list<Pair> pairs;  // the reliable ones

 private:
  friend class Host;
  friend struct Chore;

  static int post_send(ibv_qp* queue_pair, ibv_send_wr* work, ibv_send_wr** refused);
  static int post_receive(ibv_qp* queue_pair, ibv_recv_wr* work, ibv_recv_wr** refused);
  static int post_shared_receive(ibv_srq* shared_queue, ibv_recv_wr* work, ibv_recv_wr** refused);
  static int poll(ibv_cq* completion_queue, int most, ibv_wc* entries);
  static int notify(ibv_cq* completion_queue, int solicited_only);

  void require(bool condition, const char* rule);
  bool covers(const ibv_pd* domain, const ibv_sge& span, unsigned access, bool remote) const;
  std::byte* memory_at(const ibv_sge& span, bool remote) const;
  Pair* find_peer(const Pair& pair);
  std::optional<ibv_wc_status> find_receive(const Pair& pair, Pair& peer, const Send& send);
  std::optional<ibv_wc_status> deliver(Pair& pair, const Send& send);
  ibv_wc_status read(Pair& pair, Pair& peer, const Send& send);
  void execute(Pair& pair);
  void complete(ibv_cq* completion_queue, Completion completion);
  void break_pair(Pair& pair);
  void flush_receives(Pair& pair);
  void free_sends(Pair& pair, std::uint64_t end);
  void run_pairs();

  // In model_faults.cpp
  std::optional<ibv_wc_status> await_answer(Pair& pair);
  void keep_strays(const Pair& pair);
  void run_strays();
  void send_datagram(Pair& pair);
  void deliver_datagram(const Datagram& datagram);
  void run_datagrams();
  int modify_datagram_pair(Pair& pair, const ibv_qp_attr& attributes, int mask);

  std::mutex mutex_;
  std::mt19937 random_;
  std::map<std::uint32_t, Region> regions_;  // by local key, of which the remote one is the inverse
  std::map<std::uint32_t, std::list<Pair>::iterator> pair_of_number_;
  std::uint32_t next_number_ = 0x100;
  std::list<Pair> datagram_pairs_;
  std::vector<Pair*> datagram_senders_;
  std::list<Datagram> datagrams_;
  std::list<Pair> strays_;
  std::vector<Chore*> chores_;
  Chore* running_chore_ = nullptr;
  std::atomic<std::int64_t> ticks_ = 0;
};

// One process's view of one host.
class Host final : public VerbsApi {
 public:
  Host(Fabric& fabric, const std::vector<DeviceSpec>& devices);
  ~Host() override;

  std::optional<std::size_t> lock_limit_bytes;
  std::size_t hard_lock_limit_bytes = 0;  // if it is higher
  std::size_t locked_bytes = 0;
  std::size_t most_locked_bytes = 0;
  std::list<SharedQueue> shared_queues;
  std::span<const std::byte> read_only;
  bool is_before_linux_5_13 = false;
  std::string root_folder = "/nonexistent";
  int devices_opened = 0;
  int pairs_refused = 0;
  bool takes_dma_bufs = true;
  int dma_bufs_registered = 0;
  int dma_bufs_held = 0;
  bool has_mail = false;  // a datagram queue has raised its event

  // Whether a forked child could ever have lacked this byte.
  bool has_hidden(const void* byte) const;
  PeerInfo& card(int index = 0) { return *std::next(peer_infos_.begin(), index); }
  Fabric& fabric() const { return fabric_; }
  void raise_event(ibv_event_type type) { raise_event(peer_infos_.front(), type); }
  static void raise_event(PeerInfo& info, ibv_event_type type, ibv_qp* pair = nullptr);

  std::vector<ibv_device*> devices() override;
  std::optional<std::size_t> locked_limit_bytes() override { return lock_limit_bytes; }
  void raise_locked_limit() override;
  bool has_address(const std::string& address) override;
  bool hides_pinned_pages_from_children() override { return is_before_linux_5_13; }
  std::string root() override { return root_folder; }
  Instant now() override { return fabric_.now(); }
  std::uint64_t random_number() override;
  std::unique_ptr<Background> run_in_background(const std::vector<int>& descriptors,
                                                std::function<Instant()> step) override;
  ibv_context* open_device(ibv_device* device) override;
  int query_device(ibv_context* context, ibv_device_attr& attributes) override;
  int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr& attributes) override;
  ssize_t query_gid_table(ibv_context* context, std::span<ibv_gid_entry> entries) override;
  std::optional<std::uint16_t> query_pkey(ibv_context* context, std::uint8_t port,
                                          int index) override;
  int get_async_event(ibv_context* context, ibv_async_event& event) override;
  void ack_async_event(ibv_async_event& event) override;
  ibv_pd* alloc_pd(ibv_context* context) override;
  ibv_mr* reg_mr(ibv_pd* domain, void* data, std::size_t bytes, unsigned access) override;
  ibv_mr* reg_dmabuf_mr(ibv_pd* domain, std::uint64_t offset_bytes, std::size_t bytes,
                        std::uint64_t address, int descriptor, unsigned access) override;
  ibv_comp_channel* create_comp_channel(ibv_context* context) override;
  ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel,
                    int vector) override;
  int get_cq_event(ibv_comp_channel* channel) override;
  void ack_cq_events(ibv_cq* queue, unsigned events) override;
  ibv_srq* create_srq(ibv_pd* domain, ibv_srq_init_attr& attributes) override;
  ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr& attributes) override;
  int modify_qp(ibv_qp* queue_pair, ibv_qp_attr& attributes, int mask) override;
  ibv_ah* create_ah(ibv_pd* domain, ibv_ah_attr& attributes) override;
  void destroy(ibv_context* context) noexcept override;
  void destroy(ibv_pd* domain) noexcept override;
  void destroy(ibv_mr* region) noexcept override;
  void destroy(ibv_comp_channel* channel) noexcept override;
  void destroy(ibv_cq* completion_queue) noexcept override;
  void destroy(ibv_srq* shared_queue) noexcept override;
  void destroy(ibv_qp* queue_pair) noexcept override;
  void destroy(ibv_ah* route) noexcept override;

 private:
  bool pin(std::size_t bytes);

  Fabric& fabric_;
  std::list<PeerInfo> peer_infos_;
  std::list<Queue> queues_;
  int unacknowledged_events_ = 0;
  int objects_ = 0;
  std::vector<std::pair<std::uintptr_t, std::size_t>> hidden_pages_;
  std::optional<std::uint32_t> freed_number_;
};

template <typename Object>
Object* refuse(int error_number) {
  errno = error_number;
  return nullptr;
}

inline PeerInfo& card_of(const ibv_context* context) {
  return *static_cast<PeerInfo*>(context->device);
}

// Only four fields hold in every completion.
ibv_wc bare_completion(const Pair& pair, std::uint64_t id, ibv_wc_status status);
// Whether `route` leads from one pair to that GID of the other's port, if no cable is cut.
bool leads_to(const Pair& from, const ibv_ah_attr& route, const Pair& to,
              const GidSpec* destination);

inline ibv_gid gid_of(const GidSpec& spec) {
  ibv_gid gid{};
  std::ranges::copy(Gid::from_address(spec.address).value_or(Gid{}).bytes, gid.raw);
  return gid;
}

}  // namespace ringrun::detail::model
