// An origin's transfers to one target of one window. They are sent in order, by RDMA or as active
// messages, and end in order. To have ended is to be complete at the origin. It is used under the
// engine's lock.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "bindings/mpi/rma/chore.hpp"
#include "bindings/mpi/rma/transfer.hpp"
#include "bindings/mpi/rma/window.hpp"
#include "collectives/journal.hpp"
#include "transport/verbs/remote_access.hpp"

namespace ringrun::detail::mpi::rma {

class Channel final : public Chore, public std::enable_shared_from_this<Channel> {
 public:
  // An origin that has more under way waits, so that its memory stays bounded.
  static constexpr std::uint64_t kMostTransfers = 256;

  Channel(const Window& window, int rank);

  // These queue a transfer, and send what they can.
  void push(Transfer transfer);
  void lock(LockType type);
  void unlock(LockType type);
  void complete();
  // When what is queued has ended, all of it is complete at the target too.
  void flush();

  int rank() const { return rank_; }
  std::uint64_t queued() const { return queued_; }
  std::uint64_t ended() const { return ended_; }
  Wait describe_wait();
  // Fails once for an access that the target has refused, and always once a transfer was dropped.
  void check_refusal();

  // Where an answer's payload belongs, or null if it has to be unpacked.
  std::byte* place_of_answer() { return answered_transfer().result.next_byte(); }
  void take_answer(const Frame& frame);
  void take_holders(const Frame& frame);

  bool advance() override;

 private:
  Transfer& at(std::uint64_t number) { return ring_[number & (ring_.size() - 1)]; }
  void grow_ring();
  bool can_go_by_rdma(const Transfer& transfer) const;
  FrameHeader header_of(const Transfer& transfer) const;

  // These return whether all of it has gone.
  bool send(Transfer& transfer, Link& link);
  bool send_by_rdma(Transfer& transfer);
  bool send_signal(Transfer& transfer, Link& link);
  // These return the bytes of data that one frame dealt with, or 0 for now.
  std::size_t send_run(Transfer& transfer, Link& link);
  std::size_t send_run_list(Transfer& transfer, Link& link);

  void end_transfers(const Link& link);
  bool awaits_answer();
  Transfer& answered_transfer();
  void drop_hopeless_transfers(Interruption why);

  const Window& window_;  // which lasts as long as any transfer
  const int rank_;
  Peer& peer_;
  Chores& chores_;
  Exposure exposure_;
  RemoteAccess* rdma_ = nullptr;

  // Transfers are numbered from 0. ended_ <= sent_ <= queued_.
  std::vector<Transfer> ring_;  // a power of two
  std::uint64_t queued_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t ended_ = 0;
  std::uint64_t answered_ = 0;    // none before it awaits an answer
  std::uint64_t after_gets_ = 0;  // the number that follows the latest get
  std::size_t requested_bytes_ = 0;
  std::unique_ptr<RunList> run_list_;  // of the next frame, if that found the link full

  // What nothing that is queued will show to be in the target's memory.
  bool has_unconfirmed_frames_ = false;
  std::optional<MPI_Count> unconfirmed_write_offset_bytes_;
  std::byte confirmation_{};

  bool awaits_grant_ = false;
  bool has_asked_for_holders_ = false;
  std::vector<int> holders_;
  std::optional<std::uint64_t> refused_address_;
  Interruption reason_for_drops_;
  bool has_given_up_lock_ = false;
};

}  // namespace ringrun::detail::mpi::rma
