#include "launcher/hosts/hostfile.hpp"

#include "base/text.hpp"
#include "launcher/hosts/slurm.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

// "a:2 b:1"
std::string summary_of(const std::vector<Host>& hosts) {
  std::string text;
  for (const Host& host : hosts) text += " " + host.name + ":" + std::to_string(host.slots);
  return text.substr(1);
}

std::vector<Host> example_hosts(const std::string& name) {
  const std::string path = RINGRUN_SOURCE_DIR "/configs/hostfiles/" + name;
  return parse_hostfile(read_file(path, kMostHostfileBytes), path).hosts;
}

TEST_CASE("a host may have a list of devices") {
  const std::string text = R"({"hosts": [{"host": "a", "device": ["mlx5_0", "mlx5_1"]}]})";
  CHECK(parse_hostfile(text, "f").hosts[0].device == "mlx5_0,mlx5_1");
}

TEST_CASE("the example hostfiles are read") {
  const std::vector<Host> hosts = example_hosts("cluster.json");
  CHECK(summary_of(hosts) == "node1.example:2 node2.example:2 pod3.example:1");
  CHECK(hosts[1].user == "ana");
  CHECK(hosts[1].ssh_port == 2222);
  CHECK(hosts[1].device == "mlx5_0");
  CHECK(hosts[1].variables == Environment{{"OMP_NUM_THREADS", "4"}});
  CHECK(hosts[2].daemon_port == 7070);
  CHECK(summary_of(example_hosts("localhost.json")) == "localhost:4");
  for (const char* name : {"openmpi.txt", "mpich.txt"}) {
    CHECK(summary_of(example_hosts(name)) == "node1.example:2 node2.example:2");
    CHECK(example_hosts(name)[1].user == "ana");
  }
}

TEST_CASE("a hostfile means the same however it is saved") {
  const std::string text = GENERATE(
      as<std::string>{}, R"({"hosts": [{"host": "a", "slots": 2}, {"host": "b"}]})",
      R"({"hosts": [{"host": " a ", "slots": "2"}, "b"], "version": 1})",
      R"({"hosts": [{"slots": 2.0, "host": "a"}, "b"], "version": 1.0})",
      R"({"hosts": ["a", "b", {"host": "a"}]} // repeated)",
      "\xef\xbb\xbf# mine\r\n{\"hosts\": /* two */ [\"a\", \"a\",\r\n\r\n \"b\"]}\r\n",
      "a slots=2 # caf\xe9\nb\n", "a slots=2\nb\n", "a:2\r\nb:1", "a:2\rb",
      "\xef\xbb\xbf"
      "a\nb\n\n  a # again\n",
      "a\tcpu = 2 // two\n/* c\nd */ b", "a max-slots=2\nb count=1", "a:2 binding=core\nb");
  CAPTURE(text);
  CHECK(summary_of(parse_hostfile(text, "f").hosts) == "a:2 b:1");
}

TEST_CASE("IPv6 addresses are hosts") {
  CHECK(summary_of(parse_hostfile("[fd00::1]:2\nfd00::2 slots=3\nfe80::1%eth0", "f").hosts) ==
        "fd00::1:2 fd00::2:3 fe80::1%eth0:1");
  CHECK(summary_of(parse_host_list("a,[::1]:2,a:3").hosts) == "a:4 ::1:2");
}

TEST_CASE("a comment's mark inside a path belongs to the path") {
  const auto [text, path] = GENERATE(table<std::string, std::string>({
      {"a ringrun_path=/opt//x slots=2", "/opt//x"},
      {"a ringrun_path = //opt/x slots=2 // two", "//opt/x"},
      {"a ringrun_path=/opt/c#/x slots=2#two", "/opt/c#/x"},
      {"a slots=2 ringrun_path=/opt/x#mine", "/opt/x"},
      {"a slots=2 ringrun_path=/opt/x// mine", "/opt/x"},
      {"a ringrun_path=/opt/x/* mine */ slots=2//two", "/opt/x"},
      {"a ringrun_path= /* mine */ /opt//x slots=2", "/opt//x"},
  }));
  CAPTURE(text);
  const std::vector<Host> hosts = parse_hostfile(text, "f").hosts;
  CHECK(summary_of(hosts) == "a:2");
  CHECK(hosts[0].ringrun_path == path);
}

TEST_CASE("MVAPICH's entries name the adapter") {
  const std::vector<Host> hosts =
      parse_hostfile("a:2:mlx5_0\nana@b:3:mlx5_1:2\n[fd00::1]:4:mlx5_0\nana@a::2", "f").hosts;
  CHECK(summary_of(hosts) == "a:2 b:3 fd00::1:4 a::2:1");
  CHECK(hosts[0].device == "mlx5_0");
  CHECK(hosts[1].user == "ana");
  CHECK(hosts[1].device == "mlx5_1");
  CHECK(hosts[1].variables == Environment{{"RINGRUN_DEVICE_PORT", "2"}});
  CHECK(parse_host_list("a:2:mlx5_0,b").hosts[0].device == "mlx5_0");
}

TEST_CASE("a key that an entry repeats is warned of") {
  const Hostfile file = parse_hostfile("a:2 slots=3\nb cpu=1 Slots=4", "f");
  CHECK(summary_of(file.hosts) == "a:3 b:4");
  REQUIRE(file.warnings.size() == 1);
  CHECK_THAT(file.warnings[0], Mentions("gives slots twice"));
}

TEST_CASE("spares are kept apart from the hosts") {
  const Hostfile file =
      parse_hostfile(GENERATE(as<std::string>{}, "s spare=true\na:2 spare=false\ns spare=True\nb",
                              R"({"hosts": [{"host": "a", "slots": 2, "spare": false},
                             {"host": "s", "slots": 2, "spare": true}, "b"]})"),
                     "f");
  CHECK(summary_of(file.hosts) == "a:2 b:1");
  CHECK(summary_of(file.spares) == "s:2");
  REQUIRE(file.turns.size() == 2);
  CHECK(file.turns[1].host == 1);
}

TEST_CASE("a fault in a hostfile is named with its place") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"{\"hosts\": [\"a\",\n{\"host\": \"b\", \"slot\": 2}]}",
       "f:2: hosts[1]: unknown key 'slot'"},
      {R"({"hosts": [{"host": "a", "slots": 0}]})", "f:1: hosts[0]: slots"},
      {R"({"hosts": [{"host": "a", "slots": 1.5}]})", "f:1: hosts[0]: slots"},
      {R"({"hosts": [{"host": "-oProxyCommand=x"}]})", "f:1: hosts[0]: host cannot be"},
      {R"({"hosts": [{"host": "a", "user": "-F"}]})", "user cannot be '-F'"},
      {R"({"hosts": [{"host": "a;b"}]})", "host cannot be 'a;b'"},
      {R"({"hosts": [{"host": "a:22"}]})", "give a port as ssh_port"},
      {R"({"hosts": [{"slots": 1}]})", "the key 'host' is missing"},
      {R"({"hosts": [{"host": "a", "host": "b"}]})", "hosts[0] repeats the key 'host'"},
      {R"({"hosts": [{"host": "a", "ssh_port": 65536}]})", "ssh_port"},
      {R"({"hosts": [{"host": "a", "user": "u", "daemon_port": 1}]})",
       "daemon_port cannot go with"},
      {R"({"hosts": [{"host": "a", "env": {"A=": "1"}}]})", "env cannot hold"},
      {R"({"hosts": [{"host": "a", "device": []}]})", "device cannot be ''"},
      {R"({"hosts": [{"host": "a", "device": ["b", "c;d"]}]})", "device cannot be 'c;d'"},
      {R"({"hosts": ["a"], "version": 2})", "this ringrun reads version 1"},
      {"{\"hosts\": [\n\"a\",\n]}", "f:3: not valid JSON"},
      {R"({"hosts": )" + std::string(100'000, '['),
       "f:1: values are nested too deeply; the limit is 16"},
      {R"({"hosts": []})", "f: no host is named"},
      {"# nothing\n", "f: no host is named"},
      {"a\n\n-b", "f:3: host cannot be '-b'"},
      {"a\nb slots=0", "f:2: slots"},
      {"a slts=2", "f:1: unknown key 'slts'"},
      {R"({"hosts": ["a:2:mlx5_0"]})", "an adapter as device"},
      {"fd00::zz", "f:1: host cannot be 'fd00::zz'"},
      {"a:2:mlx5_0:1:1", "NAME[:SLOTS[:DEVICE[:PORT]]]"},
      {R"({"hosts": ["a", {"host": "b", "spare": 1}]})", "spare cannot be '1'; give true or false"},
      {"a spare=true", "f: every host is a spare"},
      {"a\nb\na spare=true", "f: host a is a spare in one entry and not in another"},
      {"a b", "f:1: unexpected 'b'"},
      {"a slots=3 max_slots=2", "slots is more than max_slots"},
      {"a\n/* b", "f:2: a comment is never closed"},
      {std::string("\xff\xfe"
                   "a\0",
                   4),
       "save it as UTF-8"},
  }));
  CHECK_THROWS_WITH(parse_hostfile(text, "f"), Mentions(message));
}

TEST_CASE("Slurm's lists are expanded in order") {
  CHECK(summary_of(parse_slurm_hosts("n[08-10,15],gpu1", "2(x3),1,4")) ==
        "n08:2 n09:2 n10:2 n15:1 gpu1:4");
  CHECK(summary_of(parse_slurm_hosts("r[0-1]b[1-2]-ib", "")) ==
        "r0b1-ib:1 r0b2-ib:1 r1b1-ib:1 r1b2-ib:1");
  CHECK_THROWS_WITH(parse_slurm_hosts("n[1-999999999]", ""), Mentions("over 65536 nodes"));
  CHECK_THROWS_WITH(parse_slurm_hosts("n[1-2", ""), Mentions("open bracket"));
  CHECK_THROWS_WITH(parse_slurm_hosts("n[1-2]", "1"), Mentions("fewer counts"));
  CHECK_THROWS_WITH(parse_slurm_hosts("n[1-2]", "1(x3)"), Mentions("more counts"));
}

}  // namespace
}  // namespace ringrun::detail
