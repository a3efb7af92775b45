// A rank's record of its collective calls on one communicator.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "collectives/call.hpp"

namespace ringrun::detail {

inline constexpr std::uint64_t kHistoryCalls = 64;
// Several times as many as a rank can run ahead of one that it sends to.
inline constexpr std::uint64_t kArchivedCalls = 1 << 19;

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

// How the program wrote a call. Ranks need not agree on it.
struct Spelling {
  const char* function = nullptr;  // from CallName
  MpiType mpi_type = MpiType::unknown;

  friend bool operator==(const Spelling&, const Spelling&) = default;
};

struct CallRecord {
  std::uint64_t sequence = 0;  // from 1
  std::uint64_t digest = 0;    // of the signatures of this call and all before it
  CallFacts facts;
  Spelling spelling;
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

// One thread writes at a time, and any thread may read. The latest kHistoryCalls calls are always
// held. An archive holds older ones, for as long as the other ranks may not have confirmed them.
class CallLog {
 public:
  CallLog(std::uint64_t context, std::vector<int> members);

  // Returns the call's digest. These two take no lock, allocate nothing and read no clock.
  std::uint64_t begin(const CallFacts& facts, const Spelling& spelling = {}) noexcept;
  void end() noexcept { ended_.store(begun(), std::memory_order_relaxed); }
  // Archives the latest `calls`: a power of two up to kHistoryCalls, and the same each time. Unless
  // they follow the archive's last call, they replace the archive.
  void archive(std::uint64_t calls);

  std::uint64_t begun() const noexcept { return begun_.load(std::memory_order_acquire); }
  std::uint64_t ended() const noexcept { return ended_.load(std::memory_order_relaxed); }
  std::uint64_t context() const noexcept { return context_; }
  const std::vector<int>& members() const noexcept { return members_; }

  // Up to `most` of the latest calls, oldest first.
  std::vector<CallRecord> recent(std::uint64_t most) const;
  // Any call that is still held.
  std::optional<CallRecord> find(std::uint64_t sequence) const;

 private:
  struct Entry {
    std::atomic<std::uint64_t> sequence, digest, signature, count, packed;
    std::atomic<const char*> op, element_name, function;
  };

  // Consecutive calls of the archive. Programs repeat their calls, so each kind is stored once.
  struct Page {
    static constexpr std::size_t kCalls = 4096;

    std::uint64_t first_sequence = 0;
    std::uint64_t first_digest = 0;
    std::vector<std::pair<CallFacts, Spelling>> kinds;
    std::vector<std::uint16_t> calls;  // indices of `kinds`
  };
  struct Archive {
    std::deque<Page> pages;
    // By the signature's low bits: where that kind may be in the last page.
    std::array<std::uint16_t, 256> hints{};
  };

  std::optional<CallRecord> find_recent(std::uint64_t sequence) const noexcept;
  Page& page_for(std::uint64_t sequence, std::uint64_t digest);

  std::uint64_t context_;
  std::vector<int> members_;
  std::uint64_t digest_ = 0;
  std::atomic<std::uint64_t> begun_{0};
  std::atomic<std::uint64_t> ended_{0};
  std::array<Entry, kHistoryCalls> entries_{};
  mutable std::mutex archive_mutex_;
  std::optional<Archive> archive_;
};

// A sequence lock. Every field is stored with release and loaded with acquire, so a reader that
// sees any new field also sees that `sequence` was cleared.
inline std::uint64_t CallLog::begin(const CallFacts& facts, const Spelling& spelling) noexcept {
  constexpr auto kRelease = std::memory_order_release;
  const std::uint64_t sequence = begun_.load(std::memory_order_relaxed) + 1;
  digest_ = mix(digest_, facts.signature);
  Entry& entry = entries_[sequence % kHistoryCalls];
  entry.sequence.store(0, std::memory_order_relaxed);
  entry.digest.store(digest_, kRelease);
  entry.signature.store(facts.signature, kRelease);
  entry.count.store(facts.count, kRelease);
  entry.packed.store(std::uint64_t(facts.collective) | std::uint64_t(facts.type) << 8 |
                         std::uint64_t(facts.uneven) << 16 |
                         std::uint64_t(spelling.mpi_type) << 24 | std::uint64_t(facts.root) << 32,
                     kRelease);
  entry.op.store(facts.op, kRelease);
  entry.element_name.store(facts.element_name, kRelease);
  entry.function.store(spelling.function, kRelease);
  entry.sequence.store(sequence, kRelease);
  begun_.store(sequence, kRelease);
  return digest_;
}

}  // namespace ringrun::detail
