// A plan is one rank's schedule with sizes filled in, flattened so that running it needs no lookup.
// It holds no pointer to a caller's buffer, and does not grow with the message.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "collectives/engine/board.hpp"
#include "collectives/engine/operation.hpp"
#include "collectives/journal.hpp"
#include "collectives/locality.hpp"
#include "collectives/schedule.hpp"
#include "transport/messaging/messenger.hpp"

namespace ringrun::detail {

// The ranks of a communicator, and the ways to reach them.
struct Group {
  std::uint64_t context = 0;
  int rank = 0;
  std::vector<int> world_ranks;
  std::vector<int> host_of_rank;       // numbered from 0, with no gaps
  std::vector<Locality> localities{};  // of each rank, or empty
  Messenger* messenger = nullptr;
  bool has_boards = false;       // the ranks of each host share memory; the same on all ranks
  std::shared_ptr<Board> board;  // of this host, if it has other ranks
  std::vector<int> board_ranks;  // its members, in order
  SharedHeap* heap = nullptr;    // if all ranks share memory

  int size() const noexcept { return static_cast<int>(world_ranks.size()); }
};

// The addresses that change from call to call and from tile to tile. After these come two for each
// peer whose buffers are mapped, then each lane's own data bank and each post that it awaits.
enum Base : std::uint32_t { kInputBase, kOutputBase, kScratchBase, kFlagBase, kPeerBases };

struct Location {
  std::uint32_t base = kInputBase;
  std::ptrdiff_t offset_bytes = 0;
};

struct SlotFlag {
  std::uint32_t offset_bytes = 0;
  int member = 0;
  int world_rank = 0;
  bool names_bank = false;                           // or else it holds the data itself
  std::optional<std::uint32_t> mark_offset_bytes{};  // if it is on the roster too
  // For one that is awaited: the base that receives the address of the bank or the data.
  std::uint32_t base = 0;
  // Added to the address of a post in the overflow, to give the base in its place.
  std::ptrdiff_t overflow_shift_bytes = 0;
};

// The action at `index` among all of the plan's, which belongs to `lane`.
struct Prerequisite {
  std::uint32_t lane = 0;
  std::uint32_t index = 0;
};

// A buffer behind a Packer is read and written through scratch, by actions of their own.
enum class Packing : std::uint8_t { none, packs, unpacks };

// One chunk of a step, or several that lie side by side.
struct Action {
  static constexpr std::uint32_t kNoLink = UINT32_MAX;

  std::size_t bytes = 0;  // over all tiles

  // In Plan::locations, the sources and then the sinks. A link has an entry only as a source.
  std::uint32_t first_location = 0;
  std::uint32_t sources = 0;
  std::uint32_t sinks = 0;
  std::uint32_t link_source = kNoLink;

  // In Plan::flags, those to wait for and then those to post.
  std::uint32_t first_flag = 0;
  std::uint32_t awaited_flags = 0;
  std::uint32_t posted_flags = 0;
  bool opens_round = false;  // it posts, or uses this rank's data bank
  std::uint32_t own_bank_base = 0;

  std::uint32_t first_prerequisite = 0;
  std::uint32_t prerequisites = 0;

  Stream* from = nullptr;
  Stream* to = nullptr;
  // The receiver will reduce this data, so it has no buffer to receive it into directly.
  bool sends_partial_result = false;
  // It sends from scratch or a board that will soon be reused, and so may not leave that to the
  // link.
  bool always_builds_frames = false;
  Packing packing = Packing::none;
  std::uint64_t step_bytes = 0;  // over all chunks and tiles; both ends of a stream compare it
  // In tiles from this offset on, the step has no bytes left. Its first action then sends an empty
  // frame, because the schedule relies on messages to order its steps.
  std::size_t empty_from_bytes = SIZE_MAX;
};

struct Plan {
  CallFacts facts;
  std::string_view algorithm;
  bool synchronizes = true;  // once it ends, every rank is known to have made the call
  // Set if partial results travel that need kernels of their own. The averager then runs the call.
  bool needs_averager = false;
  bool is_sparse = false;  // a SparseCall comes first

  std::size_t tiles = 1;
  std::size_t tile_bytes = 0;
  // A buffer that is a Window holds only some tiles, in a ring.
  std::size_t input_tile_mask = SIZE_MAX;
  std::size_t output_tile_mask = SIZE_MAX;
  std::size_t element_bytes = 1;
  std::size_t frame_unit_bytes = 1;  // frames hold whole elements, unless these are huge
  std::size_t long_frame_bytes = 0;  // overrides a peer's lower limit on a frame's length
  bool has_private_counts = false;   // so ranks differ in `tiles`, and only the first can be empty
  bool takes_fast_path = false;      // one lane, one tile, no links and no packing
  bool uses_board = false;
  std::size_t bank_bytes = 0;    // what a round asks of this rank's data banks
  bool exchanges_banks = false;  // see Board::exchange_bank_for
  bool uses_roster = false;
  Board::Readers* readers = nullptr;
  std::size_t scratch_bank_bytes = 0;
  std::size_t scratch_banks = 1;
  std::size_t least_window_bytes = 0;
  bool posts_only_input = false;  // each post is a plain copy of the input's chunk of that number
  bool posts_one_copy = false;    // its only post is a plain copy of the rank's own memory
  // Set if the input, or that memory, may then go to the board's overflow.
  std::optional<std::size_t> overflow_bytes;
  Location overflow_source;
  std::size_t most_operands = 0;
  std::uint32_t bases = kPeerBases;

  std::vector<Action> actions;
  std::vector<std::uint32_t> lane_starts;  // and after them, the number of actions
  std::vector<Location> locations;
  std::vector<SlotFlag> flags;
  std::vector<Prerequisite> prerequisites;
  std::vector<Peer*> peers;  // that its links lead to

  std::size_t lanes() const noexcept { return lane_starts.size() - 1; }
};

// All ranks must give the same last two. Two ranks may exchange banks if each only reads the
// other's.
Plan make_plan(const RankSchedule& schedule, const Call& call, Group& group,
               std::size_t most_tile_bytes, bool may_exchange_banks = false);

}  // namespace ringrun::detail
