#include "base/text.hpp"
#include "launcher/job/universe.hpp"
#include "runtime/worlds/card.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

std::string hosts_for(Universe& universe, int ranks, const std::string& names = "") {
  const Placement placement =
      universe.place({.programs = {{.command = {"a"}, .ranks = ranks, .hosts = names}}}, 1);
  universe.occupy(placement);
  std::string initials;
  for (int rank = 0; rank < placement.size(); ++rank) initials += placement.host(rank).name[0];
  return initials;
}

TEST_CASE("spawned ranks fill the free slots, and then the least loaded hosts") {
  const std::vector<Host> hosts{{.name = "a.example", .slots = 2}, {.name = "b", .max_slots = 3}};
  Universe universe(hosts, Oversubscription::noticed);
  CHECK(hosts_for(universe, 1) == "a");
  CHECK(universe.size() == 3);
  CHECK(hosts_for(universe, 5) == "ababa");
  CHECK(universe.size() == 6);
  CHECK(hosts_for(universe, 1, "a") == "a");
  CHECK(hosts_for(universe, 1, "localhost") == "b");
  CHECK_THROWS_WITH(hosts_for(universe, 1, "b"), Mentions("max_slots"));
  CHECK_THROWS_WITH(hosts_for(universe, kMostRanks), Mentions("at most"));
  universe.vacate({.host_of_rank = {1, 1, 1}});
  CHECK(hosts_for(universe, 1) == "b");
}

TEST_CASE("only the job's secret reveals the key on a sealed card") {
  const control::JobKey job = control::JobKey::random();
  const Card card{.id = {UINT64_MAX, INT32_MAX},
                  .job = UINT64_MAX,
                  .world_number = INT32_MAX,
                  .host_number = INT32_MAX,
                  .host = std::string(300, ' '),
                  .door = Contact::here(control::JobKey::random(), 7)};
  const auto& secret = card.door.ticket.key.secret;
  const std::string text = write_cards({card}, &job);
  CHECK(text.size() - card.door.to_text().size() + kMostContactBytes <= kMostCardBytes);
  CHECK_THAT(text, !Mentions(to_hex(secret)));
  CHECK(read_cards(text, job).at(0).door.ticket.key.secret == secret);
  CHECK(read_cards(text, control::JobKey::random()).at(0).door.ticket.key.secret != secret);
}

TEST_CASE("a damaged port name is refused, and its secret is not repeated") {
  const control::JobKey key = control::JobKey::random();
  const std::string start = "ringrun:0123456789abcdef," + key.to_text();
  CHECK(Contact::from_port_name(start + ",7,::1  ").ticket.port == 7);
  for (const char* end : {"", ",0", ",70000", ",7,a.invalid", ",7,", "0,7"}) {
    CHECK_THROWS_WITH(Contact::from_port_name(start + end),
                      Mentions("damaged") && !Mentions(to_hex(key.secret)));
  }
}

}  // namespace
}  // namespace ringrun::detail
