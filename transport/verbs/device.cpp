#include "transport/verbs/device.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "gpu/memory.hpp"
#include "transport/verbs/standing.hpp"

namespace ringrun::detail {
namespace {

constexpr std::chrono::milliseconds kStopTimeout{10};

void make_non_blocking(int descriptor) {
  const int flags = ::fcntl(descriptor, F_GETFL);
  if (flags < 0 || ::fcntl(descriptor, F_SETFL, flags | O_NONBLOCK) != 0) {
    throw_system_error("configure an RDMA event descriptor");
  }
}

unsigned flags_of(Access access) {
  switch (access) {
    case Access::source: return 0;
    case Access::local: return IBV_ACCESS_LOCAL_WRITE;
    case Access::remote_read: return IBV_ACCESS_REMOTE_READ;
    case Access::remote_write: return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    case Access::remote:
    case Access::window: break;
  }
  return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
}

// Some hosts reach under half of their bandwidth without it. A device that lacks it ignores it.
unsigned ordering_of(const Device& device, Access access) {
  const bool is_relaxed = device.settings().relaxed_ordering && access != Access::window;
  return is_relaxed ? IBV_ACCESS_RELAXED_ORDERING : 0;
}

}  // namespace

Device::Device(const VerbsSettings& settings, VerbsApi& api)
    : Device(RdmaChoice(settings, api).port(), settings, api) {}

Device::Device(RdmaPort port, VerbsSettings settings, VerbsApi& api)
    : api_(&api),
      settings_(std::move(settings)),
      port_(std::move(port)),
      partitions_(offered_partitions(api, port_, settings_.pkey_index)) {
  if (const int error = api.query_device(context(), limits_)) {
    throw_refusal("query the device", error);
  }
  make_non_blocking(event_descriptor());
  domain_ = {api.alloc_pd(context()), {api_}};
  if (!domain_) throw_refusal("make a protection domain", errno);
}

void Device::throw_refusal(const std::string& action, int error_number) const {
  const std::string where = fmt::format("{} on {}", action, port_.device);
  const std::optional<std::size_t> limit_bytes = api_->locked_limit_bytes();
  // Queues are pinned too. With a limit of zero the kernel says EPERM.
  if (limit_bytes && (error_number == ENOMEM || (error_number == EPERM && *limit_bytes == 0))) {
    throw Error(Fault::out_of_memory,
                fmt::format("cannot {} within the locked-memory limit of {}", where,
                            format_bytes(*limit_bytes)),
                kLockedMemoryRemedy);
  }
  throw_system_error(where, {}, error_number);
}

void Device::read_events() {
  ibv_async_event event{};
  while (api_->get_async_event(context(), event) == 0) {
    const ibv_event_type type = event.event_type;
    const bool is_own_port = event.element.port_num == port_.number;
    if (type == IBV_EVENT_QP_LAST_WQE_REACHED) stopped_pairs_.push_back(event.element.qp->qp_num);
    // An event that is not acknowledged blocks the destruction of its object.
    api_->ack_async_event(event);
    if (failed_) continue;
    switch (type) {
      case IBV_EVENT_DEVICE_FATAL:
      case IBV_EVENT_SRQ_ERR:
      case IBV_EVENT_CQ_ERR: failed_ = true; [[fallthrough]];
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR: trouble_ = ibv_event_type_str(type); break;
      // Connections outlive a short outage, so these are no failure, but may explain one.
      case IBV_EVENT_PORT_ERR:
        if (is_own_port) has_lost_port_ = true;
        [[fallthrough]];
      case IBV_EVENT_LID_CHANGE:
      case IBV_EVENT_GID_CHANGE:
        if (is_own_port) trouble_ = ibv_event_type_str(type);
        break;
      default: break;
    }
  }
}

void Device::check_events() {
  const std::lock_guard lock(events_mutex_);
  read_events();
  if (failed_) {
    throw Error(Fault::system,
                fmt::format("the RDMA device {} has failed: {}", port_.device, trouble_),
                "see this host's kernel log");
  }
}

std::string Device::latest_trouble() {
  const std::lock_guard lock(events_mutex_);
  read_events();
  return trouble_;
}

bool Device::is_lost() {
  const std::lock_guard lock(events_mutex_);
  read_events();
  return failed_;
}

void Device::note_failure(std::string_view trouble) {
  const std::lock_guard lock(events_mutex_);
  read_events();
  if (!failed_.exchange(true)) trouble_ = trouble;
}

bool Device::is_active() const noexcept {
  ibv_port_attr attributes{};
  return !failed_ &&
         api_->query_port(context(), static_cast<std::uint8_t>(port_.number), attributes) == 0 &&
         attributes.state == IBV_PORT_ACTIVE;
}

int Device::current_index_of(const Gid& gid) const {
  if (port_.layer == LinkLayer::infiniband) return gid.index;
  std::vector<ibv_gid_entry> table(port_.gid_entries);
  table.resize(
      static_cast<std::size_t>(std::max<ssize_t>(api_->query_gid_table(context(), table), 0)));
  const auto type = gid.type == GidType::roce_v1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
  int index = gid.index;
  for (const ibv_gid_entry& entry : table) {
    if (std::cmp_not_equal(entry.port_num, port_.number) || entry.gid_type != type ||
        !std::ranges::equal(entry.gid.raw, gid.bytes)) {
      continue;
    }
    index = static_cast<int>(entry.gid_index);
    if (index == gid.index) break;
  }
  return index;
}

std::vector<std::uint32_t> Device::stopped_pairs() {
  const std::lock_guard lock(events_mutex_);
  return stopped_pairs_;
}

void Device::await_stop(std::uint32_t pair_number) {
  const auto deadline = std::chrono::steady_clock::now() + kStopTimeout;
  const std::lock_guard lock(events_mutex_);
  for (;;) {
    const bool is_late = std::chrono::steady_clock::now() >= deadline;
    read_events();
    if (!reports_stops_ || std::ranges::count(stopped_pairs_, pair_number) > 0) return;
    reports_stops_ = !is_late;
    pollfd source{event_descriptor(), POLLIN, 0};
    ::poll(&source, 1, 1);
  }
}

void Device::forget_stop(std::uint32_t pair_number) noexcept {
  const std::lock_guard lock(events_mutex_);
  std::erase(stopped_pairs_, pair_number);
}

MemoryRegion::MemoryRegion(const Device& device, const void* data, std::size_t bytes, Access access)
    : region_(device.api().reg_mr(device.domain(), const_cast<void*>(data), bytes,
                                  flags_of(access) | ordering_of(device, access)),
              {&device.api()}),
      data_(static_cast<std::byte*>(const_cast<void*>(data))) {
  if (region_) return;
  const int error_number = errno;
  const std::string action = "register " + format_bytes(bytes);
  if (error_number != EFAULT) device.throw_refusal(action, error_number);
  throw Error(
      Fault::invalid_argument,
      fmt::format("cannot {} on {}: the memory is not accessible", action, device.port().device),
      "check its address, size and protection");
}

MemoryRegion MemoryRegion::on_gpu(const Device& device, const gpu::Allocation& allocation,
                                  const void* data, std::size_t bytes, Access access) {
  MemoryRegion made;
  const std::optional<gpu::DmaBuf> pages = gpu::export_dma_buf(allocation);
  if (!pages) return made;
  const cu::Address address = cu::address_of(data);
  made.data_ = cu::pointer_to(address);
  made.region_ = {
      device.api().reg_dmabuf_mr(device.domain(), address - cu::address_of(pages->base), bytes,
                                 address, pages->descriptor.get(), flags_of(access)),
      {&device.api()}};
  return made;
}

CompletionQueue::CompletionQueue(Device& device, std::size_t entries)
    : device_(&device),
      channel_(device.api().create_comp_channel(device.context()), {&device.api()}) {
  if (!channel_) device.throw_refusal("make a completion channel", errno);
  make_non_blocking(descriptor());
  if (entries > static_cast<std::size_t>(device.limits().max_cqe)) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} cannot queue {} completions, only {}", device.port().device,
                            entries, device.limits().max_cqe),
                "use fewer or shallower queue pairs");
  }
  const int vector = device.settings().local_rank % std::max(device.context()->num_comp_vectors, 1);
  queue_ = {
      device.api().create_cq(device.context(), static_cast<int>(entries), channel_.get(), vector),
      {&device.api()}};
  if (!queue_) device.throw_refusal("make a completion queue", errno);
}

void CompletionQueue::arm() {
  if (const int error = ibv_req_notify_cq(queue_.get(), 0)) {
    device_->throw_refusal("ask for completion events", error);
  }
}

void CompletionQueue::disarm() noexcept {
  VerbsApi& api = device_->api();
  while (api.get_cq_event(channel_.get()) == 0) api.ack_cq_events(queue_.get(), 1);
}

std::span<ibv_wc> CompletionQueue::wait(std::span<ibv_wc> completions,
                                        std::chrono::milliseconds timeout) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + timeout;
  for (;;) {
    if (const auto found = poll(completions); !found.empty()) return found;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return {};

    // A completion that came before arm() raises no event.
    arm();
    if (const auto found = poll(completions); !found.empty()) return found;
    std::array<pollfd, 2> sources{
        {{descriptor(), POLLIN, 0}, {device_->event_descriptor(), POLLIN, 0}}};
    ::poll(sources.data(), sources.size(),
           static_cast<int>(std::min<std::int64_t>(left.count(), INT32_MAX)));
    disarm();
    if (sources[1].revents != 0) device_->check_events();
  }
}

void CompletionQueue::throw_poll_failure() {
  device_->check_events();
  throw Error(Fault::system, "cannot read completions from " + device_->port().device,
              "see this host's kernel log");
}

}  // namespace ringrun::detail
