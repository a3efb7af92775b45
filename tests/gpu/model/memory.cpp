// The model's memory. A device address lies in a range that nobody may touch. Its bytes are in a
// memfd that is mapped elsewhere, and that other processes open for IPC.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "tests/gpu/model/model.hpp"

namespace model {
namespace {

constexpr std::size_t kAddressSpaceBytes = std::size_t{64} << 30;
constexpr std::size_t kUnitBytes = 64 << 10;  // a whole number of pages on every machine
constexpr int kRubbish = 0xCD;

struct Handle {
  pid_t pid;
  int descriptor;
  int ordinal;
  unsigned long long id;
  cu::Address address;
  std::size_t bytes;
};

Handle unpacked(const cu::IpcHandle& packed) {
  Handle handle{};
  std::memcpy(&handle, packed.data(), sizeof handle);
  return handle;
}

// The last unit is a gap between blocks. In a block's storage it holds the id, until it is freed.
std::size_t span_of(std::size_t bytes) {
  return (bytes + 2 * kUnitBytes - 1) / kUnitBytes * kUnitBytes;
}

unsigned long long& stored_id(const Block& block) {
  return *reinterpret_cast<unsigned long long*>(block.storage + span_of(block.bytes) - kUnitBytes);
}

bool is_on_gpu(const Block* block) { return block != nullptr && block->kind != Kind::pinned; }

// The lowest that is free.
cu::Address take_device_address(std::size_t bytes) {
  static const cu::Address first = cu::address_of(::mmap(
      nullptr, kAddressSpaceBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  cu::Address address = first;
  for (auto next = state().blocks.lower_bound(first);
       next != state().blocks.end() && next->first < address + span_of(bytes); ++next)
    address = next->first + span_of(next->second.bytes);
  require(address + span_of(bytes) <= first + kAddressSpaceBytes, cu::kOutOfMemory);
  return address;
}

std::byte* map_storage(int descriptor, std::size_t bytes) {
  void* storage = ::mmap(nullptr, span_of(bytes), PROT_READ | PROT_WRITE,
                         descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, descriptor, 0);
  require(storage != MAP_FAILED, cu::kOutOfMemory);
  return static_cast<std::byte*>(storage);
}

cu::Address allocate(Kind kind, std::size_t bytes) {
  require(bytes > 0);
  Block block{kind, current_context(), 0, bytes, nullptr, ++state().last_id};
  if (kind == Kind::device || kind == Kind::pooled) block.address = take_device_address(bytes);
  if (kind == Kind::device) {
    block.descriptor = ::memfd_create("cuda-model", MFD_CLOEXEC);
    require(::ftruncate(block.descriptor, off_t(span_of(bytes))) == 0, cu::kOutOfMemory);
  }
  block.storage = map_storage(block.descriptor, bytes);
  if (block.address == 0) block.address = cu::address_of(block.storage);
  std::memset(block.storage, kRubbish, bytes);
  stored_id(block) = block.id;
  if (kind == Kind::pinned) state().counts["pinned bytes"] += static_cast<long long>(bytes);
  return state().blocks.emplace(block.address, block).first->first;
}

void release(const Block& block) {
  if (block.kind == Kind::pinned)
    state().counts["pinned bytes"] -= static_cast<long long>(block.bytes);
  if (block.kind == Kind::imported) {
    --state().counts["open mappings"];
  } else {
    stored_id(block) = 0;
  }
  ::munmap(block.storage, span_of(block.bytes));
  if (block.descriptor >= 0) ::close(block.descriptor);
  state().blocks.erase(cu::Address(block.address));
}

Block& block_starting_at(cu::Address address) {
  Block* block = block_at(address);
  require(block != nullptr && block->address == address);
  return *block;
}

void free_block(cu::Address address, bool is_pinned) {
  finish(current_context());
  const Block& block = block_starting_at(address);
  require(block.kind != Kind::imported && (block.kind == Kind::pinned) == is_pinned);
  release(block);
}

// Pageable memory is read at once, and written before the call returns.
void copy(cu::Address to, cu::Address from, std::size_t bytes, cu::Stream stream) {
  if (bytes == 0) return;
  if (to < from + bytes && from < to + bytes) violation("the two ends of a copy overlap");
  const Block* target = block_at(to);
  const Block* source = block_at(from);
  if (target != nullptr) storage_of(to, bytes);
  if (source != nullptr) storage_of(from, bytes);
  if (is_on_gpu(target) != is_on_gpu(source))
    state().counts[is_on_gpu(target) ? "uploaded bytes" : "downloaded bytes"] +=
        static_cast<long long>(bytes);
  std::shared_ptr<std::string> staged;
  if (source == nullptr)
    staged = std::make_shared<std::string>(reinterpret_cast<char*>(cu::pointer_to(from)), bytes);
  enqueue(stream, {[=, is_pageable = target == nullptr] {
            std::memcpy(is_pageable ? cu::pointer_to(to) : storage_of(to, bytes),
                        staged ? static_cast<void*>(staged->data()) : storage_of(from, bytes),
                        bytes);
          }});
  if (target == nullptr) finish(stream);
}

template <typename Value>
void store(void* place, Value value) {
  *static_cast<Value*>(place) = value;
}

void describe(const Block& block, int attribute, void* place) {
  switch (attribute) {
    case cu::kPointerContext:
      return store(place, block.kind == Kind::pooled ? nullptr : block.context);
    case cu::kPointerMemoryType:
      if (block.id == 0) return store(place, 0);
      return store(place, is_on_gpu(&block) ? cu::kDeviceMemory : cu::kHostMemory);
    case cu::kPointerBufferId: return store(place, block.id);
    case cu::kPointerIsManaged: return store(place, unsigned(block.kind == Kind::managed));
    case cu::kPointerOrdinal: return store(place, block.id == 0 ? -2 : block.context->ordinal);
    case cu::kPointerRangeStart: return store(place, block.address);
    case cu::kPointerRangeSize: return store(place, block.bytes);
    default: require(false);
  }
}

}  // namespace

Block* block_at(cu::Address address) {
  auto next = state().blocks.upper_bound(address);
  if (next == state().blocks.begin()) return nullptr;
  Block& block = std::prev(next)->second;
  return address < block.address + block.bytes ? &block : nullptr;
}

std::byte* storage_of(cu::Address address, std::size_t bytes) {
  const Block* block = block_at(address);
  if (block == nullptr || address + bytes > block->address + block->bytes)
    violation("the GPU is given a range that is not within one allocation");
  if (block->kind == Kind::imported && stored_id(*block) == 0)
    violation("the GPU is given a mapping of memory that its owner has freed");
  return block->storage + (address - block->address);
}

void free_blocks_of(cu::Context context) {
  for (const auto& [address, block] : std::map(state().blocks)) {
    if (block.context == context) release(block);
  }
}

CUDA_API cuMemAlloc_v2(cu::Address* address, std::size_t bytes) {
  return entry(__func__, [&] { *address = allocate(Kind::device, bytes); });
}

CUDA_API cuMemAllocAsync(cu::Address* address, std::size_t bytes, cu::Stream /*stream*/) {
  return entry(__func__, [&] { *address = allocate(Kind::pooled, bytes); });
}

CUDA_API cuMemAllocManaged(cu::Address* address, std::size_t bytes, unsigned /*flags*/) {
  return entry(__func__, [&] { *address = allocate(Kind::managed, bytes); });
}

CUDA_API cuMemHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return entry(__func__, [&] { *memory = cu::pointer_to(allocate(Kind::pinned, bytes)); });
}

CUDA_API cuMemFree_v2(cu::Address address) {
  return entry(__func__, [&] { free_block(address, false); });
}

CUDA_API cuMemFreeHost(void* memory) {
  return entry(__func__, [&] { free_block(cu::address_of(memory), true); });
}

CUDA_API cuMemcpyAsync(cu::Address to, cu::Address from, std::size_t bytes, cu::Stream stream) {
  return entry(__func__, [&] {
    current_context();
    copy(to, from, bytes, resolve(stream));
  });
}

CUDA_API cuMemcpy2DAsync_v2(const cu::RowCopy* given, cu::Stream stream) {
  return entry(__func__, [&] {
    current_context();
    for (const cu::Rows& end : {given->from, given->to}) {
      require(end.memory_type == cu::kUnifiedMemory && end.x_bytes == 0 && end.y == 0 &&
              end.pitch_bytes >= given->row_bytes && end.pitch_bytes <= INT32_MAX);
      storage_of(end.address, (given->rows - 1) * end.pitch_bytes + given->row_bytes);
    }
    enqueue(resolve(stream), {[rows = *given] {
              for (std::size_t row = 0; row < rows.rows; ++row) {
                std::memcpy(storage_of(rows.to.address + row * rows.to.pitch_bytes, rows.row_bytes),
                            storage_of(rows.from.address + row * rows.from.pitch_bytes, 1),
                            rows.row_bytes);
              }
            }});
  });
}

CUDA_API cuFlushGPUDirectRDMAWrites(int target, int /*scope*/) {
  return entry(__func__, [&] {
    current_context();
    require(target == cu::kFlushCurrentContext);
  });
}

// As in CUDA, a copy to the GPU from pageable or device memory may still be under way on return.
CUDA_API cuMemcpy(cu::Address to, cu::Address from, std::size_t bytes) {
  return entry(__func__, [&] {
    copy(to, from, bytes, resolve(nullptr));
    const Block* source = block_at(from);
    if (!is_on_gpu(block_at(to)) || (source != nullptr && !is_on_gpu(source)))
      finish(resolve(nullptr));
  });
}

CUDA_API cuMemsetD8Async(cu::Address to, unsigned char value, std::size_t bytes,
                         cu::Stream stream) {
  return entry(__func__, [&] {
    enqueue(resolve(stream), {[=] { std::memset(storage_of(to, bytes), value, bytes); }});
  });
}

CUDA_API cuPointerGetAttributes(unsigned count, int* attributes, void** places,
                                cu::Address address) {
  return entry(__func__, [&] {
    const Block* block = block_at(address);
    for (unsigned index = 0; index < count; ++index)
      describe(block != nullptr ? *block : Block{}, attributes[index], places[index]);
  });
}

CUDA_API cuPointerSetAttribute(const void* /*value*/, int attribute, cu::Address address) {
  return entry(__func__,
               [&] { require(attribute == cu::kPointerSyncMemops && block_at(address)); });
}

CUDA_API cuIpcGetMemHandle(cu::IpcHandle* packed, cu::Address address) {
  return entry(__func__, [&] {
    current_context();
    require(!is_without("ipc"), cu::kNotSupported);
    const Block& block = block_starting_at(address);
    require(block.kind == Kind::device);
    Handle handle;
    std::memset(&handle, 0, sizeof handle);
    handle.pid = ::getpid();
    handle.descriptor = block.descriptor;
    handle.ordinal = block.context->ordinal;
    handle.id = block.id;
    handle.address = address;
    handle.bytes = block.bytes;
    packed->fill(0);
    std::memcpy(packed->data(), &handle, sizeof handle);
  });
}

CUDA_API cuIpcOpenMemHandle_v2(cu::Address* address, cu::IpcHandle packed, unsigned flags) {
  return entry(__func__, [&] {
    constexpr cu::Result kNoPeerAccess = 217;
    cu::Context context = current_context();
    const Handle handle = unpacked(packed);
    require(flags == cu::kIpcLazyPeerAccess);
    require(handle.pid != ::getpid(), cu::kInvalidContext);
    require(handle.ordinal == context->ordinal || !is_without("peer-access"), kNoPeerAccess);
    for (auto& [start, open] : state().blocks) {
      const Handle other = unpacked(open.imported_from);
      if (other.pid != handle.pid || other.address != handle.address || open.context != context)
        continue;
      // A mapping of what its owner had at that address before is in the way.
      require(other.id == handle.id, cu::kAlreadyMapped);
      ++open.opens;
      *address = start;
      return;
    }
    const std::string path =
        "/proc/" + std::to_string(handle.pid) + "/fd/" + std::to_string(handle.descriptor);
    const int descriptor = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    require(descriptor >= 0, cu::kInvalidHandle);
    const Block block{Kind::imported,
                      context,
                      take_device_address(handle.bytes),
                      handle.bytes,
                      map_storage(descriptor, handle.bytes),
                      ++state().last_id,
                      descriptor,
                      packed};
    if (stored_id(block) != handle.id) violation("a handle is opened after its memory was freed");
    ++state().counts["open mappings"];
    *address = state().blocks.emplace(block.address, block).first->first;
  });
}

CUDA_API cuIpcCloseMemHandle(cu::Address address) {
  return entry(__func__, [&] {
    finish(current_context());
    Block& block = block_starting_at(address);
    require(block.kind == Kind::imported && block.context == current_context());
    if (--block.opens == 0) release(block);
  });
}

// The descriptor is a memfd, which a model of a NIC can map. Its range must start the allocation.
CUDA_API cuMemGetHandleForAddressRange(void* descriptor, cu::Address address, std::size_t bytes,
                                       int type, unsigned long long flags) {
  return entry(__func__, [&] {
    current_context();
    const Block& block = block_starting_at(address);
    const auto page_bytes = std::size_t(::getpagesize());
    require(type == cu::kRangeAsDmaBuf && flags == 0 && bytes % page_bytes == 0 &&
            bytes < block.bytes + page_bytes);
    require(block.kind == Kind::device && !is_without("dma-buf"), cu::kNotSupported);
    store(descriptor, ::fcntl(block.descriptor, F_DUPFD_CLOEXEC, 0));
  });
}

}  // namespace model
