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

 private:
  Item* first_ = nullptr;
  Item* last_ = nullptr;
};

}  // namespace ringrun::detail
