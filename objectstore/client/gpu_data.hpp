// A caller's buffer that is on a GPU.
#pragma once

#include <string_view>

#include "gpu/memory.hpp"
#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {

// Empty for host memory. Otherwise it returns once the GPU's default stream has done what is
// queued.
gpu::Allocation await_if_on_gpu(std::string_view data);

// `data` is on the host if `allocation` is empty.
void add_to_digest(Digest& digest, std::string_view data, const gpu::Allocation& allocation);

}  // namespace ringrun::detail::store
