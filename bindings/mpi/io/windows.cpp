#include "bindings/mpi/io/windows.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/mapping.hpp"

namespace ringrun::detail::mpi::io {

Placement::Placement(const Comm& comm) : ranks(comm.size) {
  std::unordered_map<int, int> ranks_on_host;
  std::vector<int> place_on_host(comm.size);
  for (int rank = 0; rank < comm.size; ++rank) {
    place_on_host[rank] = ranks_on_host[ringrun_host_index(comm.native, rank)]++;
  }
  shape = {comm.size, static_cast<int>(ranks_on_host.size())};
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::stable_sort(ranks, {}, [&](int rank) { return place_on_host[rank]; });
}

// Windows of whole stripes keep two aggregators off one lock of a parallel file system. A short
// access gets shorter windows, so that all aggregators have work.
Windows::Windows(const Placement& placement, const Tuning& tuning, ByteRange hull)
    : aggregators_(std::span(placement.ranks).first(tuning.aggregators)) {
  const MPI_Count share_bytes = (hull.bytes() - 1) / tuning.aggregators + 1;
  bytes_ = std::min<MPI_Count>(tuning.window_bytes, round_up(share_bytes, tuning.stripe_bytes));
  if (bytes_ > tuning.stripe_bytes) bytes_ -= bytes_ % tuning.stripe_bytes;
}

}  // namespace ringrun::detail::mpi::io
