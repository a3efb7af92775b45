// A rank's latest calls, in shared memory that its daemon holds, so that they outlive a crash.
//
// Any thread of the rank's processes may write. The daemon reads once all those are gone.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/mapping.hpp"
#include "runtime/trace/trace_event.hpp"

namespace ringrun::detail {

inline constexpr const char* kTraceRingVariable = "RINGRUN_TRACE_RING";

class TraceRing {
 public:
  // The rings of a host share one file.
  static Descriptor make_file(int rings, std::size_t capacity);
  TraceRing(const Descriptor& file, int index, std::size_t capacity);

  // The value of kTraceRingVariable, for a child that inherits `file` as `inherited_number`.
  static std::string address(const Descriptor& file, int inherited_number, int index,
                             std::size_t capacity);
  // Throws if the address is malformed or the file is out of reach.
  static TraceRing open(std::string_view address);

  // Returns the event's number, which counts from 1.
  std::uint64_t add(const TraceEvent& event) noexcept;
  // Null if it has been overwritten, or its writer was killed halfway.
  TraceEvent* find(std::uint64_t number) const noexcept;
  std::uint64_t last_number() const noexcept { return header().load(std::memory_order_relaxed); }
  std::size_t capacity() const noexcept { return capacity_; }

 private:
  struct Slot;

  static std::size_t bytes_for(std::size_t capacity) noexcept;
  std::atomic<std::uint64_t>& header() const noexcept;
  Slot& slot_of(std::uint64_t number) const noexcept;

  Mapping memory_;
  std::size_t capacity_;
};

}  // namespace ringrun::detail
