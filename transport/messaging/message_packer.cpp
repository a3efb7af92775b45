#include "transport/messaging/message_packer.hpp"

#include <algorithm>
#include <array>

namespace ringrun::detail {

void MessagePacker::copy_from(MessagePacker& source, std::size_t bytes) {
  alignas(64) std::array<std::byte, 4096> piece;  // stays in the first cache
  for (std::size_t offset_bytes = 0; offset_bytes < bytes; offset_bytes += piece.size()) {
    const std::size_t piece_bytes = std::min(piece.size(), bytes - offset_bytes);
    source.pack(offset_bytes, piece.data(), piece_bytes);
    unpack(offset_bytes, piece.data(), piece_bytes);
  }
}

}  // namespace ringrun::detail
