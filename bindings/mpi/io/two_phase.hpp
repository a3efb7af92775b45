// Collective reads and writes. Where the ranks' ranges interleave, aggregators exchange the data
// with them, and access the file in long pieces. A round is:
//
//   1. An all-to-all of notices: what each rank has in each window, and how the last round went.
//   2. Each rank sends an aggregator the layout of its share. The data goes the same way or back,
//      straight between the window and the rank's stream, in which a share is contiguous.
//   3. The aggregators write. In a read, they use the disk before they send.
//
// The next round starts at the lowest offset that any rank has left, so empty windows cost nothing.
#pragma once

#include <deque>

#include "bindings/mpi/io/access.hpp"
#include "bindings/mpi/io/aggregator.hpp"
#include "bindings/mpi/io/disk_jobs.hpp"
#include "bindings/mpi/io/windows.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi::io {

// A file has one, whose memory serves one call after another.
class TwoPhase {
 public:
  TwoPhase(Comm& comm, const Placement& placement) : comm_(comm), placement_(placement) {}

  // Collective. What it leaves of the access is for the rank to transfer alone, if `goes_on`.
  Task transfer(Access& access, DiskRunner& disk, bool& goes_on);
  // Of the call under way, if it awaits any.
  std::optional<Wait> describe_messages() const;

 private:
  struct Intent {
    ByteRange hull;
    Direction direction;
    int ascends;
  };
  struct Notice {
    MPI_Count runs = 0;  // of the sender's share in the receiver's window
    MPI_Count bytes = 0;
    MPI_Offset next_offset = 0;  // of the sender's first byte after this round
    int error_number = 0;        // of the sender's last window, if the receiver had a share in it
    int was_worthwhile = 0;      // whether that window was shared, or well filled
  };
  // What one rank has in one window.
  struct Share {
    int peer;  // the aggregator, or at the aggregator the rank
    std::size_t first_run;
    std::size_t runs;
    MPI_Count bytes;
    MPI_Count place_bytes = 0;   // in the rank's data of this round
    Request* request = nullptr;  // that receives it, in a read
  };
  struct Shares {
    std::vector<Share> all;
    std::vector<Runs> runs;
    MPI_Count bytes = 0;

    void clear();
    std::span<Runs> layout_of(const Share& share) {
      return std::span(runs).subspan(share.first_run, share.runs);
    }
  };

  std::optional<ByteRange> hull_to_aggregate();
  void cut_shares(ViewCursor& cursor, MPI_Offset round_end);
  void write_notices(MPI_Offset next_offset);
  void read_notices();
  void begin_layouts();
  Task write_round(DiskRunner& disk);
  Task read_round(DiskRunner& disk);
  Task use_disk(DiskRunner& disk);
  const Share& share_kept_here() const;
  Request& next_request();
  Task end_requests(std::size_t count);

  Comm& comm_;
  const Placement& placement_;
  Aggregator aggregator_;
  std::vector<Intent> intents_;
  std::vector<Notice> notices_out_;
  std::vector<Notice> notices_in_;
  std::deque<Request> requests_;
  std::size_t requests_begun_ = 0;
  std::size_t requests_ended_ = 0;

  // Of the call. A rank that fails, or reads the end of the file, goes on only as an aggregator.
  Access* access_ = nullptr;
  Windows windows_;
  std::optional<MpiError> failure_;
  bool has_met_end_ = false;

  // Of the round.
  Shares own_;
  Shares guests_;
  const std::byte* data_ = nullptr;  // of a write
  std::byte* room_ = nullptr;        // of a read
  MPI_Offset loaded_end_ = 0;        // see Aggregator::load
  int error_number_ = 0;             // of this rank's window
};

}  // namespace ringrun::detail::mpi::io
