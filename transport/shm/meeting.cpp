// How ranks find the same extent without a message: a hash table whose chains run through the
// extents that some party has yet to come to. It has no limit, and uses no memory of its own.
#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "transport/shm/segment.hpp"

namespace ringrun::detail {
namespace {

// At the start of its extent.
struct Meeting {
  std::uint64_t
      next_offset_bytes;  // 0 ends the chain; first, so that a chain's head looks the same
  std::uint64_t key;
  std::int64_t absent_parties;
};

// The kernel's lock, since that is released when its holder dies.
class ChainLock {
 public:
  ChainLock(int file, off_t offset_bytes) : file_(file), offset_bytes_(offset_bytes) {
    // Deadlock detection does not tell threads apart, so a lock on a user's file can mislead it.
    while (!set(F_WRLCK)) {
      if (errno != EINTR && errno != EDEADLK) throw_system_error("lock shared memory");
    }
  }
  ChainLock(const ChainLock&) = delete;
  ChainLock& operator=(const ChainLock&) = delete;
  ~ChainLock() { set(F_UNLCK); }

 private:
  bool set(short type) const noexcept {
    struct flock range {};
    range.l_type = type;
    range.l_start = offset_bytes_;
    range.l_len = 1;
    return ::fcntl(file_, F_SETLKW, &range) == 0;
  }

  int file_;
  off_t offset_bytes_;
};

template <typename Record>
Record read_record(int file, std::uint64_t offset_bytes) {
  Record record{};
  if (::pread(file, &record, sizeof record, off_t(offset_bytes)) != sizeof record)
    throw_system_error("read shared memory");
  return record;
}

template <typename Record>
void write_record(int file, std::uint64_t offset_bytes, const Record& record) {
  if (::pwrite(file, &record, sizeof record, off_t(offset_bytes)) != sizeof record)
    throw_system_error("write shared memory", "check the free memory");
}

}  // namespace

Extent Segment::meet(std::uint64_t key, std::uint64_t bytes, int parties) const {
  static_assert(sizeof(Meeting) <= kMeetingBytes);
  const int file = file_.get();
  const std::uint64_t head = offsetof(Header, meetings) +
                             (key + (key >> 32) * 97) % kMeetingChains * sizeof(std::uint64_t);
  const ChainLock lock(file, off_t(head));
  std::uint64_t link = head;
  for (auto offset = read_record<std::uint64_t>(file, head); offset != 0;) {
    auto meeting = read_record<Meeting>(file, offset);
    if (meeting.key != key) {
      link = std::exchange(offset, meeting.next_offset_bytes);
      continue;
    }
    if (--meeting.absent_parties > 0) {
      write_record(file, offset, meeting);
    } else {
      write_record(file, link, meeting.next_offset_bytes);
    }
    return {offset, round_up(bytes, page_bytes())};
  }
  // At the end of the chain, since the others will come to their meetings in this order too.
  const Extent extent = reserve(bytes);
  write_record(file, extent.offset_bytes, Meeting{0, key, parties - 1});
  write_record(file, link, extent.offset_bytes);
  return extent;
}

}  // namespace ringrun::detail
