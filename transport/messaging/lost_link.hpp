// Stands in for the link to a rank that is lost: it takes nothing, brings nothing and holds
// nothing.
#pragma once

#include "transport/link.hpp"

namespace ringrun::detail {

class LostLink final : public Link {
 public:
  LostLink() : Link(kFrameBytes) {}

  std::byte* reserve(std::size_t) override { return nullptr; }
  void commit(const FrameHeader&, std::size_t) override {}
  bool moves_directly(const std::byte*, std::size_t) const noexcept override { return false; }
  bool send_from(const FrameHeader&, const std::byte*, std::size_t) override { return false; }
  Arrival peek(Frame&) override { return Arrival::none; }
  void recv_into(std::byte*) override {}
  void release() override {}
  bool drained() const noexcept override { return true; }
  void close() noexcept override {}

 private:
  static constexpr std::size_t kFrameBytes = 1024;
};

}  // namespace ringrun::detail
