// What a receive tells once it is done: its envelope, and whether its message suited it.
#pragma once

#include <algorithm>

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/datatypes/staging.hpp"
#include "transport/messaging/tagged_request.hpp"

namespace ringrun::detail::mpi {

// The label of a program's message has the type that it is made of, if only one, and this bit.
inline constexpr std::uint16_t kReadyModeLabel = 0x100;

inline std::uint16_t label_of(const Datatype& type) {
  return static_cast<std::uint8_t>(type.native.mpi_type);
}

inline ringrun_envelope envelope_of(const TaggedRequest& receive) {
  return {receive.source, receive.tag, std::min(receive.bytes, receive.message_bytes), 0};
}

inline bool needs_examining(const TaggedRequest& receive) {
  return receive.is_truncated() || receive.message_label != receive.label;
}

inline const Datatype* type_if_scattered(const Buffer& buffer) {
  return buffer.is_one_run() ? nullptr : buffer.type;
}

// Warns of what is wrong and harmless, and returns any error. `scattered` is the receive's type if
// its buffer has gaps, or else null.
std::unique_ptr<MpiError> examine(const TaggedRequest& receive, const Comm& comm,
                                  const Datatype* scattered);

}  // namespace ringrun::detail::mpi
