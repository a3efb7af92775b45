// A rank's record of its calls: the engine writes it, and the control thread reads it for
// diagnosis.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "collectives/call.hpp"

namespace ringrun::detail {

inline constexpr std::uint64_t kHistoryCalls = 64;
inline constexpr std::uint64_t kWorldContext = 1;

// What all ranks of a communicator must agree on. Fields that do not apply are zero.
struct CallFacts {
  Collective collective = Collective::barrier;
  DataType type = DataType::u8;  // of reductions only: data movers count bytes
  bool uneven = false;           // a v form
  std::int32_t root = 0;         // a rank of the communicator
  // Elements or bytes in a block. Uneven: their total where every rank knows it, else 0.
  std::uint64_t count = 0;
  const char* op = "";  // the operator's name, in storage that is never freed
  // A hash of the above, and of the algorithm and any counts that all ranks know.
  std::uint64_t signature = 0;
  // The caller's own name for the element type, such as a NumPy dtype. It is never freed, and
  // the signature covers it.
  const char* element_name = nullptr;
};

struct CallRecord {
  std::uint64_t sequence = 0;  // from 1
  std::uint64_t digest = 0;    // of the signatures of this call and all before it
  CallFacts facts;
};

// One communicator's calls. One thread writes at a time, with no lock, allocation or clock.
// The engine keeps the ranks of a communicator fewer than kHistoryCalls calls apart.
class CallLog {
 public:
  CallLog(std::uint64_t context, std::vector<int> members);

  // Returns the call's digest.
  std::uint64_t begin(const CallFacts& facts) noexcept;
  void end() noexcept { ended_.store(begun(), std::memory_order_relaxed); }

  std::uint64_t begun() const noexcept { return begun_.load(std::memory_order_acquire); }
  std::uint64_t ended() const noexcept { return ended_.load(std::memory_order_relaxed); }
  std::uint64_t context() const noexcept { return context_; }
  const std::vector<int>& members() const noexcept { return members_; }

  // Up to `most` of the latest calls, oldest first. Any thread may ask.
  std::vector<CallRecord> recent(std::uint64_t most) const;

 private:
  struct Entry {
    std::atomic<std::uint64_t> sequence, digest, signature, count, packed;
    std::atomic<const char*> op, element_name;
  };

  std::uint64_t context_;
  std::vector<int> members_;
  std::uint64_t digest_ = 0;
  std::atomic<std::uint64_t> begun_{0};
  std::atomic<std::uint64_t> ended_{0};
  std::array<Entry, kHistoryCalls> entries_{};
};

struct CommunicatorReport {
  std::uint64_t context = 0;  // the same on all members, and unique in the job
  std::vector<int> members;   // world ranks, in the communicator's order
  std::uint64_t calls_begun = 0;
  std::uint64_t calls_ended = 0;
  std::vector<CallRecord> recent;
  bool closed = false;  // freed
};

// A call that has gone to sleep.
struct Wait {
  std::chrono::steady_clock::time_point since;  // when anything last moved
  std::string call;                             // "all_reduce #7", "recv from rank 2 with tag 5"
  std::uint64_t context = 0;
  bool collective = false;
  std::vector<int> peers;  // the world ranks that must send, or make room for a send
  bool any_peer = false;   // one of them will do
};

class Journal {
 public:
  CallLog& open(std::uint64_t context, std::vector<int> members);
  // A closed log is still reported. Of the logs that are also released, only the latest few are.
  void close(const CallLog& log);
  void release(std::uint64_t context);
  void set_wait(std::optional<Wait> wait);

  // For an MPI program: verdicts then call operators and types as MPI does.
  void use_mpi_names() noexcept { uses_mpi_names_.store(true, std::memory_order_relaxed); }
  bool uses_mpi_names() const noexcept { return uses_mpi_names_.load(std::memory_order_relaxed); }

  std::vector<CommunicatorReport> communicators(std::uint64_t most_calls) const;
  std::optional<Wait> wait() const;

 private:
  mutable std::mutex mutex_;
  std::list<CallLog> logs_;
  std::list<CallLog> closed_logs_;
  std::list<CallLog> released_logs_;
  // By context, for the logs that are not released.
  std::unordered_map<std::uint64_t, std::list<CallLog>::iterator> positions_;
  std::optional<Wait> wait_;
  std::atomic<bool> uses_mpi_names_{false};
};

// Mixes `value` into a hash. Part of the wire protocol.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) noexcept {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 0x632be59bd9b4e019;
  return hash ^ (hash >> 29);
}

constexpr std::uint64_t mix_text(std::uint64_t hash, std::string_view text) noexcept {
  for (const char letter : text) hash = mix(hash, static_cast<unsigned char>(letter));
  return hash;
}

// A sequence lock. Every field is stored with release and loaded with acquire, so a reader that
// sees any new field also sees that `sequence` was cleared.
inline std::uint64_t CallLog::begin(const CallFacts& facts) noexcept {
  constexpr auto kRelease = std::memory_order_release;
  const std::uint64_t sequence = begun_.load(std::memory_order_relaxed) + 1;
  digest_ = mix(digest_, facts.signature);
  Entry& entry = entries_[sequence % kHistoryCalls];
  entry.sequence.store(0, std::memory_order_relaxed);
  entry.digest.store(digest_, kRelease);
  entry.signature.store(facts.signature, kRelease);
  entry.count.store(facts.count, kRelease);
  entry.packed.store(std::uint64_t(facts.collective) | std::uint64_t(facts.type) << 8 |
                         std::uint64_t(facts.uneven) << 16 | std::uint64_t(facts.root) << 32,
                     kRelease);
  entry.op.store(facts.op, kRelease);
  entry.element_name.store(facts.element_name, kRelease);
  entry.sequence.store(sequence, kRelease);
  begun_.store(sequence, kRelease);
  return digest_;
}

}  // namespace ringrun::detail
