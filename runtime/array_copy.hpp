// Copies between strided arrays, such as tensors, and the contiguous buffer that a call takes.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "collectives/engine/operation.hpp"
#include "gpu/context.hpp"
#include "runtime/private_api.h"

namespace ringrun::detail {

class ArrayCopy final : public LocalTask {
 public:
  // Keeps its own copy of the descriptions. An array on a GPU is copied after the work that is now
  // queued on that GPU's default stream.
  ArrayCopy(std::span<const ringrun_private_array> arrays, std::byte* packed, bool unpacks);

  void run() override;

 private:
  struct Array {
    std::byte* data;
    std::size_t item_bytes;
    unsigned negated_bytes;
    std::size_t bytes;                       // of all items
    std::size_t run_bytes;                   // of the items that follow one another in memory
    std::vector<ringrun_private_axis> axes;  // those along which runs repeat
    gpu::Context* gpu = nullptr;
    gpu::Event program_work{};
  };

  static Array simplified(const ringrun_private_array& array);
  void copy(Array& array, std::byte* packed) const;
  static void flip_signs(const Array& array, std::byte* packed);

  std::vector<Array> arrays_;  // none is empty
  std::byte* packed_;
  bool unpacks_;
};

}  // namespace ringrun::detail
