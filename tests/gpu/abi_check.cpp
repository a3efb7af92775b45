// Compiles only if gpu/cuda_abi.hpp agrees with cuda.h.
#include <cuda.h>

#include <type_traits>

#include "gpu/cuda_abi.hpp"

namespace {

namespace cu = ringrun::detail::cu;

// The type that we declare in place of one of cuda.h's.
template <typename Theirs>
struct Ours {
  static_assert(!std::is_enum_v<Theirs> ||
                sizeof(std::conditional_t<std::is_enum_v<Theirs>, Theirs, int>) == sizeof(int));
  using Type = std::conditional_t<std::is_enum_v<Theirs>, int, Theirs>;
};
template <typename Theirs>
struct Ours<Theirs*> {
  using Type = typename Ours<Theirs>::Type*;
};
template <typename Result, typename... Parameters>
struct Ours<Result(Parameters...)> {
  using Type = typename Ours<Result>::Type(typename Ours<Parameters>::Type...);
};
template <>
struct Ours<CUuuid> {
  static_assert(sizeof(CUuuid) == sizeof(cu::Uuid) && alignof(CUuuid) == 1);
  using Type = cu::Uuid;
};
template <>
struct Ours<CUipcMemHandle> {
  static_assert(sizeof(CUipcMemHandle) == sizeof(cu::IpcHandle) && alignof(CUipcMemHandle) == 1);
  using Type = cu::IpcHandle;
};
template <>
struct Ours<const CUDA_MEMCPY2D> {
  static constexpr std::size_t kTo = offsetof(cu::RowCopy, to);
  static_assert(sizeof(CUDA_MEMCPY2D) == sizeof(cu::RowCopy) &&
                offsetof(CUDA_MEMCPY2D, srcMemoryType) == offsetof(cu::Rows, memory_type) &&
                offsetof(CUDA_MEMCPY2D, srcDevice) == offsetof(cu::Rows, address) &&
                offsetof(CUDA_MEMCPY2D, srcPitch) == offsetof(cu::Rows, pitch_bytes) &&
                offsetof(CUDA_MEMCPY2D, dstDevice) == kTo + offsetof(cu::Rows, address) &&
                offsetof(CUDA_MEMCPY2D, WidthInBytes) == offsetof(cu::RowCopy, row_bytes));
  using Type = const cu::RowCopy;
};

// A name that cuda.h redirects to a later version, as cuMemAlloc is, would be the wrong symbol.
#define QUOTED(text) #text
#define CHECK_FUNCTION(name, symbol, parameters)                                              \
  static_assert(std::is_same_v<Ours<decltype(&(symbol))>::Type, decltype(cu::Driver::name)>); \
  static_assert(sizeof(#symbol) == sizeof(QUOTED(symbol)));
RINGRUN_CUDA_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, theirs, value) static_assert(cu::name == (theirs));
RINGRUN_CUDA_CONSTANTS(CHECK_CONSTANT)

}  // namespace
