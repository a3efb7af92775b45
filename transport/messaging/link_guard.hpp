// For a job that outlives its ranks. A link often breaks before the news comes that its peer is
// lost. Under a guard it then throws nothing, and only stands still, so that whoever uses it is
// left in a state from which that news can interrupt it.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "transport/link.hpp"

namespace ringrun::detail {

// Takes the place of a transport.
class LinkGuard final : public Transport {
 public:
  // It gets the first error of each link, with the peer as culprit.
  using OnBreak = std::function<void(const Error& error)>;

  LinkGuard(Transport& transport, OnBreak on_break);
  ~LinkGuard() override;

  // What takes the place of a link of that transport. Its news still comes from `link`.
  Link& guard(Link& link, int rank);
  void close(int rank) noexcept;  // if it has such a link

  bool poll() override;
  void flush() override { transport_.flush(); }
  int descriptor() const noexcept override { return transport_.descriptor(); }
  void arm() override { transport_.arm(); }
  void disarm() override { transport_.disarm(); }

 private:
  class GuardedLink;

  Transport& transport_;
  OnBreak on_break_;
  ActiveList sending_links_;  // those with zero-copy sends under way
  std::map<int, std::unique_ptr<GuardedLink>> links_;
};

}  // namespace ringrun::detail
