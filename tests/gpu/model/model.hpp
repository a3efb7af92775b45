// A strict model of the CUDA driver, built as libcuda.so.1. It allows only what CUDA promises:
// - the CPU cannot touch device addresses, and fresh memory holds rubbish;
// - queued work happens as late as its stream allows, when something waits for it or polls it;
// - a freed address is reused at once;
// - a call needs a current context, and handles die when their context is reset;
// - during a capture, only a thread in the relaxed mode may allocate, free, poll or wait.
// What CUDA leaves undefined ends the process with a line that starts "CUDA model:".
//
// CUDA_MODEL_GPUS=N               the number of GPUs; 1 by default
// CUDA_MODEL_WITHOUT=a,b          leaves out ipc, peer-access, dma-buf or kernels
// cudaModelFail(name, n, result)  the nth call from now of that function fails. A result from 700
//                                 to 719 is sticky, as after a kernel's fault
// cudaModelCount(name)            calls of that function, or "pinned bytes", "uploaded bytes",
//                                 "downloaded bytes" or "open mappings"
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "gpu/cuda_abi.hpp"

#define CUDA_API extern "C" __attribute__((visibility("default"))) cu::Result

namespace cu = ringrun::detail::cu;

namespace model {

// So much of a stream's work.
struct Point {
  cu::Stream stream = nullptr;
  std::uint64_t works = 0;
};

struct Work {
  std::function<void()> run;
  std::vector<Point> after{};
  std::function<bool()> may_run{};
};

}  // namespace model

struct CUctx_st {
  int ordinal = 0;
  unsigned long long id = 0;  // 0: not retained since its reset
  cu::Result sticky = cu::kSuccess;
  cu::Stream default_stream = nullptr;
  std::vector<cu::Stream> streams;
};

struct CUstream_st {
  cu::Context context;
  unsigned long long context_id;
  bool joins_default_stream;
  bool is_capturing = false;
  std::deque<model::Work> pending{};
  std::uint64_t works_queued = 0;
  int polls = 0;
};

namespace model {

struct Failure {
  cu::Result result;
};

enum class Kind { device, pooled, managed, pinned, imported };

struct Block {
  Kind kind;
  cu::Context context;
  cu::Address address;
  std::size_t bytes;
  std::byte* storage;  // where the model keeps the bytes
  unsigned long long id;
  int descriptor = -1;
  cu::IpcHandle imported_from{};
  int opens = 1;
};

struct State {
  std::mutex mutex;
  bool is_started = false;
  int captures = 0;
  std::deque<CUctx_st> contexts;
  std::map<cu::Address, Block> blocks;
  unsigned long long last_id = 0;
  std::map<std::string, long long, std::less<>> counts;
  std::map<std::string, std::pair<long long, cu::Result>, std::less<>> injected;
};

State& state();
bool is_without(std::string_view feature);
[[noreturn]] void violation(std::string_view what);

inline void require(bool condition, cu::Result otherwise = cu::kInvalidValue) {
  if (!condition) throw Failure{otherwise};
}

// Runs an entry point under the lock, counting it and injecting failures.
cu::Result entry(const char* name, const std::function<void()>& body);
// These two fail if the context has a sticky error.
cu::Context current_context();
cu::Stream resolve(cu::Stream stream);

cu::Stream add_stream(cu::Context context, bool joins_default_stream);
void enqueue(cu::Stream stream, Work work);
void finish(cu::Stream stream);
void finish(cu::Context context);

// The block that holds an address, or null.
Block* block_at(cu::Address address);
// Where the model keeps a range of memory that it knows. The range must lie in one block.
std::byte* storage_of(cu::Address address, std::size_t bytes);
void free_blocks_of(cu::Context context);

}  // namespace model
