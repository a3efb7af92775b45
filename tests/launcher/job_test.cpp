#include "launcher/job/job.hpp"

#include <sys/wait.h>

#include <csignal>

#include "base/net/interfaces.hpp"
#include "base/wait_status.hpp"
#include "launcher/daemon/line_buffer.hpp"
#include "launcher/daemon/pmi_server.hpp"
#include "launcher/daemon/rank_environment.hpp"
#include "launcher/process/children.hpp"
#include "launcher/process/spawn.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

std::string hosts_of_ranks(const LaunchOptions& options) {
  const Placement placement = place_ranks(options);
  std::string names;
  for (int rank = 0; rank < placement.size(); ++rank) names += placement.host(rank).name;
  return names;
}

TEST_CASE("ranks fill the slots, and then wrap round") {
  CHECK(hosts_of_ranks({.host_list = "a:2,b"}) == "aab");
  CHECK(hosts_of_ranks({.ranks = 1, .host_list = "a:2,b"}) == "a");
  CHECK(hosts_of_ranks({.ranks = 7, .host_list = "a:2,b"}) == "aabaaba");
  CHECK(hosts_of_ranks({.host_list = "a:3,b", .ranks_per_host = 2}) == "aabb");
  CHECK(hosts_of_ranks({.host_list = "a:3,b:2", .spread = Spread::by_host}) == "ababa");
  CHECK(hosts_of_ranks({.ranks = 5, .host_list = "a max_slots=1,b"}) == "abbbb");
  CHECK_THROWS_WITH(place_ranks({.ranks = 2, .host_list = "a max_slots=1"}), Mentions("max_slots"));
}

TEST_CASE("only this machine's own names are forked") {
  CHECK(start_method({.name = "localhost"}) == StartMethod::fork);
  CHECK(start_method({.name = "::1"}) == StartMethod::fork);
  CHECK(start_method({.name = this_host_name()}) == StartMethod::fork);
  CHECK(start_method({.name = "node.example"}) == StartMethod::ssh);
  CHECK(start_method({.name = "localhost", .ssh_port = 2222}) == StartMethod::ssh);
  CHECK(start_method({.name = "localhost", .daemon_port = 7070}) == StartMethod::standing_daemon);
}

TEST_CASE("a line buffer gives whole lines") {
  LineBuffer buffer;
  CHECK(buffer.add("ab").empty());
  CHECK(buffer.add("c\nd\ne") == "abc\nd\n");
  CHECK_FALSE(buffer.holds_progress());
  CHECK(buffer.add("\r").empty());
  CHECK(buffer.holds_progress());
  CHECK(buffer.add("\nf\r") == "e\r\n");
  CHECK_FALSE(buffer.holds_progress());  // probably half of a CRLF, like the line before
  CHECK(buffer.take_unfinished() == "f\r");
  CHECK(buffer.add(std::string(LineBuffer::kMostLineBytes, 'x')).empty());
  CHECK(buffer.add("x").size() == LineBuffer::kMostLineBytes + 1);
}

TEST_CASE("PMI's process mapping describes the placement") {
  CHECK(pmi_process_mapping({0, 0}) == "(vector,(0,1,2))");
  CHECK(pmi_process_mapping({0, 0, 0, 0, 1, 1, 1, 1}) == "(vector,(0,2,4))");
  CHECK(pmi_process_mapping({0, 1, 0, 1}) == "(vector,(0,2,1),(0,2,1))");
  CHECK(pmi_process_mapping({0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3}) == "(vector,(0,2,2),(2,2,4))");
  std::vector<int> cyclic;
  std::vector<int> irregular;
  for (int rank = 0; rank < 1000; ++rank) {
    cyclic.push_back(rank % 3);
    irregular.insert(irregular.end(), 1 + rank % 2, rank);
  }
  CHECK(pmi_process_mapping(cyclic) == "(vector,(0,3,1))");
  CHECK(pmi_process_mapping(irregular).empty());
}

TEST_CASE("a host keeps the variables that are its own") {
  HostPlan plan{.launcher_uid = ::getuid(),
                .inherited = {{"A", "1"},
                              {"HOME", "/l"},
                              {"SSH_TTY", "l"},
                              {"PMI_FD", "3"},
                              {"TMPDIR", "/absent"},
                              {"CUDA_VISIBLE_DEVICES", "0"}}};
  const Environment own{{"B", "2"},
                        {"HOME", "/d"},
                        {"HOSTNAME", "d"},
                        {"TMPDIR", "/d"},
                        {"CUDA_VISIBLE_DEVICES", "1"}};
  CHECK(host_environment(plan, own) == Environment{{"A", "1"},
                                                   {"HOME", "/l"},
                                                   {"HOSTNAME", "d"},
                                                   {"TMPDIR", "/d"},
                                                   {"CUDA_VISIBLE_DEVICES", "0"}});
  plan.launcher_uid += 1;
  plan.in_slurm_allocation = true;
  plan.overrides = {{"HOSTNAME", "x"}};
  CHECK(host_environment(plan, own) == Environment{{"A", "1"},
                                                   {"HOME", "/d"},
                                                   {"HOSTNAME", "x"},
                                                   {"TMPDIR", "/d"},
                                                   {"CUDA_VISIBLE_DEVICES", "1"}});
}

TEST_CASE("only children are listed and signalled") {
  // SIGWINCH harms no process, should the guard fail.
  static volatile std::sig_atomic_t caught = 0;
  const auto before = std::signal(SIGWINCH, [](int) { caught = 1; });
  signal_child(::getpid(), SIGWINCH);
  signal_child(0, SIGWINCH);
  signal_child_group(0, SIGWINCH);
  std::signal(SIGWINCH, before);
  CHECK(caught == 0);

  const pid_t child = spawn({.path = "/bin/sleep", .arguments = {"sleep", "30"}});
  CHECK(list_children() == std::vector{child});
  signal_child_group(child, SIGKILL);
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(describe_exit(status) == "was killed by SIGKILL");
  CHECK(list_children().empty());
}

}  // namespace
}  // namespace ringrun::detail
