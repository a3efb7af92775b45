// Bruck's algorithms: few, packed messages for small blocks, at the price of local copies.
// Scratch chunk i stands for the rank i places ahead.
#include <algorithm>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {

RankSchedule bruck_all_gather(const Participant& self) {
  const auto blocks = [&self](int first, int count) {
    std::vector<std::int32_t> numbers(count);
    std::ranges::generate(numbers, [&] { return self.wrap(self.rank + first++); });
    return numbers;
  };
  Lane lane{{{input()}, {scratch()}}};
  for (int held = 1; held < self.ranks(); held *= 2) {
    const int count = std::min(held, self.ranks() - held);
    lane.push_back({{scratch()}, {link(self.wrap(self.rank - held))}, count, {}, blocks(0, count)});
    lane.push_back(
        {{link(self.wrap(self.rank + held))}, {scratch(held)}, count, {}, blocks(held, count)});
  }
  const int until_wrap = self.ranks() - self.rank;
  lane.push_back({{scratch()}, {output(self.rank)}, until_wrap});
  if (self.rank > 0) lane.push_back({{scratch(until_wrap)}, {output()}, self.rank});
  return {.scratch_chunks = self.ranks(), .lanes = {lane}};
}

// A block that must travel i places makes one hop for each bit that is set in i.
RankSchedule bruck_all_to_all(const Participant& self) {
  const int ranks = self.ranks();
  const int outbox = ranks;
  const int inbox = outbox + ranks / 2;
  Lane lane;
  for (int ahead = 0; ahead < ranks; ++ahead) {
    lane.push_back({{input(self.wrap(self.rank + ahead))}, {scratch(ahead)}});
  }
  for (int hop = 1; hop < ranks; hop *= 2) {
    std::vector<int> moving;
    for (int ahead = hop; ahead < ranks; ahead = (ahead + 1) | hop) moving.push_back(ahead);
    const int count = static_cast<int>(moving.size());
    const std::vector<std::int32_t> sizes(count, 0);
    for (int index = 0; index < count; ++index) {
      lane.push_back(sized_like(0, {scratch(moving[index])}, {scratch(outbox + index)}));
    }
    lane.push_back({{scratch(outbox)}, {link(self.wrap(self.rank + hop))}, count, {}, sizes});
    lane.push_back({{link(self.wrap(self.rank - hop))}, {scratch(inbox)}, count, {}, sizes});
    for (int index = 0; index < count; ++index) {
      lane.push_back(sized_like(0, {scratch(inbox + index)}, {scratch(moving[index])}));
    }
  }
  for (int ahead = 0; ahead < ranks; ++ahead) {
    lane.push_back({{scratch(ahead)}, {output(self.wrap(self.rank - ahead))}});
  }
  return {.scratch_chunks = inbox + ranks / 2, .lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
