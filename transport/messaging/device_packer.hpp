// A buffer on a GPU, as messages and the bindings read and write it: through a pipeline of pinned
// memory, or in place by a NIC. It holds pinned memory only while its data is moving.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "gpu/memory.hpp"
#include "gpu/pipeline.hpp"
#include "transport/messaging/message_packer.hpp"

namespace ringrun::detail {

// It serves one transfer, in one direction.
class DevicePacker : public MessagePacker {
 public:
  // Anything shorter takes longer to grant than to copy.
  static constexpr std::size_t kLeastInPlaceBytes = 128 << 10;

  // The buffer is touched only once `program_work` is reached. With a `layout`, `data` is unused.
  DevicePacker(const gpu::Allocation& allocation, const void* data, gpu::Layout* layout,
               std::size_t bytes, gpu::Event program_work);
  virtual ~DevicePacker() = default;

  void pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) override;
  void unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) override;
  bool is_ready() override;
  std::string describe_delay() const override;
  std::byte* address_for(Link& link, bool is_written) override;
  void finish() override;

 private:
  void begin_upload();

  gpu::Allocation allocation_;
  std::byte* data_;
  gpu::Layout* layout_;
  std::size_t bytes_;
  gpu::Event program_work_;
  bool is_delayed_ = false;

  std::optional<gpu::Download> download_;
  std::optional<gpu::Upload> upload_;
  std::vector<std::byte> early_;  // the first bytes, if they came before the buffer was ready

  bool has_asked_for_lease_ = false;
  bool is_written_in_place_ = false;
  std::shared_ptr<const void> lease_;
};

// Null for host memory. The buffer is used after the work that is now queued on `stream`.
std::unique_ptr<DevicePacker> packer_if_on_gpu(const void* data, std::size_t bytes,
                                               cu::Stream stream);

}  // namespace ringrun::detail
