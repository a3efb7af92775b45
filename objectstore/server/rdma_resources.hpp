// The verbs objects behind RdmaService.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "base/mapping.hpp"
#include "base/text.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace ringrun::detail::store {

// A transfer moves through a ring of registered tiles.
inline constexpr std::size_t kTileBytes = 512 * kKiB;
inline constexpr std::uint32_t kTilesInRing = 4;

struct TileRing {
  explicit TileRing(const Device& device)
      : memory(Mapping::anonymous(kTileBytes * kTilesInRing)),
        region(device, memory.data(), memory.size(), Access::local) {}

  Mapping memory;
  MemoryRegion region;
};

// A device, and the rings that all its sessions share. Rings are made as they are needed, up to a
// fixed number or the locked-memory limit; beyond that a transfer waits for one.
class TilePool {
 public:
  struct Return {
    TilePool* pool;
    void operator()(TileRing* ring) const noexcept;
  };
  using Lease = std::unique_ptr<TileRing, Return>;

  TilePool(const RdmaPort& port, const VerbsSettings& settings, VerbsApi& api);
  Device& device() { return device_; }
  Lease acquire();

 private:
  Device device_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::size_t most_rings_ = 16;
  std::vector<std::unique_ptr<TileRing>> rings_;
  std::vector<TileRing*> free_;
};

struct RdmaSession {
  using Clock = std::chrono::steady_clock;

  RdmaSession(TilePool& pool, std::string_view local_address, std::string peer_name)
      : tiles(pool),
        completions(pool.device(), 2 * kTilesInRing),
        pair(pool.device(), completions,
             {.send_depth = kTilesInRing, .peer_may_write = false, .peer_may_read = false},
             local_address),
        peer(std::move(peer_name)) {}

  TilePool& tiles;
  CompletionQueue completions;
  QueuePair pair;
  std::string peer;
  std::atomic<bool> busy = false;  // whoever sets it owns the two queues until it is cleared
  std::atomic<bool> failed = false;
  std::atomic<Clock::time_point> last_used = Clock::now();
};

}  // namespace ringrun::detail::store
