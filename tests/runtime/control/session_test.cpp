// Whole jobs in one process: a thread for each rank, and rank 0 as coordinator.
#include "runtime/control/session.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <condition_variable>
#include <filesystem>
#include <map>
#include <numeric>
#include <thread>

#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

class MemoryStore final : public KeyValueStore {
 public:
  void put(const std::string& key, const std::string& value) override {
    const std::lock_guard lock(mutex_);
    values_[key] = value;
    changed_.notify_all();
  }
  std::string get(const std::string& key) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return values_.contains(key); });
    return values_[key];
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::string> values_;
};

struct ThreadRank final : SessionListener {
  int rank = 0;
  Journal journal;
  CallLog* world = nullptr;
  std::unique_ptr<Session> session;
  std::string outcome;  // the text of the error that ended it

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<std::string> offers;
  std::map<int, Descriptor> sockets;
  std::optional<Error> verdict;
  bool refuses_offers = false;

  std::string make_offer(int peer, const std::string& address) override {
    return std::to_string(rank) + ">" + std::to_string(peer) + "@" + address;
  }
  void take_offer(int, std::string_view offer) override {
    const std::lock_guard lock(mutex);
    if (refuses_offers) throw Error(Fault::system, "no device");
    offers.emplace_back(offer);
  }
  void paired(int peer, Descriptor socket) override {
    const std::lock_guard lock(mutex);
    sockets[peer] = std::move(socket);
    changed.notify_all();
  }
  void job_failed(const Error& error) noexcept override {
    const std::lock_guard lock(mutex);
    verdict = error;
    changed.notify_all();
  }

  void await(const std::function<bool()>& done) {
    std::unique_lock lock(mutex);
    changed.wait_for(lock, std::chrono::seconds(60), [&] { return verdict || done(); });
    if (verdict) throw Error(*verdict);
  }
  void await_verdict() {
    await([] { return false; });
  }
  void broadcast(int root, CallLog* log = nullptr) {
    log = log != nullptr ? log : world;
    log->begin(
        {.collective = Collective::broadcast, .root = root, .count = 8, .signature = 100U + root});
    log->end();
  }
};

using ThreadJob = std::vector<ThreadRank>;

ThreadJob run_job(int size, const std::function<void(ThreadRank&)>& body,
                  const Options& options = {}) {
  MemoryStore store;
  ThreadJob ranks(size);
  std::vector<int> everyone(size);
  std::iota(everyone.begin(), everyone.end(), 0);
  std::vector<std::thread> threads;
  threads.reserve(size);
  for (const int rank : everyone) {
    threads.emplace_back([&, rank] {
      ThreadRank& self = ranks[rank];
      self.rank = rank;
      self.world = &self.journal.open(kWorldContext, everyone);
      const StoreBootstrap bootstrap{&store, rank, size};
      try {
        self.session = Session::join(options, self.journal, self, &bootstrap);
        body(self);
      } catch (const Error& error) {
        self.outcome = error.what();
      }
      self.session.reset();
    });
  }
  for (std::thread& thread : threads) thread.join();
  return ranks;
}

TEST_CASE("ranks gather texts, again and again, and finalize") {
  const ThreadJob job = run_job(5, [](ThreadRank& self) {
    for (int round = 0; round < 3; ++round) {
      self.offers = self.session->all_gather(std::string(self.rank, char(0xf0 + round)));
    }
    self.broadcast(1);
    self.session->finalize();
  });
  for (const ThreadRank& rank : job) {
    CHECK(rank.outcome.empty());
    REQUIRE(rank.offers.size() == 5);
    CHECK(rank.offers[3] == "\xf2\xf2\xf2");
    CHECK(rank.offers[0].empty());
  }
}

TEST_CASE("each pair gets one socket, whichever end dials and however often") {
  const int diallers = GENERATE(1, 2, 3);  // a bit for the lower end, and one for the higher
  constexpr int kSize = 4;
  const ThreadJob job = run_job(kSize, [&](ThreadRank& self) {
    self.session->prepare_pairing();
    for (int peer = 0; peer < 2 * kSize; ++peer) {
      const int end = self.rank < peer % kSize ? 1 : 2;
      if (peer % kSize != self.rank && (diallers & end) != 0) self.session->dial(peer % kSize);
    }
    self.await([&] { return self.sockets.size() == kSize - 1; });
    const auto greeting = static_cast<char>(self.rank);
    for (auto& [peer, socket] : self.sockets) ::send(socket.get(), &greeting, 1, MSG_NOSIGNAL);
    self.session->finalize();
  });
  for (const ThreadRank& rank : job) {
    CHECK(rank.outcome.empty());
    CHECK(rank.offers.size() == kSize - 1);
    for (const auto& [peer, socket] : rank.sockets) {
      const std::string offer = std::to_string(peer) + ">" + std::to_string(rank.rank);
      CHECK(std::count(rank.offers.begin(), rank.offers.end(), offer + "@127.0.0.1") == 1);
      pollfd readable{socket.get(), POLLIN, 0};
      ::poll(&readable, 1, 10'000);
      std::array<char, 8> bytes{};
      CHECK(::recv(socket.get(), bytes.data(), bytes.size(), 0) == 1);
      CHECK(bytes[0] == peer);
    }
  }
}

TEST_CASE("every rank gets the same verdict") {
  std::function<void(ThreadRank&)> body;
  std::vector<std::string> words;
  int absent = kNoRank;
  SECTION("two roots that never wait") {
    body = [](ThreadRank& self) {
      self.broadcast(self.rank == 2 ? 2 : 0);
      for (int more = 0; more < self.rank; ++more) self.broadcast(1);
      self.await_verdict();
    };
    words = {"rank 2 (", "called broadcast #1 with root 2; ranks 0-1 used 0"};
  }
  SECTION("two roots that finalize at once") {
    body = [](ThreadRank& self) {
      self.broadcast(self.rank == 2 ? 2 : 0);
      self.session->finalize();
    };
    words = {"called broadcast #1 with root 2; ranks 0-1 used 0"};
  }
  SECTION("a rank that finalizes one call early") {
    body = [](ThreadRank& self) {
      if (self.rank != 1) self.broadcast(0);
      self.session->finalize();
    };
    words = {"rank 1 (", "called finalize; ranks 0,2 called broadcast #1"};
  }
  SECTION("a rank that leaves, be it the coordinator") {
    absent = GENERATE(0, 2);
    body = [absent](ThreadRank& self) {
      self.session->all_gather("");
      if (self.rank != absent) self.await_verdict();
    };
    words = {"rank " + std::to_string(absent) + " (", "left the job without finalizing"};
  }
  SECTION("an abort") {
    body = [](ThreadRank& self) {
      if (self.rank == 1) self.session->abort(7);
      self.session->finalize();
    };
    words = {"rank 1 (", "aborted the job with status 7"};
  }
  SECTION("an offer that cannot be taken") {
    body = [](ThreadRank& self) {
      self.refuses_offers = self.rank == 1;
      self.session->prepare_pairing();
      if (self.rank == 0) self.session->dial(1);
      self.session->all_gather("");
      self.await_verdict();
    };
    words = {"rank 1 (", "failed: no device"};
  }
  SECTION("a broken link between living ranks") {
    body = [](ThreadRank& self) {
      if (self.rank == 1) throw self.session->report(Error(Fault::peer_failed, "reset", {}, 2));
      self.await_verdict();
    };
    words = {"rank 2 (", "cannot be reached from rank 1", ": reset"};
  }
  for (const ThreadRank& rank : run_job(3, body)) {
    if (rank.rank == absent) continue;
    for (const std::string& word : words) CHECK_THAT(rank.outcome, Mentions(word));
  }
}

TEST_CASE("a process alone has no thread, and copies that cannot meet are refused") {
  const auto count = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  };
  ThreadRank self;
  const auto descriptors = count("/proc/self/fd");
  const auto threads = count("/proc/self/task");
  const auto session = Session::join({}, self.journal, self);
  CHECK(session->size() == 1);
  CHECK(session->all_gather("a") == std::vector<std::string>{"a"});
  CHECK(count("/proc/self/fd") == descriptors);
  CHECK(count("/proc/self/task") <= threads);

  const char* sign = GENERATE("OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "WORLD_SIZE");
  ::setenv(sign, "4", 1);
  ::setenv("RANK", "0", 1);
  CHECK_THROWS_WITH(Session::join({}, self.journal, self), Mentions(std::string(sign) + "=4"));
  ::setenv("RINGRUN_SIZE", "1", 1);
  CHECK(Session::join({}, self.journal, self)->size() == 1);
  for (const char* name : {sign, "RANK", "RINGRUN_SIZE"}) ::unsetenv(name);
}

}  // namespace
}  // namespace ringrun::detail
