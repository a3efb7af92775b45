#include "runtime/control/rank/wait_reporter.hpp"

#include "tests/support/catch.hpp"

namespace ringrun::detail::control {
namespace {

struct TwoLinks final : SessionListener {
  std::string make_offer(int, const std::string&) override { return ""; }
  void take_offer(int, std::string_view) override {}
  void paired(int, Descriptor) override {}
  void job_failed(const Error&) noexcept override {}
  // The second is as on RDMA.
  std::vector<LinkTraffic> count_traffic() override {
    return {{.peer = 1, .sent = 5}, {.peer = 2, .sent = 7, .needs_sender = true}};
  }
};

}  // namespace

TEST_CASE("frames that need their sender count as sent only while it makes progress") {
  const Journal journal;
  TwoLinks links;
  WaitReporter reporter(journal, links);
  reporter.begin_round();
  reporter.begin_round();
  const auto sent = [&](const std::optional<Wait>& wait, bool is_finalizing) {
    const std::vector<LinkTraffic> told = reporter.links(wait, is_finalizing);
    return std::vector{told.at(0).sent, told.at(1).sent};
  };
  using Counts = std::vector<std::uint64_t>;
  CHECK(sent(std::nullopt, false) == Counts{5, 0});
  CHECK(sent(Wait{.takes_frames = true}, false) == Counts{5, 7});
  CHECK(sent(std::nullopt, true) == Counts{5, 7});
}

}  // namespace ringrun::detail::control
