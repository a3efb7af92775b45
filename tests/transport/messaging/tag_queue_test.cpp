#include "transport/messaging/tag_queue.hpp"

#include <algorithm>
#include <deque>
#include <random>
#include <vector>

#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

struct TaggedItem {
  int tag;
  std::uint64_t order;
  ListPlace<TaggedItem> place{};
};

}  // namespace

TEST_CASE("A queue finds what a search from its front would") {
  const int tags = GENERATE(3, 150, 5000);
  std::mt19937 random(tags);
  const auto some_tag = [&] { return random() % 400 == 0 ? kAny : int(random() % tags); };
  std::deque<TaggedItem> items;
  std::vector<TaggedItem*> queued;
  TagQueue<TaggedItem, &TaggedItem::place> queue;
  int wrong = 0;
  for (std::uint64_t turn = 0; turn < 12'000; ++turn) {
    // It grows to some hundreds and empties again, several times over.
    const bool grows = turn / 1000 % 2 == 0;
    if (queued.empty() || random() % 4 < (grows ? 3U : 1U)) {
      TaggedItem& item = items.emplace_back(TaggedItem{some_tag(), turn});
      queue.push(item, item.tag, item.order);
      queued.push_back(&item);
      continue;
    }
    const int tag = some_tag();
    auto oldest = std::ranges::find_if(queued, [tag](const TaggedItem* item) {
      return tag == kAny || item->tag == kAny || item->tag == tag;
    });
    wrong += queue.find(tag) != (oldest != queued.end() ? *oldest : nullptr) ? 1 : 0;
    if (oldest == queued.end()) oldest = queued.begin() + std::ptrdiff_t(random() % queued.size());
    TaggedItem& item = **oldest;
    wrong += queue.find(item.tag, item.order) != &item ? 1 : 0;
    queue.remove(item);
    queued.erase(oldest);
    if (turn % 16 == 0) wrong += queue.find(item.tag, item.order) != nullptr ? 1 : 0;
  }
  CHECK(wrong == 0);
}

}  // namespace ringrun::detail
