// Mapping the device memory of other processes on this host, by CUDA IPC.
//
// Opening a mapping is slow, so a process keeps its mappings, by the owner's buffer id. A mapping
// also keeps the memory from being given back when its owner frees it. So owners look out for
// buffers that are gone, and tell the others, which then close their mappings.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "gpu/memory.hpp"

namespace ringrun::detail::gpu {

struct ExportedBuffer {
  cu::IpcHandle handle{};
  std::uint64_t id = 0;
};

// What a process tells others along with its buffers.
struct Exporter {
  std::uint64_t token = 0;  // names the process
  std::uint64_t retirements = 0;
  std::array<std::uint64_t, 8> retired_ids{};  // the latest, by their number modulo the size
};

// Nothing for memory that cannot be exported: managed, from a pool, or from cuMemMap.
std::optional<ExportedBuffer> export_buffer(const Allocation& allocation);
// Ask after exporting: a new buffer may lie where a retired one did, and cannot be mapped beside
// it.
Exporter own_exporter();

class IpcMapping {
 public:
  IpcMapping(Context& context, const cu::IpcHandle& handle);
  IpcMapping(const IpcMapping&) = delete;
  IpcMapping& operator=(const IpcMapping&) = delete;
  ~IpcMapping();

  // Null if the driver refused, as it does between GPUs that cannot reach each other.
  std::byte* data() const noexcept { return cu::pointer_to(address_); }
  cu::Result refusal() const noexcept { return refusal_; }

 private:
  Context& context_;
  cu::Address address_ = 0;
  cu::Result refusal_ = cu::kSuccess;
};

// The process's mappings last while it has one of these.
class IpcImporter {
 public:
  IpcImporter();
  IpcImporter(const IpcImporter&) = delete;
  IpcImporter& operator=(const IpcImporter&) = delete;
  ~IpcImporter();

  // Closes the mappings of its retired buffers, as soon as nothing else holds them.
  void hear_from(const Exporter& exporter) const;
  std::shared_ptr<const IpcMapping> map(Context& context, const Exporter& exporter,
                                        const ExportedBuffer& buffer) const;
};

}  // namespace ringrun::detail::gpu
