// Makes seeded random calls through the C API, and compares every byte with a scalar reference.
#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/text.hpp"
#include "runtime/private_api.h"
#include "tests/runtime/check/case.hpp"
#include "tests/runtime/check/communicators.hpp"
#include "tests/support/cuda.h"

namespace ringrun::check {
namespace {

constexpr const char* kUsage = R"(usage: collectives_check SEED CASES [MOST_BYTES] [options]
  MOST_BYTES         the largest buffer, give or take an element; default 1M
  --only A,B         these calls alone: allreduce, bcast, ..., messages
  --sweep            after the random cases, each call at each threshold and one element either side
  --world            no other communicators
  --averages         no other operator
  --long             no count much below MOST_BYTES
  --library-memory   no buffers but those of ringrun_alloc
  --device           no buffers but those of cuMemAlloc
  --mixed-memory     each buffer of any kind, CUDA's among them
  --root-zero        no other root
  --tell-what-ran    print how rank 0 ran the collectives on the world, a line for each way:
                     ran COLLECTIVE TRAITS ALGORITHM TRANSPORT PROTOCOL
  --progress-thread  start the runtime with one
  --trace            print each call before it is made)";

// One past the collectives.
constexpr std::size_t kMessages = detail::kCollectiveKeys.size();

struct Settings {
  std::uint64_t seed = 0;
  std::size_t cases = 0;
  std::size_t most_bytes = detail::kMiB;
  std::vector<std::size_t> kinds;
  bool sweeps = false;
  bool world_only = false;
  bool traces = false;
  bool tells_what_ran = false;
  Constraints constraints;
  unsigned init_flags = 0;
};

std::string_view name_of_kind(std::size_t kind) {
  return kind == kMessages ? "messages" : detail::kCollectiveKeys.at(kind);
}

Settings parse_settings(const std::vector<std::string_view>& words) {
  require(words.size() >= 2, kUsage);
  Settings settings;
  settings.seed = detail::parse_integer(words[0], "SEED", 0, INT64_MAX);
  settings.cases = detail::parse_integer(words[1], "CASES", 0, INT64_MAX);
  std::vector<std::string_view> only;
  for (std::size_t index = 2; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (word == "--only" && index + 1 < words.size()) {
      only = detail::split(words[++index], ',');
    } else if (word == "--sweep") {
      settings.sweeps = true;
    } else if (word == "--world") {
      settings.world_only = true;
    } else if (word == "--averages") {
      settings.constraints.only_averages = true;
    } else if (word == "--long") {
      settings.constraints.only_long_counts = true;
    } else if (word == "--library-memory") {
      settings.constraints.only_library_memory = true;
    } else if (word == "--device") {
      settings.constraints.only_device_memory = true;
    } else if (word == "--mixed-memory") {
      settings.constraints.mixes_in_cuda_memory = true;
    } else if (word == "--root-zero") {
      settings.constraints.only_root_zero = true;
    } else if (word == "--tell-what-ran") {
      settings.tells_what_ran = true;
    } else if (word == "--trace") {
      settings.traces = true;
    } else if (word == "--progress-thread") {
      settings.init_flags = RINGRUN_PROGRESS_THREAD;
    } else {
      require(index == 2 && !word.starts_with('-'), kUsage);
      settings.most_bytes = std::max<std::size_t>(1, detail::parse_bytes(word, "MOST_BYTES"));
    }
  }
  for (std::size_t kind = 0; kind <= kMessages; ++kind) {
    if (only.empty() || std::count(only.begin(), only.end(), name_of_kind(kind)) > 0) {
      settings.kinds.push_back(kind);
    }
  }
  require(only.empty() || only.size() == settings.kinds.size(), kUsage);
  if (only.empty()) settings.kinds.insert(settings.kinds.end(), 3, 0);  // all-reduce matters most
  return settings;
}

// A round prepares some cases, starts them back to back, completes them and checks them. Nothing
// holds the ranks together between rounds, so they drift apart as far as the library lets them.
class Checker {
 public:
  Checker(Settings settings, ringrun_runtime* runtime)
      : settings_(std::move(settings)), runtime_(runtime), random_(settings_.seed) {}

  void run_random_rounds() {
    while (case_number_ < settings_.cases) {
      if (!settings_.world_only && random_.one_in(12)) replace_communicator();
      const std::size_t count = random_.one_in(2) ? 1 : 2 + random_.below(5);
      // The same shape on other buffers finds a plan that remembers addresses.
      const bool repeats = random_.one_in(4);
      Random shape(random_.next());
      for (std::size_t index = 0; index < count && case_number_ < settings_.cases; ++index) {
        if (!repeats) shape = Random(random_.next());
        const std::size_t kind = settings_.kinds[shape.branch(0).below(settings_.kinds.size())];
        const bool on_world =
            settings_.world_only || derived_made_ == 0 || !shape.branch(1).one_in(3);
        add_case(kind, on_world ? ringrun_world(runtime_) : derived_, shape, std::nullopt);
      }
      run_round();
    }
  }

  void run_sweep() {
    for (const Edge& edge : edges_up_to(settings_.most_bytes)) {
      for (const std::size_t kind : settings_.kinds) {
        add_case(kind, ringrun_world(runtime_), Random(random_.next()), edge);
        run_round();
      }
    }
  }

  // So that each collective has a case with no traits, whatever the random ones were.
  void run_plain_cases() {
    const Edge edge{std::min<std::size_t>(settings_.most_bytes, 256 * detail::kKiB), 0};
    for (const std::size_t kind : std::set(settings_.kinds.begin(), settings_.kinds.end())) {
      add_case(kind, ringrun_world(runtime_), Random(random_.next()), edge);
      run_round();
    }
  }

  const std::set<std::string>& what_ran() const { return what_ran_; }
  std::size_t cases_run() const { return case_number_; }
  const std::string& activity() const { return activity_; }

 private:
  void replace_communicator() {
    begin(fmt::format("making communicator {}", derived_made_));
    const bool nests = random_.one_in(3);
    ringrun_comm* parent = nests && derived_made_ > 0 ? derived_ : ringrun_world(runtime_);
    const Random random(random_.next());
    ringrun_comm* made = parent == nullptr ? nullptr : derive_communicator(parent, random);
    if (derived_ != nullptr) require_ok(ringrun_comm_free(derived_));
    derived_ = made;
    ++derived_made_;
  }

  void add_case(std::size_t kind, ringrun_comm* comm, Random shape, std::optional<Edge> edge) {
    const Random data(random_.next());
    const Random layout(random_.next());
    const auto number = case_number_++;
    if (comm == nullptr) return;
    Case& call = round_.emplace_back(Case{runtime_, comm, ringrun_rank(comm), ringrun_size(comm),
                                          settings_.most_bytes, edge, shape, data, layout,
                                          settings_.constraints});
    call.kind = name_of_kind(kind);
    call.description =
        fmt::format("case {}: {} as rank {} of {}{}", number, name_of_kind(kind), call.rank,
                    call.ranks, comm == derived_ ? " in a derived communicator" : "");
    activity_ = "preparing " + call.description;
    if (kind == kMessages) {
      prepare_messages(call);
    } else if (reduces(Collective(kind))) {
      prepare_reduction(call, Collective(kind));
    } else {
      prepare_movement(call, Collective(kind));
    }
  }

  void run_round() {
    const bool overlaps = random_.one_in(2);
    std::vector<ringrun_request*> requests;
    const Case* latest_on_world = nullptr;
    for (Case& call : round_) {
      const bool blocks = !overlaps || call.choose_each(8) == 0;
      call.describe(blocks ? "blocking" : "not blocking");
      begin(call.description);
      for (const Buffer& buffer : call.buffers) buffer.upload();
      requests.push_back(nullptr);
      require_ok(call.start(blocks ? nullptr : &requests.back()));
      if (call.comm != ringrun_world(runtime_) || call.kind == "messages") continue;
      latest_on_world = &call;
      if (blocks) note_what_ran(call);
    }
    activity_ = "completing the round of " + activity_;
    complete(requests, Random(random_.next()).branch(ringrun_rank(ringrun_world(runtime_))));
    if (latest_on_world != nullptr) note_what_ran(*latest_on_world);
    for (const Case& call : round_) {
      activity_ = call.description;
      for (const Buffer& buffer : call.buffers) buffer.verify();
      if (call.verify_more) call.verify_more();
    }
    round_.clear();
  }

  // For the latest collective of an idle communicator.
  void note_what_ran(const Case& call) {
    ringrun_private_choice choice{};
    require_ok(ringrun_private_last_choice(call.comm, &choice));
    std::string traits;
    for (const std::string& trait : call.traits) traits += (traits.empty() ? "" : ",") + trait;
    what_ran_.insert(std::string(call.kind) + " " + (traits.empty() ? "plain" : traits) + " " +
                     choice.algorithm + " " + choice.transport +
                     (choice.sent_by_rendezvous != 0 ? " rendezvous" : " eager"));
  }

  // In an order and by means that differ between ranks.
  static void complete(std::vector<ringrun_request*> requests, Random random) {
    for (std::erase(requests, nullptr); !requests.empty(); std::erase(requests, nullptr)) {
      std::size_t index = random.below(requests.size());
      const std::size_t means = random.below(3);
      int completed = 1;
      if (means == 0) require_ok(ringrun_find_ready(requests.data(), requests.size(), 1, &index));
      if (means == 1) {
        require_ok(ringrun_wait(requests[index], nullptr));
      } else {
        require_ok(ringrun_test(requests.at(index), &completed, nullptr));
      }
      require(completed != 0 || means != 0, "a request that was found ready did not complete");
      if (completed != 0) requests[index] = nullptr;
      if (completed == 0) ::sched_yield();
    }
  }

  void begin(const std::string& activity) {
    activity_ = activity;
    if (settings_.traces) std::fprintf(stderr, "%s\n", activity.c_str());
  }

  Settings settings_;
  ringrun_runtime* runtime_;
  Random random_;  // every rank draws the same numbers
  ringrun_comm* derived_ = nullptr;
  std::size_t derived_made_ = 0;
  std::size_t case_number_ = 0;
  std::list<Case> round_;
  std::string activity_;
  std::set<std::string> what_ran_;
};

void run(const Settings& settings) {
  ringrun_runtime* runtime = nullptr;
  require_ok(ringrun_init(settings.init_flags, &runtime));
  const int rank = ringrun_rank(ringrun_world(runtime));
  const int ranks = ringrun_size(ringrun_world(runtime));
  if (settings.constraints.only_device_memory || settings.constraints.mixes_in_cuda_memory)
    test_cuda_start(rank);
  Checker checker(settings, runtime);
  try {
    checker.run_random_rounds();
    if (settings.sweeps) checker.run_sweep();
    if (settings.tells_what_ran) checker.run_plain_cases();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "collectives_check: world rank %d: %s\n  in %s\n", rank, error.what(),
                 checker.activity().c_str());
    std::_Exit(1);  // requests may still be using the buffers
  }
  require_ok(ringrun_finalize(runtime));
  if (rank != 0) return;
  if (settings.tells_what_ran) {
    for (const std::string& way : checker.what_ran()) std::printf("ran %s\n", way.c_str());
  }
  std::printf("%zu cases passed on %d ranks\n", checker.cases_run(), ranks);
}

}  // namespace
}  // namespace ringrun::check

int main(int argc, char** argv) {
  try {
    ringrun::check::run(ringrun::check::parse_settings({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "collectives_check: %s\n", error.what());
    return 1;
  }
}
