// Work that goes on across passes of progress, such as a communicator's collectives.
#pragma once

#include <cstdint>

namespace ringrun::detail {

class Activity {
 public:
  virtual ~Activity() = default;
  // Calls Messenger::note_movement if it gets anywhere. Returns whether it has work left.
  virtual bool advance() = 0;
  // That of the communicator whose collectives it runs, if it does.
  virtual std::uint64_t collective_context() const noexcept { return 0; }
};

}  // namespace ringrun::detail
