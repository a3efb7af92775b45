#include "gpu/pipeline.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/memory.hpp"

namespace ringrun::detail::gpu {

Piece& Download::fetch_from(std::size_t offset_bytes) {
  const std::size_t first = offset_bytes / kPieceBytes;
  for (std::size_t index = first; index < first + kPieces && index * kPieceBytes < bytes_;
       ++index) {
    Piece& piece = pieces_[index % kPieces];
    const std::size_t start = index * kPieceBytes;
    if (piece.bytes != 0 && piece.offset_bytes == start) continue;
    if (piece.buffer.data() == nullptr) piece.buffer = {context_, std::min(bytes_, kPieceBytes)};
    // An earlier copy into this buffer is on the same stream, and so comes first.
    const std::size_t bytes = std::min(kPieceBytes, bytes_ - start);
    if (layout_ == nullptr) {
      context_.copy(Lane::download, piece.buffer.data(), source_ + start, bytes);
    } else {
      piece.copied.wait();
      queue_runs(context_, Lane::download, *layout_, {piece.buffer.data(), start, bytes},
                 piece.table);
    }
    piece.copied = Event::after(context_, Lane::download);
    piece.offset_bytes = start;
    piece.bytes = bytes;
  }
  return pieces_[first % kPieces];
}

bool Download::is_ready(std::size_t offset_bytes) {
  return fetch_from(offset_bytes).copied.is_reached();
}

void Download::read(std::size_t offset_bytes, void* to, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    Piece& piece = fetch_from(offset_bytes + done);
    piece.copied.wait();
    const std::size_t skipped = offset_bytes + done - piece.offset_bytes;
    const std::size_t part = std::min(bytes - done, piece.bytes - skipped);
    std::memcpy(static_cast<std::byte*>(to) + done, piece.buffer.data() + skipped, part);
    done += part;
  }
}

void Upload::write(std::size_t offset_bytes, const void* from, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    Piece& piece = pieces_[pieces_sent_ % kPieces];
    if (piece.bytes == 0) {
      piece.copied.wait();
      if (piece.buffer.data() == nullptr) piece.buffer = {context_, std::min(bytes_, kPieceBytes)};
      piece.offset_bytes = offset_bytes + done;
    } else if (piece.offset_bytes + piece.bytes != offset_bytes + done) {
      send_off();
      continue;
    }
    const std::size_t part = std::min(bytes - done, piece.buffer.size() - piece.bytes);
    std::memcpy(piece.buffer.data() + piece.bytes, static_cast<const std::byte*>(from) + done,
                part);
    piece.bytes += part;
    done += part;
    if (piece.bytes == piece.buffer.size()) send_off();
  }
}

void Upload::send_off() {
  Piece& piece = pieces_[pieces_sent_ % kPieces];
  if (piece.bytes == 0) return;
  if (layout_ == nullptr) {
    context_.copy(Lane::upload, target_ + piece.offset_bytes, piece.buffer.data(), piece.bytes);
  } else {
    queue_runs(context_, Lane::upload, *layout_,
               {piece.buffer.data(), piece.offset_bytes, piece.bytes}, piece.table);
  }
  piece.copied = Event::after(context_, Lane::upload);
  piece.bytes = 0;
  ++pieces_sent_;
}

bool Upload::is_finished() {
  send_off();
  return std::ranges::all_of(pieces_, [](Piece& piece) { return piece.copied.is_reached(); });
}

void Upload::finish() {
  send_off();
  for (Piece& piece : pieces_) piece.copied.wait();
}

void copy_and_wait(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0 || to == from) return;
  Context* target = locate(to).context;
  Context* source = locate(from).context;
  if (target != nullptr && to < from && from < static_cast<std::byte*>(to) + bytes) {
    // The driver has no memmove.
    const PinnedBuffer piece(*target, std::min(bytes, kPieces * kPieceBytes));
    for (std::size_t done = 0; done < bytes; done += piece.size()) {
      const std::size_t part = std::min(piece.size(), bytes - done);
      target->copy(Lane::compute, piece.data(), static_cast<const std::byte*>(from) + done, part);
      target->copy(Lane::compute, static_cast<std::byte*>(to) + done, piece.data(), part);
    }
    Event::after(*target, Lane::compute).wait();
  } else if (target != nullptr && source != nullptr) {
    target->copy(Lane::compute, to, from, bytes);
    Event::after(*target, Lane::compute).wait();
  } else if (target != nullptr) {
    Upload upload(*target, to, bytes);
    upload.write(0, from, bytes);
    upload.finish();
  } else if (source != nullptr) {
    Download(*source, from, bytes).read(0, to, bytes);
  } else {
    std::memmove(to, from, bytes);
  }
}

}  // namespace ringrun::detail::gpu
