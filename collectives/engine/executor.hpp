// Runs one plan at a time. Each lane does all its actions for a tile, and then for the next.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "collectives/engine/agreement.hpp"
#include "collectives/engine/plan.hpp"

namespace ringrun::detail {

// Stands in for the CPU's copies in a plan that only moves data, where the links can reach the
// buffers and the CPU cannot.
class BufferCopier {
 public:
  // Either end may be in host memory. The two are equal for bytes that a link has put in place.
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes) const = 0;

 protected:
  ~BufferCopier() = default;
};

class Executor {
 public:
  Executor(Group& group, Agreement& agreement)
      : group_(group),
        agreement_(agreement),
        bases_(kUsualRoom),
        operands_(kUsualRoom),
        cursors_(1) {}

  // Every frame and post carries the agreement's signature, and is checked against it.
  void start(const Plan& plan, const std::byte* input, std::byte* output, const Reducer* reducer);
  // For a plan of one lane and one tile, whose first actions have run elsewhere.
  void skip(std::uint32_t actions) noexcept { cursors_[0].index = actions; }
  // For a plan of a call that has one.
  void set_packer(const Packer* packer) noexcept { packer_ = packer; }
  // Until the next start().
  void set_copier(const BufferCopier& copier) noexcept { copier_ = &copier; }
  // For a plan that reaches into peers' buffers.
  void set_peer_buffers(int peer, const std::byte* input, std::byte* output);

  // Goes as far as it can without waiting. Returns true once the buffers are the caller's again.
  bool advance();
  // The same on these first tiles alone, for a plan that does not take the fast path.
  bool advance_up_to(std::size_t tiles);
  std::size_t finished_tiles() const noexcept;
  bool is_sending_from(std::byte* data, std::size_t bytes) {
    return !may_overwrite(&data, 1, bytes, nullptr);
  }

  // Lets advance() poll flags this many times, which is quicker than passes of the wait loop.
  void allow_spins(int spins) noexcept { spins_left_ = spins; }

  // The world ranks that the latest advance() was left waiting for.
  std::vector<int> awaited_ranks() const;
  // Of the plan that is running, if that exchanges banks.
  std::optional<Board::Partner> exchange_partner() const;
  // Whether the latest plan sent any frame by rendezvous.
  bool has_used_rendezvous() const noexcept { return has_used_rendezvous_; }

 private:
  // Enough for any short plan, so that the first one to be taken over allocates nothing.
  static constexpr std::size_t kUsualRoom = 16;

  // How far a lane has come.
  struct Cursor {
    std::size_t tile = 0;
    std::uint32_t index = 0;  // of its action
    std::uint32_t flags_seen = 0;
    std::size_t produced_bytes = 0;
    std::size_t sent_bytes = 0;
    bool builds_frames = false;  // results are written straight into the link's buffer
    bool has_taken_empty_frame = false;
  };

  // Bytes that a link is still reading, and that must not be overwritten yet.
  struct ZeroCopySend {
    const std::byte* data;
    std::size_t bytes;
    const Link* link;
    std::uint64_t number;
  };

  void prepare_lanes();
  bool advance_lane(std::size_t lane, std::size_t tile_limit);
  void select_tile(std::size_t tile) noexcept;
  void finish_rounds();
  bool has_prerequisites_done(const Action& action, std::size_t tile) const noexcept;
  std::byte** resolve(const Action& action, std::size_t offset_bytes) noexcept;
  bool run(const Action& action, Cursor& cursor, std::size_t bytes);
  void run_packing(const Action& action, std::size_t bytes);
  bool may_write_sinks(const Action& action, std::size_t bytes);
  void run_local(const Action& action, std::size_t bytes);
  void combine(std::byte* const* operands, std::size_t sources, std::size_t sinks,
               std::size_t bytes) const;
  bool has_drained();

  // In executor_board.hpp and executor_board.cpp.
  enum class Entry : std::uint8_t { blocked, entered, overflowed };
  Entry enter_board(const Action& action, Cursor& cursor);
  bool await_post(const SlotFlag& awaited, std::uint64_t round);
  bool await_mark(const SlotFlag& awaited, std::uint64_t round);
  void post_flags(const Action& action, std::uint64_t round);
  void finish_round();
  Entry wait_or_overflow();
  bool find_in_overflow(const SlotFlag& awaited, std::uint64_t round);

  // In executor_links.cpp.
  bool run_linked(const Action& action, Cursor& cursor, std::size_t bytes);
  bool pass_empty_frame(const Action& action, Cursor& cursor);
  bool produce(const Action& action, Cursor& cursor, std::size_t bytes);
  bool send_ready(const Action& action, Cursor& cursor, const std::byte* data,
                  std::size_t ready_bytes);
  bool send_copy(Link& link, const FrameHeader& header, const std::byte* data, std::size_t bytes);
  void check_frame(const Action& action, const FrameHeader& header) const;
  bool may_overwrite(std::byte* const* sinks, std::size_t count, std::size_t bytes,
                     const std::byte* copied);
  void drop_ended_zero_copy_sends();

  Group& group_;
  Agreement& agreement_;
  const Plan* plan_ = nullptr;
  const Reducer* reducer_ = nullptr;
  const Packer* packer_ = nullptr;
  const BufferCopier* copier_ = nullptr;
  std::uintptr_t input_ = 0;
  std::uintptr_t output_ = 0;
  bool has_used_rendezvous_ = false;
  int spins_left_ = 0;
  std::vector<std::uintptr_t> bases_;
  std::vector<std::byte*> operands_;
  std::vector<Cursor> cursors_;
  std::vector<ZeroCopySend> zero_copy_sends_;
  Mapping scratch_;
  std::uint64_t first_round_ = 0;  // of the board, for tile 0
  bool has_overflowed_ = false;    // so this plan posts nothing more
  BankId awaited_bank_;            // the latest
};

}  // namespace ringrun::detail
