#include "objectstore/client/gpu_data.hpp"

#include <algorithm>

#include "gpu/pipeline.hpp"

namespace ringrun::detail::store {

gpu::Allocation await_if_on_gpu(std::string_view data) {
  if (data.empty() || !gpu::is_driver_loaded()) return {};
  const gpu::Allocation allocation = gpu::locate(data.data());
  if (allocation) gpu::Event::after_program(*allocation.context, nullptr).wait();
  return allocation;
}

void add_to_digest(Digest& digest, std::string_view data, const gpu::Allocation& allocation) {
  if (!allocation) return digest.update(data);
  gpu::Download download(*allocation.context, data.data(), data.size());
  std::string piece(std::min(data.size(), gpu::kPieceBytes), '\0');
  for (std::size_t done = 0; done < data.size(); done += piece.size()) {
    piece.resize(std::min(piece.size(), data.size() - done));
    download.read(done, piece.data(), piece.size());
    digest.update(piece);
  }
}

}  // namespace ringrun::detail::store
