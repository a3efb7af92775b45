#pragma once

namespace ringrun::detail {

// First in, first out, through each item's own `next`, so that it never allocates. It owns nothing.
template <typename Item>
class Queue {
 public:
  bool empty() const noexcept { return first_ == nullptr; }
  Item* front() const noexcept { return first_; }

  void push(Item& item) noexcept {
    item.next = nullptr;
    (first_ == nullptr ? first_ : last_->next) = &item;
    last_ = &item;
  }

  Item& pop() noexcept {
    Item& item = *first_;
    first_ = item.next;
    return item;
  }

  template <typename Test>
  Item* find(Test test) const {
    Item* item = first_;
    while (item != nullptr && !test(*item)) item = item->next;
    return item;
  }

  // Removes the first item that passes the test, if there is one.
  template <typename Test>
  Item* take(Test test) {
    Item* previous = nullptr;
    for (Item* item = first_; item != nullptr; previous = item, item = item->next) {
      if (!test(*item)) continue;
      (previous == nullptr ? first_ : previous->next) = item->next;
      if (item == last_) last_ = previous;
      return item;
    }
    return nullptr;
  }

  bool remove(const Item& item) {
    return take([&item](const Item& other) { return &other == &item; }) != nullptr;
  }

 private:
  Item* first_ = nullptr;
  Item* last_ = nullptr;
};

}  // namespace ringrun::detail
