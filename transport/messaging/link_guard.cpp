#include "transport/messaging/link_guard.hpp"

namespace ringrun::detail {

class LinkGuard::GuardedLink final : public Link, public ActiveList::Member {
 public:
  GuardedLink(LinkGuard& guard, Link& link, int rank)
      : Link(link.max_frame_bytes(), link.max_eager_bytes()),
        Member(guard.sending_links_),
        guard_(guard),
        link_(link),
        rank_(rank) {}

  std::byte* reserve(std::size_t payload_bytes) override {
    return attempt([&] { return link_.reserve(payload_bytes); });
  }
  void commit(const FrameHeader& header, std::size_t payload_bytes) override {
    attempt([&] { link_.commit(header, payload_bytes); });
  }
  bool moves_directly(const std::byte* data, std::size_t bytes) const noexcept override {
    return link_.moves_directly(data, bytes);
  }
  std::shared_ptr<const void> lease(const gpu::Allocation& allocation) override {
    return link_.lease(allocation);
  }
  bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) override {
    const bool is_sent = attempt([&] { return link_.send_from(header, data, bytes); });
    if (copy_counts()) activate();
    return is_sent;
  }
  bool stretch() override {
    return attempt([&] { return link_.stretch(); });
  }

  Arrival peek(Frame& frame) override {
    const Arrival arrival = attempt([&] { return link_.peek(frame); });
    count_received(link_.received_count() - received_count());
    return arrival;
  }
  void recv_into(std::byte* destination) override {
    attempt([&] { link_.recv_into(destination); });
  }
  void release() override {
    attempt([&] { link_.release(); });
  }
  bool holds_up_others() const noexcept override { return !is_closed_ && link_.holds_up_others(); }

  // So no send that was under way ends as if it had succeeded.
  bool drained() const noexcept override { return !is_closed_ && link_.drained(); }
  void close() noexcept override {
    is_closed_ = true;
    link_.close();
  }

  // Returns whether a zero-copy send may yet end.
  bool copy_counts() noexcept {
    if (is_closed_) return false;
    count_sent(link_.sent_count() - sent_count());
    zero_copy_begun_ = link_.zero_copy_begun();
    zero_copy_ended_ = link_.zero_copy_ended();
    return zero_copy_ended_ < zero_copy_begun_;
  }

 private:
  // A link that is closed gives null, false or Arrival::none.
  template <typename Call>
  auto attempt(Call call) -> decltype(call()) {
    try {
      if (!is_closed_) return call();
    } catch (const Error& error) {
      if (error.culprit() != rank_) throw;
      close();
      guard_.on_break_(error);
    }
    return decltype(call())();
  }

  LinkGuard& guard_;
  Link& link_;
  int rank_;
  bool is_closed_ = false;
};

LinkGuard::LinkGuard(Transport& transport, OnBreak on_break)
    : transport_(transport), on_break_(std::move(on_break)) {}

LinkGuard::~LinkGuard() = default;

Link& LinkGuard::guard(Link& link, int rank) {
  return *(links_[rank] = std::make_unique<GuardedLink>(*this, link, rank));
}

void LinkGuard::close(int rank) noexcept {
  if (const auto found = links_.find(rank); found != links_.end()) found->second->close();
}

bool LinkGuard::poll() {
  bool moved = true;
  try {
    moved = transport_.poll();
  } catch (const Error& error) {
    if (error.culprit() == kNoRank) throw;
    close(error.culprit());
    on_break_(error);
  }
  sending_links_.visit<GuardedLink>([](GuardedLink& link) { return link.copy_counts(); });
  return moved;
}

}  // namespace ringrun::detail
