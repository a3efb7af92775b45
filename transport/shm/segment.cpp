#include "transport/shm/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "transport/shm/inbox.hpp"

namespace ringrun::detail {
namespace {

constexpr std::uint64_t kLargestFileBytes = std::uint64_t{1} << 62;

[[noreturn]] void throw_segment_full() {
  throw Error(Fault::out_of_memory, "the host's shared memory has reached the limit on file size",
              "raise it with `ulimit -f unlimited`");
}

}  // namespace

Descriptor Segment::create_file() {
  Descriptor file =
      Descriptor::checked(::memfd_create("ringrun", MFD_CLOEXEC), "create shared memory");
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);  // passing it would raise SIGXFSZ
  const auto bytes = static_cast<off_t>(std::min<std::uint64_t>(kLargestFileBytes, limit.rlim_cur));
  if (::ftruncate(file.get(), bytes) != 0) throw_system_error("size shared memory");
  if (std::cmp_less(bytes, sizeof(Header))) throw_segment_full();
  const Mapping header = Mapping::shared(file.get(), 0, sizeof(Header));
  prepare_meetings(*reinterpret_cast<Header*>(header.data()));
  return file;
}

Segment::Segment(Descriptor file, int local_size)
    : file_(std::move(file)), local_size_(local_size) {
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0) throw_system_error("inspect shared memory");
  file_bytes_ = status.st_size;
  const std::size_t count = local_size;
  inboxes_offset_bytes_ = round_up(sizeof(Header) + count * sizeof(LocalRankState), page_bytes());
  const std::size_t control_bytes =
      round_up(inboxes_offset_bytes_ + count * sizeof(Inbox), page_bytes());
  if (control_bytes > file_bytes_) throw_segment_full();
  control_ = map({0, control_bytes});
}

Inbox& Segment::inbox_of(int index) const noexcept {
  return reinterpret_cast<Inbox*>(control_.data() + inboxes_offset_bytes_)[index];
}

Extent Segment::reserve(std::uint64_t bytes) const {
  const std::uint64_t heap_start = control_.size();
  const std::uint64_t heap_bytes = (file_bytes_ - heap_start) / page_bytes() * page_bytes();
  std::uint64_t taken = header().reserved_bytes.load(std::memory_order_relaxed);
  const std::uint64_t whole_pages = round_up(bytes, page_bytes());
  do {
    if (bytes > heap_bytes - taken) throw_segment_full();
  } while (!header().reserved_bytes.compare_exchange_weak(taken, taken + whole_pages));
  return {heap_start + taken, whole_pages};
}

bool Segment::has_plenty_for(std::uint64_t bytes) const noexcept {
  const std::uint64_t end =
      control_.size() + header().reserved_bytes.load(std::memory_order_relaxed);
  return end + bytes <= file_bytes_ / 2;
}

Mapping Segment::map(Extent extent) const {
  return Mapping::shared(file_.get(), extent.offset_bytes, extent.bytes);
}

void Segment::discard(Extent extent) const noexcept {
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(extent.offset_bytes), static_cast<off_t>(extent.bytes));
}

}  // namespace ringrun::detail
