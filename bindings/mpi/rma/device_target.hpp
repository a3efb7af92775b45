// A target's side of accesses to GPU memory. They all arrive as active messages, its own too.
#pragma once

#include <optional>
#include <vector>

#include "bindings/mpi/rma/runs.hpp"
#include "gpu/memory.hpp"
#include "gpu/pipeline.hpp"

namespace ringrun::detail::mpi::rma {

// A packed copy of a piece in host memory, on which accumulates and comparisons then work.
class HostCopy {
 public:
  HostCopy(gpu::Context& context, const Piece& piece);

  Piece piece() { return {bytes_.data(), {&run_, 1}, bytes_.size()}; }
  void write_back() const;

 private:
  gpu::Context& context_;
  const Piece& original_;
  std::vector<std::byte> bytes_;
  Runs run_;
};

// Puts of one run go on to the GPU while the next frames arrive. Anything else waits for them.
class DevicePuts {
 public:
  void put(const gpu::Allocation& allocation, const Piece& piece, const std::byte* data);
  void finish() {
    if (upload_) [[unlikely]] {
      upload_->finish();
      upload_.reset();
    }
  }

 private:
  std::optional<gpu::Upload> upload_;
  std::uint64_t allocation_id_ = 0;
};

}  // namespace ringrun::detail::mpi::rma
