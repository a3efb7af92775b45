#include "transport/verbs/queue_pair.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <system_error>
#include <thread>

namespace ringrun::detail {
namespace {

constexpr std::uint8_t kRetries = 6;  // seven would be endless on Soft-RoCE
constexpr std::uint8_t kEndlessReceiverRetries = 7;
constexpr std::uint8_t kReceiverPauseCode = 12;  // 0.64 ms
constexpr std::uint8_t kHopLimit = 255;
// DSCP 26 with ECN, which is the class that RoCE fabrics commonly make lossless.
constexpr int kRoceV2TrafficClass = 106;
constexpr int kMaxReadsInFlight = 128;

// Resolving a RoCE neighbour can time out once and succeed the next time.
constexpr int kTransitionAttempts = 3;
constexpr std::chrono::milliseconds kTransitionPause{50};

// Each try waits 4.096 us x 2^exponent for its acknowledgement. An exponent of 0 would wait for
// ever.
std::uint8_t timeout_exponent(double seconds) {
  constexpr double kUnitSeconds = 4.096e-6;
  constexpr double kLeast = 14;
  constexpr double kMost = 31;
  const double exponent = std::round(std::log2(seconds / (kRetries + 1) / kUnitSeconds));
  return static_cast<std::uint8_t>(std::clamp(exponent, kLeast, kMost));
}

// Stray packets of an earlier connection with the same numbers then fall outside the window.
std::uint32_t random_packet_number() {
  std::uint32_t number = 0;
  if (::getrandom(&number, sizeof number, GRND_NONBLOCK) < 0) number = 0;
  return number >> 8;
}

std::string describe_end(const QueuePairAddress& address, const Gid* gid) {
  std::string text = fmt::format("{} port {}", address.device, address.port);
  if (gid == nullptr) return text;
  text += fmt::format(" (GID {}, {}, ", gid->index, gid->text());
  return text +
         (address.layer == LinkLayer::infiniband ? fmt::format("LID {}", address.lid)
                                                 : std::string(name_of(gid->type))) +
         ")";
}

std::string status_of(const ibv_wc& completion) {
  std::string text = ibv_wc_status_str(completion.status);
  if (completion.vendor_err != 0) text += fmt::format(", vendor code {}", completion.vendor_err);
  return text;
}

}  // namespace

std::string_view reachability_remedy(const Path& path) {
  switch (path.local_gid.type) {
    case GidType::roce_v2:
      return "check that both hosts are up and that UDP port 4791 passes between these addresses "
             "at this MTU; choose others with --device and --gid-index, or use --transport tcp";
    case GidType::roce_v1:
      return "check that both hosts are up and on one Ethernet segment, since RoCE v1 crosses no "
             "router; or use --transport tcp";
    case GidType::infiniband: break;
  }
  return "check that both hosts are up and that the ports share a fabric and a partition "
         "(--device, --pkey-index); or use --transport tcp";
}

// Soft-RoCE gives a local error for a packet that has no route, and a device that fails may give
// any but these.
bool is_failure_of_path(ibv_wc_status status) noexcept {
  constexpr std::array kMistakes{IBV_WC_LOC_LEN_ERR,     IBV_WC_LOC_PROT_ERR,
                                 IBV_WC_LOC_ACCESS_ERR,  IBV_WC_REM_ACCESS_ERR,
                                 IBV_WC_REM_INV_REQ_ERR, IBV_WC_RNR_RETRY_EXC_ERR};
  return std::ranges::find(kMistakes, status) == kMistakes.end();
}

QueuePairAddress address_of(const Device& device, std::string_view local_address) {
  QueuePairAddress address = address_of(device.port(), device.settings(), local_address);
  address.partitions = device.partitions();
  address.reads_served = std::min(device.limits().max_qp_rd_atom, kMaxReadsInFlight);
  return address;
}

ibv_ah_attr route_of(const Device& device, const Path& path) {
  const VerbsSettings& settings = device.settings();
  ibv_ah_attr result{.dlid = path.remote_lid,
                     .sl = static_cast<std::uint8_t>(settings.service_level),
                     .is_global = path.global,
                     .port_num = static_cast<std::uint8_t>(device.port().number)};
  if (path.global) {
    std::memcpy(result.grh.dgid.raw, path.remote_gid.bytes.data(), sizeof result.grh.dgid.raw);
    result.grh.sgid_index = static_cast<std::uint8_t>(device.current_index_of(path.local_gid));
    result.grh.hop_limit = kHopLimit;
    result.grh.traffic_class = static_cast<std::uint8_t>(settings.traffic_class.value_or(
        path.local_gid.type == GidType::roce_v2 ? kRoceV2TrafficClass : 0));
  }
  return result;
}

std::string describe_path(const QueuePairAddress& local, const QueuePairAddress& remote,
                          const Path& path) {
  return fmt::format("{} to {}, MTU {}", describe_end(local, &path.local_gid),
                     describe_end(remote, &path.remote_gid), path.mtu_bytes);
}

QueuePair::QueuePair(Device& device, CompletionQueue& completions, const QueuePairShape& shape,
                     std::string_view local_address)
    : device_(&device),
      waits_for_receives_(shape.waits_for_receives),
      timeout_seconds_(device.settings().timeout_seconds.value_or(shape.timeout_seconds)),
      local_(address_of(device, local_address)) {
  const auto max_depth = static_cast<std::uint32_t>(device.limits().max_qp_wr);
  if (const auto depth = std::max(shape.send_depth, shape.receive_depth); depth > max_depth) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} cannot queue {} requests", local_.device, depth),
                fmt::format("use a depth of at most {}", max_depth));
  }

  create(completions, shape);
  local_.number = pair_->qp_num;
  local_.first_packet = random_packet_number();

  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT};
  if (shape.peer_may_write) attributes.qp_access_flags |= IBV_ACCESS_REMOTE_WRITE;
  if (shape.peer_may_read) attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ;
  attributes.pkey_index = local_.partitions.front().index;
  attributes.port_num = static_cast<std::uint8_t>(local_.port);
  if (const int error =
          move_to(attributes, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT)) {
    throw_system_error("attach a queue pair to " + describe(), "check --pkey-index", error);
  }
}

int QueuePair::move_to(ibv_qp_attr& attributes, int mask) {
  for (int attempt = 1;; ++attempt) {
    const int error = device_->api().modify_qp(get(), attributes, mask | IBV_QP_STATE);
    if (error != ETIMEDOUT || attempt == kTransitionAttempts) return error;
    std::this_thread::sleep_for(kTransitionPause);
  }
}

bool QueuePair::try_create(CompletionQueue& completions, const QueuePairShape& shape,
                           std::uint32_t inline_bytes) {
  pair_.reset();
  ibv_qp_init_attr attributes{.send_cq = completions.get(),
                              .recv_cq = completions.get(),
                              .srq = shape.shared_receives,
                              .cap = {shape.send_depth, shape.receive_depth, shape.gather_spans,
                                      shape.shared_receives != nullptr ? 0U : 1U, inline_bytes},
                              .qp_type = IBV_QPT_RC};
  pair_ = {device_->api().create_qp(device_->domain(), attributes), {&device_->api()}};
  inline_bytes_ = std::min(inline_bytes, attributes.cap.max_inline_data);
  return pair_ != nullptr;
}

// A device only refuses what is past its inline limit, so the limit is found by bisection.
void QueuePair::create(CompletionQueue& completions, const QueuePairShape& shape) {
  std::uint32_t refused = std::min(shape.inline_bytes, device_->inline_limit_bytes().load());
  if (try_create(completions, shape, refused)) return;
  const bool lacks_memory = errno == ENOMEM;
  std::uint32_t accepted = 0;
  while (refused - accepted > 1) {
    const std::uint32_t middle = (accepted + refused) / 2;
    (try_create(completions, shape, middle) ? accepted : refused) = middle;
  }
  if (!try_create(completions, shape, accepted)) device_->throw_refusal("make a queue pair", errno);
  if (!lacks_memory) device_->inline_limit_bytes() = accepted;
}

bool QueuePair::stop() {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  return move_to(attributes, 0) == 0;
}

void QueuePair::connect(std::string_view peer_address) {
  if (const int error = try_connect(QueuePairAddress::parse(peer_address))) {
    throw_system_error("connect " + describe(), reachability_remedy(path_), error);
  }
}

int QueuePair::try_connect(QueuePairAddress remote) {
  remote_ = std::move(remote);
  path_ = agree_on_path(local_, remote_);
  const bool changes_partition = path_.partition.index != local_.partitions.front().index;
  // A peer that named no partition has no choice to make, and may be unable to read ours.
  if (remote_.partitions.empty()) local_.partitions.clear();

  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR};
  attributes.path_mtu =
      static_cast<ibv_mtu>(std::countr_zero(static_cast<unsigned>(path_.mtu_bytes / 128)));
  attributes.ah_attr = route_of(*device_, path_);
  attributes.dest_qp_num = remote_.number;
  attributes.rq_psn = remote_.first_packet;
  attributes.max_dest_rd_atomic = static_cast<std::uint8_t>(local_.reads_served);
  attributes.min_rnr_timer = kReceiverPauseCode;
  attributes.pkey_index = path_.partition.index;
  const int partition_mask = changes_partition ? IBV_QP_PKEY_INDEX : 0;
  int error =
      move_to(attributes, partition_mask | IBV_QP_PATH_MTU | IBV_QP_AV | IBV_QP_DEST_QPN |
                              IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  if (error == 0) {
    attributes = {.qp_state = IBV_QPS_RTS};
    attributes.sq_psn = local_.first_packet;
    attributes.timeout = timeout_exponent(timeout_seconds_);
    attributes.retry_cnt = kRetries;
    attributes.rnr_retry = waits_for_receives_ ? kEndlessReceiverRetries : 0;
    attributes.max_rd_atomic = static_cast<std::uint8_t>(
        std::min(device_->limits().max_qp_init_rd_atom, remote_.reads_served));
    error = move_to(attributes, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  }
  return error;
}

void QueuePair::post(const SendRequest& request) {
  ibv_send_wr work{};
  work.wr_id = request.id;
  work.sg_list = request.spans.data();
  work.num_sge = static_cast<int>(request.spans.size());
  work.opcode = request.opcode;
  if (request.signalled) work.send_flags |= IBV_SEND_SIGNALED;
  if (request.is_inline) work.send_flags |= IBV_SEND_INLINE;
  work.imm_data = htobe32(request.immediate);
  work.wr.rdma.remote_addr = request.remote.address;
  work.wr.rdma.rkey = request.remote.key;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(get(), &work, &refused)) throw_post_failure(error);
}

void QueuePair::post_receive(std::uint64_t id, ibv_sge span) {
  ibv_recv_wr work{.wr_id = id, .sg_list = &span, .num_sge = span.length == 0 ? 0 : 1};
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_recv(get(), &work, &refused)) throw_post_failure(error);
}

void QueuePair::throw_post_failure(int error_number) const {
  // Providers disagree on the sign.
  throw Error(Fault::system,
              fmt::format("cannot post an RDMA request from {}: {}", describe(),
                          std::system_category().message(std::abs(error_number))),
              "see this host's kernel log");
}

std::string QueuePair::describe() const {
  return path_.mtu_bytes == 0 ? describe_end(local_, nullptr)
                              : describe_path(local_, remote_, path_);
}

std::string QueuePair::cause_of(const ibv_wc& completion) const {
  std::string cause = status_of(completion);
  if (const std::string trouble = device_->latest_trouble(); !trouble.empty()) {
    cause += fmt::format(", after {} reported \"{}\"", local_.device, trouble);
  }
  return cause;
}

Error QueuePair::failure(const ibv_wc& completion, std::string_view peer_name, int culprit) const {
  const std::string peer(peer_name);
  std::string where = " over RDMA from " + describe();
  if (const std::string trouble = device_->latest_trouble(); !trouble.empty()) {
    where += fmt::format(", after {} reported \"{}\"", local_.device, trouble);
  }
  switch (completion.status) {
    case IBV_WC_RETRY_EXC_ERR:
      return {Fault::peer_failed, fmt::format("{} does not answer{}", peer, where),
              reachability_remedy(path_), culprit};
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return {Fault::peer_failed,
              fmt::format("{} had no receive posted for a message{}", peer, where),
              "run the same version of ringrun at both ends", culprit};
    case IBV_WC_REM_ACCESS_ERR:
      return {Fault::peer_failed, fmt::format("{} refused access to its memory{}", peer, where),
              "keep a buffer registered until its transfers are complete", culprit};
    case IBV_WC_LOC_PROT_ERR:
      return {Fault::system,
              fmt::format("a buffer was not registered when it was moved to {}{}", peer, where),
              "keep a buffer registered until its transfers are complete"};
    default:
      return {Fault::peer_failed,
              fmt::format("the connection to {} broke ({}){}", peer, status_of(completion), where),
              "see both hosts' kernel logs, and run `ringrun doctor`", culprit};
  }
}

}  // namespace ringrun::detail
