#include "bindings/mpi/io/block_io.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/mapping.hpp"
#include "base/text.hpp"

namespace ringrun::detail::mpi::io {
namespace {

struct ClusterLimits {
  std::size_t blocks;
  MPI_Count pair_bytes;  // two neighbours and their gap
  MPI_Count bytes;
};

constexpr ClusterLimits kSingleBlocks{1, 0, 0};
constexpr ClusterLimits kSievedCluster{64 * kKiB, 32 * kKiB, kMiB};
constexpr ClusterLimits kMappedCluster{IOV_MAX, 2 * kKiB, kMiB};
constexpr std::size_t kLeastMappedBlocks = 32;

// Divides a layout into clusters of ascending blocks. Blocks that touch become one.
class Clusters {
 public:
  Clusters(std::span<const Runs> layout, ClusterLimits limits) : layout_(layout), limits_(limits) {
    take_block();
  }

  // Empty at the end.
  std::span<const ByteRange> next() {
    cluster_.clear();
    for (; !block_.is_empty() && (cluster_.empty() || block_fits()); take_block()) {
      cluster_.push_back(block_);
    }
    return cluster_;
  }

 private:
  bool block_fits() const {
    return cluster_.size() < limits_.blocks && block_.first >= cluster_.back().end &&
           block_.end - cluster_.back().first <= limits_.pair_bytes &&
           block_.end - cluster_.front().first <= limits_.bytes;
  }

  void take_block() {
    block_ = {};
    while (!layout_.empty()) {
      const ByteRange following = block_of(layout_.front(), repeat_);
      if (block_.is_empty()) block_ = {following.first, following.first};
      if (following.first != block_.end) return;
      block_.end = following.end;
      if (++repeat_ < layout_.front().repeats) continue;
      repeat_ = 0;
      layout_ = layout_.subspan(1);
    }
  }

  std::span<const Runs> layout_;
  MPI_Count repeat_ = 0;
  ClusterLimits limits_;
  ByteRange block_;  // the first that is in no cluster yet
  std::vector<ByteRange> cluster_;
};

// The kernel does the copying, so a full disk or a truncated file gives a short count and no
// SIGBUS. Returns whether all was written. If not, plain writes can repeat it and find the cause.
bool try_write_mapped(Storage& storage, std::span<const ByteRange> cluster, const std::byte* packed,
                      MPI_Count bytes) {
  // A store past the end of the file would be lost, so the last block extends the file first.
  const ByteRange last = cluster.back();
  storage.write(packed + bytes - last.bytes(), last);

  const auto page = static_cast<MPI_Offset>(page_bytes());
  const MPI_Offset start = cluster.front().first / page * page;
  Mapping mapping;
  try {
    mapping = Mapping::shared(storage.descriptor(), start, last.end - start);
  } catch (const Error&) {
    return false;
  }
  std::vector<iovec> targets;
  targets.reserve(cluster.size());
  for (const ByteRange& block : cluster) {
    targets.push_back({mapping.data() + (block.first - start), std::size_t(block.bytes())});
  }
  const iovec source{const_cast<std::byte*>(packed), std::size_t(bytes)};
  return ::process_vm_readv(::getpid(), targets.data(), targets.size(), &source, 1, 0) == bytes;
}

bool is_one_block(std::span<const Runs> layout) {
  return layout.size() == 1 && layout.front().repeats == 1;
}

MPI_Count bytes_in(std::span<const ByteRange> cluster) {
  MPI_Count bytes = 0;
  for (const ByteRange& block : cluster) bytes += block.bytes();
  return bytes;
}

MPI_Count read_sieved(Storage& storage, std::span<const ByteRange> cluster, std::byte* packed,
                      std::vector<std::byte>& sieve) {
  const ByteRange hull{cluster.front().first, cluster.back().end};
  if (std::ssize(sieve) < hull.bytes()) sieve.resize(hull.bytes());
  const MPI_Offset end = hull.first + storage.read(sieve.data(), hull);
  MPI_Count total = 0;
  for (const ByteRange& block : cluster) {
    if (block.first >= end) break;
    const MPI_Count bytes = std::min(block.end, end) - block.first;
    std::memcpy(packed + total, sieve.data() + (block.first - hull.first), bytes);
    total += bytes;
  }
  return total;
}

}  // namespace

void write_blocks(Storage& storage, std::span<const Runs> layout, const std::byte* packed,
                  bool may_map) {
  if (is_one_block(layout)) return storage.write(packed, hull_of(layout.front()));
  may_map = may_map && storage.file_system() == Storage::FileSystem::local;
  Clusters clusters(layout, may_map ? kMappedCluster : kSingleBlocks);
  for (auto cluster = clusters.next(); !cluster.empty(); cluster = clusters.next()) {
    if (may_map && cluster.size() >= kLeastMappedBlocks) {
      const MPI_Count bytes = bytes_in(cluster);
      may_map = try_write_mapped(storage, cluster, packed, bytes);
      if (may_map) {
        packed += bytes;
        continue;
      }
    }
    for (const ByteRange& block : cluster) {
      storage.write(packed, block);
      packed += block.bytes();
    }
  }
}

MPI_Count read_blocks(Storage& storage, std::span<const Runs> layout, std::byte* packed,
                      bool may_sieve) {
  if (is_one_block(layout)) return storage.read(packed, hull_of(layout.front()));
  Clusters clusters(layout, may_sieve ? kSievedCluster : kSingleBlocks);
  std::vector<std::byte> sieve;
  MPI_Count total = 0;
  for (auto cluster = clusters.next(); !cluster.empty(); cluster = clusters.next()) {
    const MPI_Count bytes = cluster.size() == 1
                                ? storage.read(packed + total, cluster.front())
                                : read_sieved(storage, cluster, packed + total, sieve);
    total += bytes;
    if (bytes < bytes_in(cluster)) break;
  }
  return total;
}

}  // namespace ringrun::detail::mpi::io
