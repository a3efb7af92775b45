// The part of the CUDA driver's binary interface that ringrun uses, so that building it needs no
// CUDA toolkit. tests/gpu/abi_check.cpp compares all of this with cuda.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

namespace ringrun::detail::cu {

using Result = int;
using Address = unsigned long long;
using Context = CUctx_st*;
using Event = CUevent_st*;
using Function = CUfunc_st*;
using Module = CUmod_st*;
using Stream = CUstream_st*;  // null is the default stream of the current context
using Uuid = std::array<char, 16>;
using IpcHandle = std::array<char, 64>;

inline Address address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline std::byte* pointer_to(Address address) { return reinterpret_cast<std::byte*>(address); }

// X(our name, cuda.h's name, value)
#define RINGRUN_CUDA_CONSTANTS(X)                                                \
  X(kSuccess, CUDA_SUCCESS, 0)                                                   \
  X(kInvalidValue, CUDA_ERROR_INVALID_VALUE, 1)                                  \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                   \
  X(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED, 3)                              \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                        \
  X(kInvalidContext, CUDA_ERROR_INVALID_CONTEXT, 201)                            \
  X(kAlreadyMapped, CUDA_ERROR_ALREADY_MAPPED, 208)                              \
  X(kInvalidHandle, CUDA_ERROR_INVALID_HANDLE, 400)                              \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600)                                        \
  X(kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                            \
  X(kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                                \
  X(kNotSupported, CUDA_ERROR_NOT_SUPPORTED, 801)                                \
  X(kWouldJoinCapture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                  \
  X(kPointerContext, CU_POINTER_ATTRIBUTE_CONTEXT, 1)                            \
  X(kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                     \
  X(kPointerSyncMemops, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, 6)                     \
  X(kPointerBufferId, CU_POINTER_ATTRIBUTE_BUFFER_ID, 7)                         \
  X(kPointerIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                       \
  X(kPointerOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                     \
  X(kPointerRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)               \
  X(kPointerRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                      \
  X(kHostMemory, CU_MEMORYTYPE_HOST, 1)                                          \
  X(kDeviceMemory, CU_MEMORYTYPE_DEVICE, 2)                                      \
  X(kUnifiedMemory, CU_MEMORYTYPE_UNIFIED, 4)                                    \
  X(kDeviceMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)        \
  X(kDeviceHasDmaBuf, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 124)                \
  X(kHostAllocPortable, CU_MEMHOSTALLOC_PORTABLE, 1)                             \
  X(kStreamNonBlocking, CU_STREAM_NON_BLOCKING, 1)                               \
  X(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                          \
  X(kEventNoTiming, CU_EVENT_DISABLE_TIMING, 2)                                  \
  X(kIpcLazyPeerAccess, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)                   \
  X(kFlushCurrentContext, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX, 0) \
  X(kFlushToAllDevices, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES, 200)     \
  X(kRangeAsDmaBuf, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 1)

#define RINGRUN_CUDA_CONSTANT(name, theirs, value) inline constexpr int name = value;
RINGRUN_CUDA_CONSTANTS(RINGRUN_CUDA_CONSTANT)
#undef RINGRUN_CUDA_CONSTANT

// CUDA_MEMCPY2D, and each of its ends.
struct Rows {
  std::size_t x_bytes = 0;
  std::size_t y = 0;
  int memory_type = kUnifiedMemory;
  const void* host = nullptr;
  Address address = 0;
  void* array = nullptr;
  std::size_t pitch_bytes = 0;
};
struct RowCopy {
  Rows from;
  Rows to;
  std::size_t row_bytes;
  std::size_t rows;
};

// X(our name, the driver's symbol, parameters). Each returns a Result.
#define RINGRUN_CUDA_FUNCTIONS(X)                                                            \
  X(init, cuInit, (unsigned))                                                                \
  X(error_name, cuGetErrorName, (Result, const char**))                                      \
  X(error_text, cuGetErrorString, (Result, const char**))                                    \
  X(device_count, cuDeviceGetCount, (int*))                                                  \
  X(device_attribute, cuDeviceGetAttribute, (int*, int, int))                                \
  X(device_uuid, cuDeviceGetUuid_v2, (Uuid*, int))                                           \
  X(device_bus_id, cuDeviceGetPCIBusId, (char*, int, int))                                   \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, (Context*, int))                       \
  X(push_context, cuCtxPushCurrent_v2, (Context))                                            \
  X(pop_context, cuCtxPopCurrent_v2, (Context*))                                             \
  X(context_device, cuCtxGetDevice, (int*))                                                  \
  X(context_id, cuCtxGetId, (Context, unsigned long long*))                                  \
  X(pointer_attributes, cuPointerGetAttributes, (unsigned, int*, void**, Address))           \
  X(set_pointer_attribute, cuPointerSetAttribute, (const void*, int, Address))               \
  X(allocate, cuMemAlloc_v2, (Address*, std::size_t))                                        \
  X(free, cuMemFree_v2, (Address))                                                           \
  X(allocate_pinned, cuMemHostAlloc, (void**, std::size_t, unsigned))                        \
  X(copy, cuMemcpyAsync, (Address, Address, std::size_t, Stream))                            \
  X(copy_rows, cuMemcpy2DAsync_v2, (const RowCopy*, Stream))                                 \
  X(create_stream, cuStreamCreateWithPriority, (Stream*, unsigned, int))                     \
  X(query_stream, cuStreamQuery, (Stream))                                                   \
  X(stream_context, cuStreamGetCtx, (Stream, Context*))                                      \
  X(stream_is_capturing, cuStreamIsCapturing, (Stream, int*))                                \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (int*))                        \
  X(create_event, cuEventCreate, (Event*, unsigned))                                         \
  X(record_event, cuEventRecord, (Event, Stream))                                            \
  X(query_event, cuEventQuery, (Event))                                                      \
  X(wait_for_event, cuEventSynchronize, (Event))                                             \
  X(export_ipc, cuIpcGetMemHandle, (IpcHandle*, Address))                                    \
  X(open_ipc, cuIpcOpenMemHandle_v2, (Address*, IpcHandle, unsigned))                        \
  X(close_ipc, cuIpcCloseMemHandle, (Address))                                               \
  X(export_range, cuMemGetHandleForAddressRange,                                             \
    (void*, Address, std::size_t, int, unsigned long long))                                  \
  X(flush_rdma_writes, cuFlushGPUDirectRDMAWrites, (int, int))                               \
  X(load_module, cuModuleLoadData, (Module*, const void*))                                   \
  X(find_function, cuModuleGetFunction, (Function*, Module, const char*))                    \
  X(launch, cuLaunchKernel,                                                                  \
    (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, \
     void**, void**))

// A function that an old driver lacks returns kNotSupported.
struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RINGRUN_CUDA_ENTRY(name, symbol, parameters) Result(*name) parameters;
  RINGRUN_CUDA_FUNCTIONS(RINGRUN_CUDA_ENTRY)
#undef RINGRUN_CUDA_ENTRY
};

}  // namespace ringrun::detail::cu
