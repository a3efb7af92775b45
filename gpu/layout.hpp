// Device memory that is not one run of bytes, and copies between it and its packed form. They touch
// no byte in the gaps, which may be another thread's or another request's.
#pragma once

#include <cstddef>

#include "gpu/context.hpp"

namespace ringrun::detail::gpu {

// `repeats` runs of `bytes` each, `stride_bytes` apart.
struct Runs {
  std::byte* first = nullptr;
  std::size_t bytes = 0;
  std::size_t repeats = 1;
  std::ptrdiff_t stride_bytes = 0;

  std::size_t total_bytes() const noexcept { return bytes * repeats; }
  // What Layout::runs_at() gives, if these are all that there is.
  Runs part(std::size_t offset_bytes, std::size_t most_bytes) const noexcept;
};

class Layout {
 public:
  // The runs that start at this offset of the packed form: at least one byte, and at most
  // `most_bytes`. The offset is nearly always where the last runs ended.
  virtual Runs runs_at(std::size_t offset_bytes, std::size_t most_bytes) = 0;

 protected:
  ~Layout() = default;
};

// A part of a layout's packed form, in pinned memory.
struct PackedPart {
  std::byte* pinned;
  std::size_t offset_bytes;
  std::size_t bytes;
};

// Queues the copy: to `part` on the download lane, and from it on the upload lane. `table` is
// scratch, which no earlier copy may still be using, and which must last until this one has ended.
void queue_runs(Context& context, Lane lane, Layout& layout, const PackedPart& part,
                PinnedBuffer& table);

}  // namespace ringrun::detail::gpu
