#include "runtime/trace/trace_ring.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>

#include "base/text.hpp"

namespace ringrun::detail {

struct TraceRing::Slot {
  std::atomic<std::uint64_t> number;  // 0 while the event is being written
  TraceEvent event;
};

std::int64_t trace_clock_ns() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The header has the room of one slot.
std::size_t TraceRing::bytes_for(std::size_t capacity) noexcept {
  return round_up((capacity + 1) * sizeof(Slot), page_bytes());
}

std::atomic<std::uint64_t>& TraceRing::header() const noexcept {
  return reinterpret_cast<Slot*>(memory_.data())->number;
}

TraceRing::Slot& TraceRing::slot_of(std::uint64_t number) const noexcept {
  return reinterpret_cast<Slot*>(memory_.data())[1 + (number - 1) % capacity_];
}

Descriptor TraceRing::make_file(int rings, std::size_t capacity) {
  constexpr std::string_view kAction = "make the trace's file in memory";
  constexpr std::string_view kRemedy = "check the free memory and `ulimit -f`";
  const std::size_t bytes = rings * bytes_for(capacity);
  // Past this limit, ftruncate raises a fatal signal.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
    throw_system_error(kAction, kRemedy, EFBIG);
  Descriptor file(::memfd_create("ringrun-trace", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) != 0) {
    throw_system_error(kAction, kRemedy);
  }
  return file;
}

TraceRing::TraceRing(const Descriptor& file, int index, std::size_t capacity)
    : memory_(Mapping::shared(file.get(), index * bytes_for(capacity), bytes_for(capacity))),
      capacity_(capacity) {}

std::string TraceRing::address(const Descriptor& file, int inherited_number, int index,
                               std::size_t capacity) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) throw_system_error("examine the trace's file in memory");
  return fmt::format("{}:{}:{}:{}:{}:{}:{}", inherited_number, ::getpid(), file.get(),
                     status.st_dev, status.st_ino, index, capacity);
}

// If a wrapper has closed the inherited descriptor, the daemon's is opened through /proc.
TraceRing TraceRing::open(std::string_view address) {
  const std::vector<std::string_view> parts = split(address, ':');
  if (parts.size() != 7) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} cannot be {}", kTraceRingVariable, quote(address)),
                "leave that variable to the launcher");
  }
  const auto number = [&parts](std::size_t place, std::int64_t least) {
    return static_cast<int>(parse_integer(parts[place], kTraceRingVariable, least, INT32_MAX));
  };
  const int index = number(5, 0);
  const std::size_t capacity = number(6, 1);
  const auto is_the_file = [&](const struct stat& status) {
    return std::to_string(status.st_dev) == parts[3] && std::to_string(status.st_ino) == parts[4] &&
           status.st_size / bytes_for(capacity) > static_cast<std::size_t>(index);
  };
  const std::string path = fmt::format("/proc/{}/fd/{}", number(1, 1), number(2, 0));
  Descriptor file;
  if (struct stat status{}; ::fstat(number(0, 0), &status) == 0 && is_the_file(status)) {
    file.reset(::fcntl(number(0, 0), F_DUPFD_CLOEXEC, 0));
  } else if (::stat(path.c_str(), &status) == 0 && is_the_file(status)) {
    file.reset(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  }
  if (file) return {file, index, capacity};
  throw Error(Fault::system, "cannot reach the trace's memory",
              "a wrapper that changes the user or hides /proc must leave inherited descriptors "
              "open");
}

std::uint64_t TraceRing::add(const TraceEvent& event) noexcept {
  const std::uint64_t number = header().fetch_add(1, std::memory_order_relaxed) + 1;
  Slot& slot = slot_of(number);
  // A kill can come between any two of these stores, so they must keep their order.
  slot.number.store(0, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  slot.event = event;
  slot.number.store(number, std::memory_order_release);
  return number;
}

TraceEvent* TraceRing::find(std::uint64_t number) const noexcept {
  Slot& slot = slot_of(number);
  return number != 0 && slot.number.load(std::memory_order_acquire) == number ? &slot.event
                                                                              : nullptr;
}

}  // namespace ringrun::detail
