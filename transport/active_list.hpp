// The few among many objects that have something to do, so that a pass of progress visits no
// others.
#pragma once

#include <cstdint>

namespace ringrun::detail {

// It never allocates and owns nothing. A listed member must live as long as the list is visited.
class ActiveList {
 public:
  class Member {
   public:
    explicit Member(ActiveList& list) : list_(list) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

    // Asks for a visit that begins after this call. It may be called during any visit.
    void activate() noexcept {
      if (state_ == State::unlisted) {
        *list_.end_ = this;
        list_.end_ = &next_;
      }
      state_ = State::active;
    }

   private:
    friend ActiveList;
    enum class State : std::uint8_t { unlisted, active, visited };

    ActiveList& list_;
    Member* next_ = nullptr;
    State state_ = State::unlisted;
  };

  ActiveList() = default;
  ActiveList(const ActiveList&) = delete;
  ActiveList& operator=(const ActiveList&) = delete;

  bool empty() const noexcept { return first_ == nullptr; }

  // Calls `stays_active` with each member, which is an Item, in the order in which they were
  // listed. Those that are listed meanwhile are included. Visits of one list do not nest.
  template <typename Item, typename Visit>
  void visit(Visit stays_active) {
    for (Member** place = &first_; *place != nullptr;) {
      Member& member = **place;
      member.state_ = Member::State::visited;
      if (stays_active(static_cast<Item&>(member)) || member.state_ == Member::State::active) {
        place = &member.next_;
        continue;
      }
      *place = member.next_;
      if (member.next_ == nullptr) end_ = place;
      member.next_ = nullptr;
      member.state_ = Member::State::unlisted;
    }
  }

 private:
  Member* first_ = nullptr;
  Member** end_ = &first_;
};

}  // namespace ringrun::detail
