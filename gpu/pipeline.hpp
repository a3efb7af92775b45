// Moves a run of device memory to or from the host in pieces, through pinned buffers, so that the
// GPU copies some pieces while the host uses another. Each pipeline holds at most kPieces pieces.
//
// Neither waits for the program's own streams: see Event::after_program().
#pragma once

#include <array>
#include <cstddef>

#include "gpu/context.hpp"
#include "gpu/layout.hpp"

namespace ringrun::detail::gpu {

// Long enough that a copy's fixed cost of some microseconds does not count.
inline constexpr std::size_t kPieceBytes = std::size_t{512} << 10;
inline constexpr std::size_t kPieces = 4;

// A pinned buffer, and the end of the copy that uses it.
struct Piece {
  Piece() = default;
  Piece(const Piece&) = delete;
  Piece& operator=(const Piece&) = delete;
  ~Piece() { copied.settle(); }

  PinnedBuffer buffer;
  PinnedBuffer table;  // for queue_runs()
  Event copied;
  std::size_t offset_bytes = 0;
  std::size_t bytes = 0;
};

class Download {
 public:
  // Takes no memory and reads nothing yet.
  Download(Context& context, const void* source, std::size_t bytes)
      : context_(context), source_(static_cast<const std::byte*>(source)), bytes_(bytes) {}
  // Offsets then count in the layout's packed form. It must outlive the pipeline's use.
  Download(Context& context, Layout& layout, std::size_t bytes)
      : context_(context), layout_(&layout), bytes_(bytes) {}

  // Starts to fetch from there on, and says whether read() would find its first piece waiting.
  bool is_ready(std::size_t offset_bytes);
  // Waits for those bytes, and fetches the ones after them. Reading in order is quickest.
  void read(std::size_t offset_bytes, void* to, std::size_t bytes);

 private:
  Piece& fetch_from(std::size_t offset_bytes);

  Context& context_;
  const std::byte* source_ = nullptr;
  Layout* layout_ = nullptr;
  std::size_t bytes_;
  std::array<Piece, kPieces> pieces_;
};

class Upload {
 public:
  Upload(Context& context, void* target, std::size_t capacity_bytes)
      : context_(context), target_(static_cast<std::byte*>(target)), bytes_(capacity_bytes) {}
  Upload(Context& context, Layout& layout, std::size_t capacity_bytes)
      : context_(context), layout_(&layout), bytes_(capacity_bytes) {}

  // `from` is free on return. Waits only while all pieces are on their way. Writing in order is
  // quickest, and bytes that are not written stay as they are.
  void write(std::size_t offset_bytes, const void* from, std::size_t bytes);
  // Both send off what is written. The GPU has it once the first is true or the second returns.
  bool is_finished();
  void finish();

 private:
  void send_off();

  Context& context_;
  std::byte* target_ = nullptr;
  Layout* layout_ = nullptr;
  std::size_t bytes_;
  std::size_t pieces_sent_ = 0;
  std::array<Piece, kPieces> pieces_;
};

// Copies between any two kinds of memory, and returns when that is done. If the two overlap, `to`
// is the lower.
void copy_and_wait(void* to, const void* from, std::size_t bytes);

}  // namespace ringrun::detail::gpu
