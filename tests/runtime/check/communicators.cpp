#include "tests/runtime/check/communicators.hpp"

#include <algorithm>
#include <numeric>

namespace ringrun::check {

ringrun_comm* derive_communicator(ringrun_comm* parent, Random random) {
  const int rank = ringrun_rank(parent);
  std::vector<int> members(ringrun_size(parent));
  std::iota(members.begin(), members.end(), 0);
  const auto color_of = [random](int member) {
    return random.branch(member).one_in(8) ? -1 : int(random.branch(member).branch(0).below(2));
  };
  const auto key_of = [random](int member) {
    return int(random.branch(member).branch(1).below(4)) - 2;
  };

  ringrun_comm* made = nullptr;
  const std::size_t way = random.below(4);
  if (way == 0) {
    require_ok(ringrun_comm_duplicate(parent, &made));
  } else {
    std::erase_if(members, [&](int other) { return color_of(other) != color_of(rank); });
    std::stable_sort(members.begin(), members.end(),
                     [&](int left, int right) { return key_of(left) < key_of(right); });
    if (way > 1) {
      require_ok(ringrun_comm_split(parent, color_of(rank), key_of(rank), &made));
    } else if (color_of(rank) >= 0) {
      require_ok(ringrun_comm_subset(parent, members.data(), int(members.size()), 7, &made));
    }
    require((made == nullptr) == (color_of(rank) < 0),
            "only a negative color gets no communicator");
    if (made == nullptr) return nullptr;
  }

  require(ringrun_size(made) == int(members.size()), "a new communicator has the wrong size");
  require(members.at(ringrun_rank(made)) == rank, "a new communicator gives the wrong rank");
  for (int index = 0; index < ringrun_size(made); ++index) {
    require(ringrun_world_rank(made, index) == ringrun_world_rank(parent, members[index]),
            "a new communicator has the wrong members");
  }
  return made;
}

}  // namespace ringrun::check
