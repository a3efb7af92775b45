#include "runtime/shared_schedules.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "base/log.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

// In the host's segment, where it starts as zeros.
struct SchedulePost {
  std::atomic<int> loader_rank_plus_one;
  std::atomic<bool> is_done;  // its release store publishes `packed`
  Extent packed;              // empty if the segment had no room
};

// Equal paths prove nothing, since ranks may have different working folders and mounts.
std::optional<std::uint64_t> identify_file(const std::string& path) {
  struct stat file {};
  if (::stat(path.c_str(), &file) != 0) return std::nullopt;
  return mix(mix(mix_text(0, "schedule"), file.st_dev), file.st_ino);
}

LoadedSchedule verify_here(const ScheduleSource& source, int rank) {
  LoadedSchedule loaded = source.read_and_verify();
  log_verbose(fmt::format("rank {} has verified the schedule {}", rank, source.label));
  return loaded;
}

void await_loader(const SchedulePost& post, const std::string& label, const Wiring& wiring,
                  Journal& journal) {
  using namespace std::chrono_literals;
  journal.set_wait(Wait{.since = std::chrono::steady_clock::now(),
                        .call = "the verification of " + label,
                        .peers = {post.loader_rank_plus_one.load() - 1}});
  for (auto pause = 200us; !post.is_done.load(std::memory_order_acquire);
       pause = std::min(2 * pause, 20'000us)) {
    if (wiring.has_failed()) throw Error(wiring.verdict());
    std::this_thread::sleep_for(pause);
  }
  journal.set_wait(std::nullopt);
}

}  // namespace

LoadedSchedule load_shared_schedule(const std::string& path, int rank, const Wiring& wiring,
                                    Journal& journal) {
  return load_shared_schedule(
      {identify_file(path), quote(path), [&path] { return load_schedule(path); }}, rank, wiring,
      journal);
}

LoadedSchedule load_shared_schedule(const ScheduleSource& source, int rank, const Wiring& wiring,
                                    Journal& journal) {
  const Segment* segment = wiring.shm() != nullptr ? &wiring.shm()->segment() : nullptr;
  if (!source.key || segment == nullptr || segment->local_size() == 1)
    return verify_here(source, rank);

  const Mapping meeting = segment->map(segment->meet(
      *source.key, Segment::kMeetingBytes + sizeof(SchedulePost), segment->local_size()));
  auto& post = *reinterpret_cast<SchedulePost*>(meeting.data() + Segment::kMeetingBytes);
  if (int nobody = 0; post.loader_rank_plus_one.compare_exchange_strong(nobody, rank + 1)) {
    // If this throws, the job fails, which ends the others' wait.
    LoadedSchedule loaded = verify_here(source, rank);
    post.packed = segment->reserve_if_plentiful(loaded.packed().size());
    if (post.packed.bytes != 0)
      std::memcpy(segment->map(post.packed).data(), loaded.packed().data(), loaded.packed().size());
    post.is_done.store(true, std::memory_order_release);
    return loaded;
  }
  await_loader(post, source.label, wiring, journal);
  return post.packed.bytes != 0 ? LoadedSchedule(segment->map(post.packed))
                                : verify_here(source, rank);
}

}  // namespace ringrun::detail
