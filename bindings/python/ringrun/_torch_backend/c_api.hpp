// The part of ringrun.h and private_api.h that the backend uses. pip installs the package without
// those headers, so it has its own declarations, which a test compiles together with theirs.
#pragma once

#include <cstddef>

extern "C" {

struct ringrun_comm;
struct ringrun_request;
struct ringrun_envelope;
struct ringrun_private_array;

const char* ringrun_error_message();
int ringrun_error_culprit();
int ringrun_rank(const ringrun_comm*);
int ringrun_size(const ringrun_comm*);
int ringrun_comm_set_stream(ringrun_comm*, void* stream);

int ringrun_all_reduce(ringrun_comm*, const void* input, void* output, std::size_t count, int type,
                       int op, ringrun_request**);
int ringrun_reduce(ringrun_comm*, const void* input, void* output, std::size_t count, int type,
                   int op, int root, ringrun_request**);
int ringrun_reduce_scatter(ringrun_comm*, const void* input, void* output, std::size_t count,
                           int type, int op, ringrun_request**);
int ringrun_reduce_scatter_v(ringrun_comm*, const void* input, void* output,
                             const std::size_t* counts, int type, int op, ringrun_request**);
int ringrun_barrier(ringrun_comm*, ringrun_request**);
int ringrun_broadcast(ringrun_comm*, void* data, std::size_t bytes, int root, ringrun_request**);
int ringrun_all_gather(ringrun_comm*, const void* input, void* output, std::size_t bytes,
                       ringrun_request**);
int ringrun_all_gather_v(ringrun_comm*, const void* input, void* output,
                         const std::size_t* output_bytes, const std::ptrdiff_t* output_offsets,
                         ringrun_request**);
int ringrun_gather(ringrun_comm*, const void* input, void* output, std::size_t bytes, int root,
                   ringrun_request**);
int ringrun_scatter(ringrun_comm*, const void* input, void* output, std::size_t bytes, int root,
                    ringrun_request**);
int ringrun_all_to_all_v(ringrun_comm*, const void* input, const std::size_t* input_bytes,
                         const std::ptrdiff_t* input_offsets, void* output,
                         const std::size_t* output_bytes, const std::ptrdiff_t* output_offsets,
                         ringrun_request**);
int ringrun_send(ringrun_comm*, const void* data, std::size_t bytes, int destination, int tag,
                 ringrun_request**);
int ringrun_recv(ringrun_comm*, void* data, std::size_t capacity_bytes, int source, int tag,
                 ringrun_envelope*, ringrun_request**);
int ringrun_test(ringrun_request*, int* completed, ringrun_envelope*);

int ringrun_private_name_elements(ringrun_comm*, const char* name);
int ringrun_private_copy(ringrun_comm*, const ringrun_private_array*, std::size_t count,
                         void* packed, int unpacks, ringrun_request**);
int ringrun_private_await(ringrun_comm*, ringrun_request*);
int ringrun_private_end_waits(ringrun_comm*);
int ringrun_private_abandon(ringrun_comm*);
void ringrun_private_time_out(ringrun_comm*, const char* message);
}

namespace ringrun::pytorch {

enum Status { kInvalidArgument = 1, kTimeout = 6, kTruncated = 7 };
enum Type { kI8, kU8, kI16, kU16, kI32, kU32, kI64, kU64, kF16, kBf16, kF32, kF64 };
enum Op { kSum, kProduct, kMin, kMax, kAverage, kBitAnd, kBitOr, kBitXor, kLogicalAnd, kLogicalOr };
inline constexpr int kAnySource = -1;

// These have the layouts of ringrun_envelope, ringrun_private_axis and ringrun_private_array.
struct Envelope {
  int source;
  int tag;
  std::size_t bytes;
  int cancelled;
};

struct Axis {
  std::ptrdiff_t length;
  std::ptrdiff_t stride_bytes;
  std::ptrdiff_t suboffset_bytes;
};

struct Array {
  void* data;
  std::size_t item_bytes;
  unsigned negated_bytes;
  std::size_t dimensions;
  const Axis* axes;
};

}  // namespace ringrun::pytorch
