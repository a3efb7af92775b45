// Compiles only if the PyTorch backend's own declarations agree with the library's headers.
#include "bindings/python/ringrun/_torch_backend/c_api.hpp"
#include "runtime/private_api.h"

namespace ringrun::pytorch {

#define SAME_FIELD(ours, theirs, field) \
  static_assert(sizeof(ours) == sizeof(theirs) && offsetof(ours, field) == offsetof(theirs, field))

SAME_FIELD(Envelope, ringrun_envelope, source);
SAME_FIELD(Axis, ringrun_private_axis, length);
SAME_FIELD(Axis, ringrun_private_axis, stride_bytes);
SAME_FIELD(Axis, ringrun_private_axis, suboffset_bytes);
SAME_FIELD(Array, ringrun_private_array, item_bytes);
SAME_FIELD(Array, ringrun_private_array, negated_bytes);
SAME_FIELD(Array, ringrun_private_array, dimensions);

constexpr bool same(int ours, int theirs) { return ours == theirs; }

static_assert(same(kInvalidArgument, RINGRUN_ERROR_INVALID_ARGUMENT) &&
              same(kTimeout, RINGRUN_ERROR_TIMEOUT) && same(kTruncated, RINGRUN_ERROR_TRUNCATED));
static_assert(same(kF16, RINGRUN_F16) && same(kF64, RINGRUN_F64));
static_assert(same(kAverage, RINGRUN_AVERAGE) && same(kLogicalOr, RINGRUN_LOGICAL_OR));
static_assert(same(kAnySource, RINGRUN_ANY_SOURCE));

}  // namespace ringrun::pytorch
