// The seam between ringrun and rdma-core, where the tests put a strict model of a device.
// Posting and polling need no entry: rdma-core sends them through the context's own table.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transport/verbs/background.hpp"

namespace ringrun::detail {

// Each call behaves as its ibv_* namesake does.
class VerbsApi {
 public:
  virtual ~VerbsApi() = default;

  virtual std::vector<ibv_device*> devices() = 0;
  // How much memory this process may pin; nothing if there is no limit.
  virtual std::optional<std::size_t> locked_limit_bytes() = 0;
  virtual void raise_locked_limit() = 0;  // the soft one to the hard one
  // Whether an interface of this process's network namespace has that IP address.
  virtual bool has_address(const std::string& address) = 0;
  // Before Linux 5.13, a forked child lacks every page that a registration touches.
  virtual bool hides_pinned_pages_from_children() = 0;
  virtual std::string root() = 0;  // what comes before /sys and /dev
  virtual Instant now() = 0;
  virtual std::uint64_t random_number() = 0;
  // As start_background_thread().
  virtual std::unique_ptr<Background> run_in_background(const std::vector<int>& descriptors,
                                                        std::function<Instant()> step) = 0;

  virtual ibv_context* open_device(ibv_device* device) = 0;
  virtual int query_device(ibv_context* context, ibv_device_attr& attributes) = 0;
  virtual int query_port(ibv_context* context, std::uint8_t port, ibv_port_attr& attributes) = 0;
  virtual ssize_t query_gid_table(ibv_context* context, std::span<ibv_gid_entry> entries) = 0;
  // In host order, or nothing if there is no such entry.
  virtual std::optional<std::uint16_t> query_pkey(ibv_context* context, std::uint8_t port,
                                                  int index) = 0;
  virtual int get_async_event(ibv_context* context, ibv_async_event& event) = 0;
  virtual void ack_async_event(ibv_async_event& event) = 0;

  virtual ibv_pd* alloc_pd(ibv_context* context) = 0;
  virtual ibv_mr* reg_mr(ibv_pd* domain, void* data, std::size_t bytes, unsigned access) = 0;
  virtual ibv_mr* reg_dmabuf_mr(ibv_pd* domain, std::uint64_t offset_bytes, std::size_t bytes,
                                std::uint64_t address, int descriptor, unsigned access) = 0;
  virtual ibv_comp_channel* create_comp_channel(ibv_context* context) = 0;
  virtual ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel,
                            int vector) = 0;
  virtual int get_cq_event(ibv_comp_channel* channel) = 0;
  virtual void ack_cq_events(ibv_cq* queue, unsigned events) = 0;
  virtual ibv_srq* create_srq(ibv_pd* domain, ibv_srq_init_attr& attributes) = 0;
  virtual ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr& attributes) = 0;
  virtual int modify_qp(ibv_qp* pair, ibv_qp_attr& attributes, int mask) = 0;
  virtual ibv_ah* create_ah(ibv_pd* domain, ibv_ah_attr& attributes) = 0;

  virtual void destroy(ibv_context* context) noexcept = 0;
  virtual void destroy(ibv_pd* domain) noexcept = 0;
  virtual void destroy(ibv_mr* region) noexcept = 0;
  virtual void destroy(ibv_comp_channel* channel) noexcept = 0;
  virtual void destroy(ibv_cq* queue) noexcept = 0;
  virtual void destroy(ibv_srq* queue) noexcept = 0;
  virtual void destroy(ibv_qp* pair) noexcept = 0;
  virtual void destroy(ibv_ah* route) noexcept = 0;
};

VerbsApi& system_verbs();

struct VerbsDeleter {
  VerbsApi* api = nullptr;

  template <typename Object>
  void operator()(Object* object) const noexcept {
    api->destroy(object);
  }
};

template <typename Object>
using VerbsOwner = std::unique_ptr<Object, VerbsDeleter>;

}  // namespace ringrun::detail
