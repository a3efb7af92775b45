// The limit on open descriptors. Its soft value is usually 1024 for the sake of select(), which
// takes no higher numbers, while the hard one is far greater.
#pragma once

#include <functional>

#include "base/descriptor.hpp"

namespace ringrun::detail {

// Lifts the soft limit to the hard one. ringrun's own programs call this as they start.
void raise_descriptor_limit() noexcept;
// Undoes that for a child. It is safe between fork and exec.
void restore_descriptor_limit() noexcept;

// The library shares its process with a program, so these two raise the limit only on need.

// Raises the limit if descriptors numbered up to `count` past the first free one do not fit.
void make_room_for_descriptors(int count) noexcept;

// For descriptors that grow in number with the job. `open` returns a close-on-exec descriptor, or
// -1 and errno, which is passed on. Once half of the numbers that select() takes or that the limit
// allows are in use, the result is moved above FD_SETSIZE, and leaves the rest to the program.
Descriptor open_one_of_many(const std::function<int()>& open);

}  // namespace ringrun::detail
