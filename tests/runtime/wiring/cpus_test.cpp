#include "runtime/wiring/cpus.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "runtime/wiring/locality.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

// A folder that stands for the root of a machine's file system.
class FakeRoot {
 public:
  FakeRoot() { REQUIRE(::mkdtemp(path_.data()) != nullptr); }
  ~FakeRoot() { std::filesystem::remove_all(path_); }

  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(path_ + file).parent_path());
    std::ofstream(path_ + file) << text;
  }
  Locality locality(const CpuSet& cpus) const { return find_locality(cpus, path_); }
  std::optional<double> quota() const { return cpu_quota(path_); }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "ringrun-test-XXXXXX";
};

}  // namespace

TEST_CASE("The CPU quota is the least of all control groups above the process") {
  const FakeRoot root;
  CHECK_FALSE(root.quota());
  root.write("/proc/self/cgroup", "0::/pod/job\n");
  root.write("/sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  CHECK_FALSE(root.quota());
  root.write("/sys/fs/cgroup/cpu.max", "400000 100000\n");
  root.write("/sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
  CHECK(root.quota() == 1.5);

  root.write("/proc/self/cgroup", "5:cpuset:/a\n3:cpu,cpuacct:/hidden/by/the/container\n");
  root.write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(root.quota());
  root.write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  CHECK(root.quota() == 0.5);
}

TEST_CASE("A rank that no daemon has bound finds its NUMA node and L3 cache from its CPUs") {
  const FakeRoot root;
  CHECK(root.locality(0b1000) == Locality{});
  root.write("/sys/devices/system/cpu/cpu3/node1/cpulist", "1-3,6-7\n");
  root.write("/sys/devices/system/cpu/cpu3/cache/index3/shared_cpu_list", "2,3,7\n");
  CHECK(root.locality(0b1000'1000) == Locality{1, 2});
  CHECK(root.locality(0b0100'1000) == Locality{1, Locality::kUnbound});
  CHECK(root.locality(0b0001'1000) == Locality{});

  ::setenv(Locality::kVariable, "4,-1", 1);
  CHECK(root.locality(0b1000) == Locality{4, Locality::kUnbound});
  ::setenv(Locality::kVariable, "4", 1);
  CHECK_THROWS_AS(root.locality(0b1000), Error);
  ::unsetenv(Locality::kVariable);
}

TEST_CASE("Ranks share CPUs when their masks have too few") {
  CHECK_FALSE(must_share_cpus(std::vector<CpuSet>{0b11, 0b11}));
  CHECK_FALSE(must_share_cpus(std::vector<CpuSet>{0b01, 0b10}));
  CHECK(must_share_cpus(std::vector<CpuSet>{0b11, 0b11, 0b11}));
  CHECK(must_share_cpus(std::vector<CpuSet>{0b0001, 0b0001, 0b1110}));
}

}  // namespace ringrun::detail
