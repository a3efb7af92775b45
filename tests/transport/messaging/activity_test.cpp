// A pass of progress costs what the active peers cost, and a test yields only in a polling loop.
#include "tests/transport/messaging/pairs.hpp"
#include "transport/messaging/messenger.hpp"
#include "transport/messaging/polling_detector.hpp"

namespace ringrun::detail {
namespace {

// Counts the looks at another link.
class WatchedLink final : public Link, ActiveList::Member {
 public:
  WatchedLink(Link& link, ActiveList& with_news, int& peeks)
      : Link(link.max_frame_bytes()), Member(with_news), link_(link), peeks_(peeks) {
    link.report_news_to(*this);
  }
  static void pass_on_news(ActiveList& with_news) {
    with_news.visit<Member>([](Member& member) {
      static_cast<WatchedLink&>(member).note_news();
      return false;
    });
  }

  Arrival peek(Frame& frame) override {
    ++peeks_;
    return link_.peek(frame);
  }
  std::byte* reserve(std::size_t bytes) override { return link_.reserve(bytes); }
  void commit(const FrameHeader& header, std::size_t bytes) override {
    link_.commit(header, bytes);
  }
  bool moves_directly(const std::byte*, std::size_t) const noexcept override { return false; }
  bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) override {
    return link_.send_from(header, data, bytes);
  }
  void recv_into(std::byte* destination) override { link_.recv_into(destination); }
  void release() override { link_.release(); }
  bool drained() const noexcept override { return link_.drained(); }
  void close() noexcept override { link_.close(); }

 private:
  Link& link_;
  int& peeks_;
};

// Rank 0, with a messenger, and the far ends of its links to many peers.
class Star final : Connector {
 public:
  static constexpr int kPeers = 100;

  explicit Star(TransportKind kind) {
    const Descriptor file = Segment::create_file();
    const auto join = [&](int rank) -> ShmTransport& {
      return shm_.emplace_back(Segment(Descriptor(::dup(file.get())), kPeers + 1), rank, Doorbell(),
                               Protocol::automatic);
    };
    ShmTransport& own_shm = join(0);
    transport_ = kind == TransportKind::shm ? static_cast<Transport*>(&own_shm) : &own_tcp_;
    for (int rank = 1; rank <= kPeers; ++rank) {
      Link* near_end = nullptr;
      if (kind == TransportKind::shm) {
        far_ends_.push_back(&join(rank).link(0, 0));
        near_end = &own_shm.link(rank, rank);
      } else {
        auto [caller, callee] = connect_on_loopback();
        far_ends_.push_back(&peers_tcp_.adopt(std::move(caller), 0));
        near_end = &own_tcp_.adopt(std::move(callee), rank);
      }
      messenger_.attach(rank, links_.emplace_back(*near_end, with_news_, peeks_), kHostLimits);
    }
  }

  // The links that one pass looks at, or looks at again.
  int peeks_in_pass() {
    peeks_ = 0;
    transport_->poll();
    WatchedLink::pass_on_news(with_news_);
    messenger_.pass(Drain::full);
    return peeks_;
  }

  // Each of the first so many peers sends a message. Returns the looks until all have arrived.
  int peeks_to_hear_from(int peers) {
    std::deque<TaggedRequest> receives;
    for (int rank = 1; rank <= peers; ++rank) {
      const FrameHeader header{.kind = kMessageFrame, .context = 1, .signature = unsigned(rank)};
      REQUIRE(far_ends_[rank - 1]->send_from(header, nullptr, 0));
      messenger_.matcher().post(receives.emplace_back(TaggedRequest{.context = 1, .source = rank}));
    }
    int peeks = 0;
    while (!std::ranges::all_of(receives, &TaggedRequest::done)) peeks += peeks_in_pass();
    return peeks + peeks_in_pass();
  }

 private:
  void connect(Messenger&, int) override {}
  void poll(Messenger&) override {}

  std::deque<ShmTransport> shm_;
  TcpTransport own_tcp_{Protocol::automatic};
  TcpTransport peers_tcp_{Protocol::automatic};
  Transport* transport_ = nullptr;
  std::vector<Link*> far_ends_;
  ActiveList with_news_;
  int peeks_ = 0;
  std::deque<WatchedLink> links_;
  Messenger messenger_{0, kPeers + 1, *this};
};

// The yields in 100 rounds, each of which computes and then makes some tests that find nothing.
int yields_of(std::chrono::nanoseconds computing, int tests_per_round) {
  using namespace std::chrono_literals;
  PollingDetector detector;
  PollingDetector::Clock::time_point now{1h};
  int yields = 0;
  for (int round = 0; round < 100; ++round) {
    now += computing;
    for (int test = 0; test < tests_per_round; ++test) {
      now += 100ns;
      if (!detector.note_step(now - 50ns, now, false)) continue;
      ++yields;
      detector.note_return(now += 3ms);
    }
  }
  return yields;
}

}  // namespace

TEST_CASE("After an all-to-all, a pass looks only at the links that have frames") {
  Star star(GENERATE(TransportKind::shm, TransportKind::tcp));
  for (int round = 0; round < 10; ++round)
    CHECK(star.peeks_to_hear_from(Star::kPeers) <= 3 * Star::kPeers);
  CHECK(star.peeks_in_pass() == 0);
  for (int round = 0; round < 20; ++round) CHECK(star.peeks_to_hear_from(2) <= 4);
  CHECK(star.peeks_in_pass() == 0);
}

TEST_CASE("A thread yields if it only polls, and not if it computes between its tests") {
  using namespace std::chrono_literals;
  CHECK(yields_of(0us, 100) >= 9800);
  CHECK(yields_of(2us, 1) == 0);
  CHECK(yields_of(20us, 12) == 0);
  CHECK(yields_of(5ms, 52) == 0);
  CHECK(yields_of(5ms, 1000) >= 100 * 800);
}

}  // namespace ringrun::detail
