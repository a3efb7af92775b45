// A reliable connection. Each end makes one, sends address() to the other by some other way and
// calls connect(). Neither may post a send until it knows that both have connected.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "transport/verbs/address.hpp"
#include "transport/verbs/device.hpp"
#include "transport/verbs/remote_access.hpp"

namespace ringrun::detail {

struct QueuePairShape {
  // An entry of the send queue is free only once its completion, or a later one, has been polled.
  std::uint32_t send_depth = 64;
  std::uint32_t receive_depth = 1;
  std::uint32_t gather_spans = 1;
  std::uint32_t inline_bytes = 0;  // at most: see QueuePair::inline_bytes()
  bool peer_may_write = true;
  bool peer_may_read = true;
  // Whether a send that finds no receive posted tries again for ever, or fails.
  bool waits_for_receives = false;
  double timeout_seconds = 8;  // for which a request is tried, unless the settings say otherwise
  ibv_srq* shared_receives = nullptr;  // with a receive depth of 0
};

struct SendRequest {
  std::uint64_t id = 0;  // a failed request completes with it, even if not signalled
  ibv_wr_opcode opcode = IBV_WR_SEND;
  std::span<ibv_sge> spans;     // none of them empty; at most path().max_message_bytes in all
  RemoteMemory remote;          // for writes and reads
  std::uint32_t immediate = 0;  // in host order
  bool signalled = true;
  bool is_inline = false;  // else the spans are in use until the completion
};

inline bool has_immediate(ibv_wr_opcode opcode) noexcept {
  return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

// Whether the same request could succeed on another connection.
bool is_failure_of_path(ibv_wc_status status) noexcept;

// All but the fields of a queue pair.
QueuePairAddress address_of(const Device& device, std::string_view local_address);
ibv_ah_attr route_of(const Device& device, const Path& path);
// "rxe0 port 1 (GID 1, 10.0.0.1, RoCE v2) to rxe0 port 1 (GID 3, 10.0.0.2, RoCE v2), MTU 1024"
std::string describe_path(const QueuePairAddress& local, const QueuePairAddress& remote,
                          const Path& path);
std::string_view reachability_remedy(const Path& path);

// One thread uses it at a time. Destroying it ends the device's access to memory on its behalf.
class QueuePair {
 public:
  // `local_address` is the numeric IP address from which TCP reached the peer, if that is known.
  QueuePair(Device& device, CompletionQueue& completions, const QueuePairShape& shape,
            std::string_view local_address = {});

  std::string address() const { return local_.text(); }
  // Throws Fault::invalid_argument for a malformed address.
  void connect(std::string_view peer_address);
  int try_connect(QueuePairAddress remote);  // returns the device's error number

  Device& device() const noexcept { return *device_; }
  ibv_qp* get() const noexcept { return pair_.get(); }
  const QueuePairAddress& local() const noexcept { return local_; }
  std::uint32_t number() const noexcept { return local_.number; }
  std::uint32_t inline_bytes() const noexcept { return inline_bytes_; }
  const Path& path() const noexcept { return path_; }  // after connect()

  void post(const SendRequest& request);
  // Allowed before connect(). An empty span serves a write with an immediate.
  void post_receive(std::uint64_t id, ibv_sge span);

  std::string describe() const;
  // A failed completion in a few words, with what the device has reported.
  std::string cause_of(const ibv_wc& completion) const;
  // A failed completion in plain words, with a remedy. `peer_name` is such as "rank 2 (h2)".
  // Report a connection's first failure: those after it only say that they were flushed.
  Error failure(const ibv_wc& completion, std::string_view peer_name, int culprit = kNoRank) const;

  // Moves it to the error state, in which its requests are flushed. Returns whether it could.
  bool stop();
  // Destroys the queue pair early. Only describe() and failure() may follow.
  void close() noexcept { pair_.reset(); }

 private:
  bool try_create(CompletionQueue& completions, const QueuePairShape& shape,
                  std::uint32_t inline_bytes);
  void create(CompletionQueue& completions, const QueuePairShape& shape);
  int move_to(ibv_qp_attr& attributes, int mask);  // returns an error number
  [[noreturn]] void throw_post_failure(int error_number) const;

  Device* device_;
  VerbsOwner<ibv_qp> pair_;
  std::uint32_t inline_bytes_ = 0;
  bool waits_for_receives_;
  double timeout_seconds_;
  QueuePairAddress local_;
  QueuePairAddress remote_;
  Path path_;
};

}  // namespace ringrun::detail
