// How ranks find the same extent without a message: a hash table of the meetings that some party
// has yet to come to. A bucket holds one itself, so most meetings need no system call. Any others
// are chained through their extents, so there is no limit.
#include <unistd.h>

#include "base/error.hpp"
#include "transport/shm/segment.hpp"

namespace ringrun::detail {
namespace {

// At the start of its extent.
struct ChainedMeeting {
  std::uint64_t next_offset_bytes;  // 0 ends the chain; first, so that its head looks the same
  std::uint64_t key;
  std::int64_t absent_parties;
};

// Each change to the table takes effect with its last store, so a holder that dies spoils nothing.
class TableLock {
 public:
  explicit TableLock(pthread_mutex_t& mutex) : mutex_(mutex) {
    errno = ::pthread_mutex_lock(&mutex_);
    if (errno == EOWNERDEAD) errno = ::pthread_mutex_consistent(&mutex_);
    if (errno != 0) throw_system_error("lock shared memory");
  }
  TableLock(const TableLock&) = delete;
  TableLock& operator=(const TableLock&) = delete;
  ~TableLock() { ::pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t& mutex_;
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

void Segment::prepare_meetings(Header& header) noexcept {
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutex_init(&header.meetings_lock, &attributes);
  ::pthread_mutexattr_destroy(&attributes);
}

Extent Segment::meet(std::uint64_t key, std::uint64_t bytes, int parties) const {
  static_assert(sizeof(ChainedMeeting) <= kMeetingBytes);
  const int file = file_.get();
  const std::size_t index = (key + (key >> 32) * 97) % kMeetingBuckets;
  MeetingBucket& bucket = header().meetings[index];
  const TableLock lock(header().meetings_lock);
  if (bucket.absent_parties > 0 && bucket.key == key) {
    --bucket.absent_parties;
    return {bucket.offset_bytes, round_up(bytes, page_bytes())};
  }
  std::uint64_t link = offsetof(Header, meetings) + index * sizeof bucket;
  for (std::uint64_t offset = bucket.chain_offset_bytes; offset != 0;) {
    auto meeting = read_record<ChainedMeeting>(file, offset);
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
  const Extent extent = reserve(bytes);
  if (bucket.absent_parties == 0) {
    bucket.key = key;
    bucket.offset_bytes = extent.offset_bytes;
    bucket.absent_parties = parties - 1;
    return extent;
  }
  // At the end of the chain, since the others will come to their meetings in this order too.
  write_record(file, extent.offset_bytes, ChainedMeeting{0, key, parties - 1});
  write_record(file, link, extent.offset_bytes);
  return extent;
}

}  // namespace ringrun::detail
