// The device buffers of a call, while the NICs of all its links read and write them in place.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "collectives/engine/device/buffers.hpp"
#include "collectives/engine/executor.hpp"

namespace ringrun::detail {

class LeasedBuffers final : public BufferCopier {
 public:
  // Nothing unless the call only moves long blocks over links, all of which can reach its buffers.
  static std::optional<LeasedBuffers> lease(const Plan& plan, const Call& call,
                                            const std::array<Residence, 2>& residences);

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) const override;

 private:
  gpu::Context* output_context_ = nullptr;
  std::vector<std::shared_ptr<const void>> leases_;
};

}  // namespace ringrun::detail
