#include "collectives/call_log.hpp"

#include "collectives/call_name.hpp"
#include "collectives/journal.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {

TEST_CASE("The archive gives back old calls with their digests, and forgets the oldest") {
  constexpr std::uint64_t kCalls = kArchivedCalls + 10'016;
  CallLog log(kWorldContext, {0, 1});
  std::vector<std::uint64_t> digests{0};
  for (std::uint64_t call = 1; call <= kCalls; ++call) {
    digests.push_back(log.begin({.count = call % 1000, .signature = call % 1000}, {"MPI_Bcast"}));
    if (call % 32 == 0) log.archive(32);
  }
  CHECK_FALSE(log.find(5000));
  CHECK_FALSE(log.find(kCalls + 1));
  for (std::uint64_t call = 20'000; call <= kCalls; call += 4093) {
    const CallRecord record = log.find(call).value_or(CallRecord{});
    CHECK(record.digest == digests[call]);
    CHECK(record.facts.count == call % 1000);
    CHECK(std::string(record.spelling.function) == "MPI_Bcast");
  }
}

TEST_CASE("A wait is told under the name of the function that the thread is in") {
  const auto told = [](const char* function, const char* awaited) {
    Journal journal;
    const CallName name(function);
    journal.set_wait(Wait{.call = awaited});
    return journal.waits().at(0).call;
  };
  CHECK(told(nullptr, "recv from rank 2 with tag 5") == "recv from rank 2 with tag 5");
  CHECK(told("MPI_Recv", "recv from rank 2 with tag 5") == "MPI_Recv from rank 2 with tag 5");
  CHECK(told("MPI_Ssend_c", "send to rank 2 with tag 5") == "MPI_Ssend_c to rank 2 with tag 5");
  CHECK(told("MPI_Waitall", "recv from rank 2") == "MPI_Waitall (recv from rank 2)");
  CHECK(told("MPI_Win_fence", "MPI_Win_fence #3") == "MPI_Win_fence #3");
  CHECK(told("MPI_Wait", "MPI_Ibcast #3") == "MPI_Wait (MPI_Ibcast #3)");
  CHECK(told("MPI_Win_lock", "held by rank 1") == "MPI_Win_lock (held by rank 1)");
  CHECK(CallName::current() == nullptr);
}

}  // namespace ringrun::detail
