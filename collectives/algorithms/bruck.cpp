// Bruck's algorithms: few, packed messages for small blocks, at the price of local copies.
// Scratch chunk i stands for the rank i places ahead.
#include <algorithm>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {

RankSchedule bruck_all_gather(const Role& role) {
  const auto blocks = [&role](int first, int count) {
    std::vector<std::int32_t> numbers(count);
    std::ranges::generate(numbers, [&] { return role.wrap(role.rank + first++); });
    return numbers;
  };
  Lane lane{{{input()}, {scratch()}}};
  for (int held = 1; held < role.ranks(); held *= 2) {
    const int count = std::min(held, role.ranks() - held);
    lane.push_back({{scratch()}, {link(role.wrap(role.rank - held))}, count, {}, blocks(0, count)});
    lane.push_back(
        {{link(role.wrap(role.rank + held))}, {scratch(held)}, count, {}, blocks(held, count)});
  }
  const int until_wrap = role.ranks() - role.rank;
  lane.push_back({{scratch()}, {output(role.rank)}, until_wrap});
  if (role.rank > 0) lane.push_back({{scratch(until_wrap)}, {output()}, role.rank});
  return {.scratch_chunks = role.ranks(), .lanes = {lane}};
}

// A block that must travel i places makes one hop for each bit that is set in i.
RankSchedule bruck_all_to_all(const Role& role) {
  const int ranks = role.ranks();
  const int outbox = ranks;
  const int inbox = outbox + ranks / 2;
  Lane lane;
  for (int ahead = 0; ahead < ranks; ++ahead) {
    lane.push_back({{input(role.wrap(role.rank + ahead))}, {scratch(ahead)}});
  }
  for (int hop = 1; hop < ranks; hop *= 2) {
    std::vector<int> moving;
    for (int ahead = hop; ahead < ranks; ahead = (ahead + 1) | hop) moving.push_back(ahead);
    const int count = static_cast<int>(moving.size());
    const std::vector<std::int32_t> sizes(count, 0);
    for (int index = 0; index < count; ++index) {
      lane.push_back(sized_like(0, {scratch(moving[index])}, {scratch(outbox + index)}));
    }
    lane.push_back({{scratch(outbox)}, {link(role.wrap(role.rank + hop))}, count, {}, sizes});
    lane.push_back({{link(role.wrap(role.rank - hop))}, {scratch(inbox)}, count, {}, sizes});
    for (int index = 0; index < count; ++index) {
      lane.push_back(sized_like(0, {scratch(inbox + index)}, {scratch(moving[index])}));
    }
  }
  for (int ahead = 0; ahead < ranks; ++ahead) {
    lane.push_back({{scratch(ahead)}, {output(role.wrap(role.rank - ahead))}});
  }
  return {.scratch_chunks = inbox + ranks / 2, .lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
