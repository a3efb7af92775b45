// The model's GPUs and contexts, and its injected failures.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/gpu/model/model.hpp"

namespace model {
namespace {

constexpr int kMostNestedContexts = 16;
thread_local std::array<cu::Context, kMostNestedContexts> context_stack;
thread_local int context_depth = 0;
thread_local int capture_mode = 0;

constexpr std::array<std::string_view, 8> kUnsafeDuringCapture{
    "cuMemAlloc_v2", "cuMemFree_v2",       "cuMemHostAlloc", "cuIpcCloseMemHandle",
    "cuEventQuery",  "cuEventSynchronize", "cuStreamQuery",  "cuStreamSynchronize"};

CUctx_st& gpu(int ordinal) {
  constexpr cu::Result kInvalidDevice = 101;
  require(ordinal >= 0 && ordinal < std::ssize(state().contexts), kInvalidDevice);
  return state().contexts[ordinal];
}

cu::Context top_context() {
  require(context_depth > 0, cu::kInvalidContext);
  return context_stack[context_depth - 1];
}

struct ErrorWords {
  cu::Result result;
  const char* name;
  const char* text;
};

constexpr std::array kErrorWords{
    ErrorWords{cu::kInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    ErrorWords{cu::kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    ErrorWords{cu::kNoDevice, "CUDA_ERROR_NO_DEVICE", "no GPU"},
    ErrorWords{cu::kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    ErrorWords{cu::kIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal address"},
    ErrorWords{cu::kLaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "launch failed"},
    ErrorWords{cu::kNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "not supported"}};

cu::Result look_up(cu::Result result, const char* ErrorWords::*part, const char** words) {
  *words = nullptr;
  for (const ErrorWords& known : kErrorWords) {
    if (known.result == result) *words = known.*part;
  }
  return *words != nullptr ? cu::kSuccess : cu::kInvalidValue;
}

}  // namespace

State& state() {
  static auto* const the_state = new State;
  return *the_state;
}

bool is_without(std::string_view feature) {
  const char* list = std::getenv("CUDA_MODEL_WITHOUT");
  return list != nullptr && std::string_view(list).find(feature) != std::string_view::npos;
}

void violation(std::string_view what) {
  std::fprintf(stderr, "CUDA model: %.*s\n", int(what.size()), what.data());
  std::abort();
}

cu::Result entry(const char* name, const std::function<void()>& body) {
  const std::lock_guard lock(state().mutex);
  const long long calls = ++state().counts[name];
  if (!state().is_started) return cu::kNotInitialized;
  if (state().captures > 0 && capture_mode != cu::kRelaxedCapture &&
      std::ranges::count(kUnsafeDuringCapture, std::string_view(name)) > 0)
    violation(std::string(name) + " spoils a capture");
  if (const auto found = state().injected.find(name);
      found != state().injected.end() && found->second.first == calls) {
    const cu::Result result = found->second.second;
    if (result >= cu::kIllegalAddress && result <= cu::kLaunchFailed && context_depth > 0)
      top_context()->sticky = result;
    return result;
  }
  try {
    body();
    return cu::kSuccess;
  } catch (const Failure& failure) {
    return failure.result;
  }
}

cu::Context current_context() {
  constexpr cu::Result kContextIsDestroyed = 709;
  cu::Context context = top_context();
  require(context->id != 0, kContextIsDestroyed);
  require(context->sticky == cu::kSuccess, context->sticky);
  return context;
}

CUDA_API cuThreadExchangeStreamCaptureMode(int* mode) {
  return entry(__func__, [&] { std::swap(*mode, capture_mode); });
}

CUDA_API cudaModelFail(const char* name, int nth, cu::Result result) {
  const std::lock_guard lock(state().mutex);
  state().injected[name] = {state().counts[name] + nth, result};
  return cu::kSuccess;
}

extern "C" __attribute__((visibility("default"))) long long cudaModelCount(const char* name) {
  const std::lock_guard lock(state().mutex);
  return state().counts[name];
}

CUDA_API cuInit(unsigned /*flags*/) {
  const std::lock_guard lock(state().mutex);
  const char* text = std::getenv("CUDA_MODEL_GPUS");
  const int gpus = text != nullptr ? std::atoi(text) : 1;
  if (gpus == 0) return cu::kNoDevice;
  for (int ordinal = int(state().contexts.size()); ordinal < gpus; ++ordinal)
    state().contexts.emplace_back().ordinal = ordinal;
  state().is_started = true;
  return cu::kSuccess;
}

CUDA_API cuGetErrorName(cu::Result result, const char** name) {
  return look_up(result, &ErrorWords::name, name);
}

CUDA_API cuGetErrorString(cu::Result result, const char** text) {
  return look_up(result, &ErrorWords::text, text);
}

CUDA_API cuDeviceGetCount(int* count) {
  return entry(__func__, [&] { *count = int(state().contexts.size()); });
}

CUDA_API cuDeviceGetAttribute(int* value, int which, int ordinal) {
  return entry(__func__, [&] {
    gpu(ordinal);
    require(which == cu::kDeviceMultiprocessors || which == cu::kDeviceHasDmaBuf);
    *value = which == cu::kDeviceMultiprocessors ? 1 : int(!is_without("dma-buf"));
  });
}

CUDA_API cuDeviceGetUuid_v2(cu::Uuid* uuid, int ordinal) {
  return entry(__func__, [&] { uuid->fill(char('A' + gpu(ordinal).ordinal)); });
}

CUDA_API cuDeviceGetPCIBusId(char* text, int capacity, int ordinal) {
  return entry(__func__,
               [&] { std::snprintf(text, capacity, "0000:%02X:00.0", 16 + gpu(ordinal).ordinal); });
}

CUDA_API cuDevicePrimaryCtxRetain(cu::Context* handle, int ordinal) {
  return entry(__func__, [&] {
    CUctx_st& context = gpu(ordinal);
    *handle = &context;
    if (context.id != 0) return;
    context.id = ++state().last_id;
    context.default_stream = add_stream(&context, false);
  });
}

CUDA_API cuDevicePrimaryCtxReset_v2(int ordinal) {
  return entry(__func__, [&] {
    CUctx_st& context = gpu(ordinal);
    free_blocks_of(&context);
    context = {.ordinal = ordinal};
  });
}

CUDA_API cuCtxPushCurrent_v2(cu::Context context) {
  return entry(__func__, [&] {
    require(context != nullptr, cu::kInvalidContext);
    if (context_depth == kMostNestedContexts) violation("contexts are pushed and never popped");
    context_stack[context_depth++] = context;
  });
}

CUDA_API cuCtxPopCurrent_v2(cu::Context* context) {
  return entry(__func__, [&] {
    *context = top_context();
    --context_depth;
  });
}

CUDA_API cuCtxSetCurrent(cu::Context context) {
  return entry(__func__, [&] {
    if (context_depth > 0) --context_depth;
    if (context != nullptr) context_stack[context_depth++] = context;
  });
}

CUDA_API cuCtxGetCurrent(cu::Context* context) {
  return entry(__func__, [&] { *context = context_depth > 0 ? top_context() : nullptr; });
}

CUDA_API cuCtxGetDevice(int* ordinal) {
  return entry(__func__, [&] { *ordinal = top_context()->ordinal; });
}

CUDA_API cuCtxGetId(cu::Context context, unsigned long long* id) {
  return entry(__func__, [&] {
    *id = (context != nullptr ? context : top_context())->id;
    require(*id != 0, cu::kInvalidContext);
  });
}

CUDA_API cuCtxSynchronize() {
  return entry(__func__, [] { finish(current_context()); });
}

}  // namespace model
