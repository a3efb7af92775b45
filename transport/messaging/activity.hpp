// Work that goes on across passes of progress, such as a communicator's collectives.
#pragma once

namespace ringrun::detail {

class Activity {
 public:
  virtual ~Activity() = default;
  // Calls Messenger::note_movement if it gets anywhere. Returns whether it has work left.
  virtual bool advance() = 0;
};

}  // namespace ringrun::detail
