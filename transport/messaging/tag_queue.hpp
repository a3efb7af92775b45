// Queues from which any item can leave in constant time, and in which tags are quickly found.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

namespace ringrun::detail {

inline constexpr int kAny = -1;

// An item's place in a List. Only a TagQueue sets the last two.
template <typename Item>
struct ListPlace {
  Item* next = nullptr;
  Item* previous = nullptr;
  std::uint64_t order = 0;
  int tag = 0;
};

// It owns nothing and never allocates.
template <typename Item, ListPlace<Item> Item::*kPlace>
class List {
 public:
  bool empty() const noexcept { return first_ == nullptr; }
  Item* front() const noexcept { return first_; }

  void push(Item& item) noexcept {
    (item.*kPlace).next = nullptr;
    (item.*kPlace).previous = last_;
    (last_ == nullptr ? first_ : (last_->*kPlace).next) = &item;
    last_ = &item;
  }

  void remove(Item& item) noexcept {
    const ListPlace<Item>& place = item.*kPlace;
    (place.previous == nullptr ? first_ : (place.previous->*kPlace).next) = place.next;
    (place.next == nullptr ? last_ : (place.next->*kPlace).previous) = place.previous;
  }

  Item& pop() noexcept {
    Item& item = *first_;
    remove(item);
    return item;
  }

 private:
  Item* first_ = nullptr;
  Item* last_ = nullptr;
};

// Most searches end at the front. One that passes many items puts them in an index, so that no
// later search passes them again. The index therefore covers the oldest items.
template <typename Item, ListPlace<Item> Item::*kPlace>
class TagQueue {
 public:
  bool empty() const noexcept { return items_.empty(); }
  Item* front() const noexcept { return items_.front(); }

  // Each `order` is greater than the one before.
  void push(Item& item, int tag, std::uint64_t order) noexcept {
    (item.*kPlace).tag = tag;
    (item.*kPlace).order = order;
    items_.push(item);
  }

  void remove(Item& item) noexcept {
    if (index_ != nullptr) [[unlikely]] {
      remove_from_index(item);
    }
    items_.remove(item);
  }

  // The oldest item that fits the tag. kAny on either side fits every tag.
  Item* find(int tag) {
    Item* first = items_.front();
    return first == nullptr || tag == kAny || fits(first->*kPlace, tag) ? first : search(tag);
  }

  // The item that was pushed with these.
  Item* find(int tag, std::uint64_t order) {
    if (!is_indexed(order))
      return scan([order](const ListPlace<Item>& place) { return place.order == order; });
    const auto found = index_->items.find({tag, order});
    return found != index_->items.end() ? found->second : nullptr;
  }

 private:
  static constexpr int kLongestScan = 64;

  struct Index {
    std::map<std::pair<int, std::uint64_t>, Item*> items;  // by tag and order
    Item* newest = nullptr;
  };

  static bool fits(const ListPlace<Item>& place, int tag) noexcept {
    return place.tag == tag || place.tag == kAny;
  }
  bool is_indexed(std::uint64_t order) const noexcept {
    return index_ != nullptr && order <= (index_->newest->*kPlace).order;
  }

  [[gnu::noinline]] Item* search(int tag) {
    Item* oldest = nullptr;
    for (const int fitting : {tag, kAny}) {
      if (index_ == nullptr) break;
      const auto found = index_->items.lower_bound({fitting, 0});
      if (found == index_->items.end() || found->first.first != fitting) continue;
      if (oldest == nullptr || found->first.second < (oldest->*kPlace).order)
        oldest = found->second;
    }
    if (oldest != nullptr) return oldest;
    return scan([tag](const ListPlace<Item>& place) { return fits(place, tag); });
  }

  // Over the items that the index does not cover.
  template <typename Test>
  Item* scan(Test test) {
    Item* const first = index_ != nullptr ? (index_->newest->*kPlace).next : items_.front();
    Item* item = first;
    std::int64_t passed = 0;
    for (; item != nullptr && !test(item->*kPlace); item = (item->*kPlace).next) ++passed;
    if (passed > kLongestScan) add_to_index(first, item);
    return item;
  }

  [[gnu::noinline]] void add_to_index(Item* first, const Item* end) {
    if (index_ == nullptr) index_ = std::make_unique<Index>();
    for (Item* item = first; item != end; item = (item->*kPlace).next) {
      index_->newest = item;
      index_->items.try_emplace({(item->*kPlace).tag, (item->*kPlace).order}, item);
    }
  }

  [[gnu::noinline]] void remove_from_index(Item& item) noexcept {
    const ListPlace<Item>& place = item.*kPlace;
    if (!is_indexed(place.order)) return;
    index_->items.erase({place.tag, place.order});
    if (index_->newest == &item) index_->newest = place.previous;
    if (index_->newest == nullptr) index_.reset();
  }

  List<Item, kPlace> items_;
  std::unique_ptr<Index> index_;  // null while it would be empty
};

}  // namespace ringrun::detail
