// The memory that the ranks of a host share: one sparse file with no name, so that a crash leaves
// nothing behind and the size of /dev/shm does not matter. Its ranks are numbered by local rank.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/descriptor.hpp"
#include "base/mapping.hpp"

namespace ringrun::detail {

// Two cache lines, since processors fetch lines in pairs.
inline constexpr std::size_t kSpacingBytes = 128;

// A part of the segment. It is never split or joined, so an offset names one extent for good.
struct Extent {
  std::uint64_t offset_bytes = 0;
  std::uint64_t bytes = 0;
};

struct alignas(kSpacingBytes) LocalRankState {
  // Written once, before any other rank reads them.
  std::uint64_t doorbell;
  std::int32_t pid;
  std::uint64_t token;
  const std::uint64_t* token_address;  // in the owner's memory, to try a cross-memory read on

  std::atomic<std::uint32_t> asleep;

  // What the survivors need if this rank dies. See write_off.cpp.
  std::atomic<bool> is_lost;
  std::atomic<bool> is_among_sleepers;
  alignas(kSpacingBytes) std::atomic<std::uint64_t> unposted_run;  // an UnpostedRun, or 0
};

struct Inbox;

class Segment {
 public:
  static constexpr std::size_t kMeetingBytes = 32;

  static Descriptor create_file();
  Segment(Descriptor file, int local_size);

  int local_size() const noexcept { return local_size_; }
  int descriptor() const noexcept { return file_.get(); }
  LocalRankState& state_of(int index) const noexcept {
    return reinterpret_cast<LocalRankState*>(&header() + 1)[index];
  }
  std::atomic<std::uint32_t>& sleepers() const noexcept { return header().sleepers; }
  Inbox& inbox_of(int index) const noexcept;

  // A fresh extent of zeros, which costs nothing until it is touched.
  Extent reserve(std::uint64_t bytes) const;
  // Optional uses leave half of the file to the others.
  bool has_plenty_for(std::uint64_t bytes) const noexcept;
  Extent reserve_if_plentiful(std::uint64_t bytes) const {
    return has_plenty_for(bytes) ? reserve(bytes) : Extent{};
  }
  // The same fresh extent for each of the `parties`, two or more, that give this key. None waits
  // for another. Its first kMeetingBytes are taken.
  Extent meet(std::uint64_t key, std::uint64_t bytes, int parties) const;
  Mapping map(Extent extent) const;
  void discard(Extent extent) const noexcept;

 private:
  static constexpr std::size_t kMeetingBuckets = 1024;

  struct MeetingBucket {
    std::uint64_t chain_offset_bytes;
    std::uint64_t key;
    std::uint64_t offset_bytes;
    std::atomic<std::int64_t> absent_parties;  // atomic, so that it is stored last
  };

  struct alignas(kSpacingBytes) Header {
    std::atomic<std::uint64_t> reserved_bytes;
    std::atomic<std::uint32_t> sleepers;
    alignas(kSpacingBytes) pthread_mutex_t meetings_lock;
    MeetingBucket meetings[kMeetingBuckets];
  };

  static void prepare_meetings(Header& header) noexcept;
  Header& header() const noexcept { return *reinterpret_cast<Header*>(control_.data()); }

  Descriptor file_;
  int local_size_;
  std::uint64_t file_bytes_ = 0;
  Mapping control_;  // the header, each rank's state, and then their inboxes
  std::size_t inboxes_offset_bytes_ = 0;
};

}  // namespace ringrun::detail
