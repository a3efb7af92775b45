#include <endian.h>
#include <linux/capability.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/error.hpp"
#include "base/net/interfaces.hpp"
#include "transport/verbs/api.hpp"
#include "transport/verbs/survey.hpp"

namespace ringrun::detail {
namespace {

// The kernel honours CAP_IPC_LOCK only outside user namespaces.
bool may_lock_without_limit() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return false;
  if ((sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)) == 0) return false;

  std::FILE* map = std::fopen("/proc/self/uid_map", "re");
  if (map == nullptr) return true;  // a kernel without user namespaces
  unsigned long mapped_users = 0;
  const bool is_identity = std::fscanf(map, "%*u %*u %lu", &mapped_users) == 1;
  std::fclose(map);
  return is_identity && mapped_users == UINT32_MAX;
}

std::vector<ibv_device*> list_devices() {
  if (::access("/sys/class/infiniband_verbs", F_OK) != 0) return {};
  // Older kernels give a parent that forks fresh copies of pages that the device goes on using.
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();

  // The list is never freed, since that would invalidate the devices that are not open.
  static ibv_device** const list = ibv_get_device_list(nullptr);
  std::vector<ibv_device*> devices;
  for (ibv_device** entry = list; entry != nullptr && *entry != nullptr; ++entry) {
    devices.push_back(*entry);
  }
  return devices;
}

class SystemVerbs final : public VerbsApi {
 public:
  std::vector<ibv_device*> devices() override { return list_devices(); }
  std::optional<std::size_t> locked_limit_bytes() override { return detail::locked_limit_bytes(); }
  void raise_locked_limit() override {
    rlimit limit{};
    if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_MEMLOCK, &limit);
  }
  bool has_address(const std::string& address) override { return is_own_address(address); }
  bool hides_pinned_pages_from_children() override {
    return ibv_is_fork_initialized() == IBV_FORK_ENABLED;
  }
  std::string root() override { return {}; }
  Instant now() override { return Instant::clock::now(); }
  std::uint64_t random_number() override {
    std::uint64_t number = 0;
    if (::getrandom(&number, sizeof number, 0) < 0) throw_system_error("draw a random number");
    return number;
  }
  std::unique_ptr<Background> run_in_background(const std::vector<int>& descriptors,
                                                std::function<Instant()> step) override {
    return start_background_thread(descriptors, std::move(step));
  }

  ibv_context* open_device(ibv_device* device) override { return ibv_open_device(device); }
  int query_device(ibv_context* context, ibv_device_attr& attributes) override {
    return ibv_query_device(context, &attributes);
  }
  int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr& attributes) override {
    return ibv_query_port(context, port, &attributes);
  }
  ssize_t query_gid_table(ibv_context* context, std::span<ibv_gid_entry> entries) override {
    return ibv_query_gid_table(context, entries.data(), entries.size(), 0);
  }
  std::optional<std::uint16_t> query_pkey(ibv_context* context, std::uint8_t port,
                                          int index) override {
    __be16 key = 0;
    if (ibv_query_pkey(context, port, index, &key) != 0) return {};
    return be16toh(key);
  }
  int get_async_event(ibv_context* context, ibv_async_event& event) override {
    return ibv_get_async_event(context, &event);
  }
  void ack_async_event(ibv_async_event& event) override { ibv_ack_async_event(&event); }

  ibv_pd* alloc_pd(ibv_context* context) override { return ibv_alloc_pd(context); }
  ibv_mr* reg_mr(ibv_pd* domain, void* data, std::size_t bytes, unsigned access) override {
    return ibv_reg_mr(domain, data, bytes, access);
  }
  ibv_mr* reg_dmabuf_mr(ibv_pd* domain, std::uint64_t offset_bytes, std::size_t bytes,
                        std::uint64_t address, int descriptor, unsigned access) override {
    return ibv_reg_dmabuf_mr(domain, offset_bytes, bytes, address, descriptor, int(access));
  }
  ibv_comp_channel* create_comp_channel(ibv_context* context) override {
    return ibv_create_comp_channel(context);
  }
  ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel,
                    int vector) override {
    return ibv_create_cq(context, entries, nullptr, channel, vector);
  }
  int get_cq_event(ibv_comp_channel* channel) override {
    ibv_cq* queue = nullptr;
    void* user_context = nullptr;
    return ibv_get_cq_event(channel, &queue, &user_context);
  }
  void ack_cq_events(ibv_cq* queue, unsigned events) override { ibv_ack_cq_events(queue, events); }
  ibv_srq* create_srq(ibv_pd* domain, ibv_srq_init_attr& attributes) override {
    return ibv_create_srq(domain, &attributes);
  }
  ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr& attributes) override {
    return ibv_create_qp(domain, &attributes);
  }
  int modify_qp(ibv_qp* pair, ibv_qp_attr& attributes, int mask) override {
    return ibv_modify_qp(pair, &attributes, mask);
  }
  ibv_ah* create_ah(ibv_pd* domain, ibv_ah_attr& attributes) override {
    return ibv_create_ah(domain, &attributes);
  }

  void destroy(ibv_context* context) noexcept override { ibv_close_device(context); }
  void destroy(ibv_pd* domain) noexcept override { ibv_dealloc_pd(domain); }
  void destroy(ibv_mr* region) noexcept override { ibv_dereg_mr(region); }
  void destroy(ibv_comp_channel* channel) noexcept override { ibv_destroy_comp_channel(channel); }
  void destroy(ibv_cq* queue) noexcept override { ibv_destroy_cq(queue); }
  void destroy(ibv_srq* queue) noexcept override { ibv_destroy_srq(queue); }
  void destroy(ibv_qp* pair) noexcept override { ibv_destroy_qp(pair); }
  void destroy(ibv_ah* route) noexcept override { ibv_destroy_ah(route); }
};

}  // namespace

VerbsApi& system_verbs() {
  // Never destroyed: a runtime in a static variable may outlive any other static.
  static auto* const api = new SystemVerbs;
  return *api;
}

std::optional<std::size_t> locked_limit_bytes() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  if (may_lock_without_limit()) return {};
  return limit.rlim_cur;
}

}  // namespace ringrun::detail
