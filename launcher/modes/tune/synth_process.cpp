#include "launcher/modes/tune/synth_process.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/json.hpp"
#include "base/text.hpp"
#include "collectives/msccl/xml.hpp"
#include "launcher/modes/common/report/output.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {
namespace {

constexpr int kTopologyFd = 3;
constexpr int kScheduleFd = 4;

std::string path_of_descriptor(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

// Returns its standard output.
std::string run_synth_child(const std::vector<std::string>& arguments,
                            std::vector<std::pair<int, int>> descriptors) {
  const MemoryFile input;
  const MemoryFile output;
  const MemoryFile errors;
  descriptors.insert(
      descriptors.end(),
      {{STDIN_FILENO, input.fd()}, {STDOUT_FILENO, output.fd()}, {STDERR_FILENO, errors.fd()}});
  SpawnRequest request{.path = own_program_path(),
                       .arguments = {own_program_path(), "synth"},
                       .environment = current_environment(),
                       .descriptors = std::move(descriptors),
                       .parent_death_signal = SIGKILL};
  request.arguments.insert(request.arguments.end(), arguments.begin(), arguments.end());
  const pid_t child = spawn(request);
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return read_file(output.path(), kMiB);
  if (WIFSIGNALED(status)) {
    throw Error(Fault::system,
                fmt::format("the synthesizer was ended by signal {}", WTERMSIG(status)),
                "check the free memory");
  }
  constexpr std::string_view kPrefix = "ringrun: error: ";
  std::string said = read_file(errors.path(), kMiB);
  if (said.starts_with(kPrefix)) said.erase(0, kPrefix.size());
  throw Error(Fault::invalid_argument, std::string(trim(said)));
}

}  // namespace

MemoryFile::MemoryFile(std::string_view text)
    : file_(Descriptor::checked(::memfd_create("ringrun-tune", MFD_CLOEXEC),
                                "make a file in memory")) {
  if (!text.empty()) write_file(path(), text);
}

std::string MemoryFile::path() const { return path_of_descriptor(fd()); }

void check_synthesizer() { run_synth_child({"--help"}, {}); }

SynthesizedSchedule synthesize_in_child(const MemoryFile& topology, Collective collective,
                                        std::uint64_t bytes) {
  const MemoryFile schedule;
  const JsonField report = JsonField::parse(
      run_synth_child({"--json", "--topology", path_of_descriptor(kTopologyFd), "--collective",
                       std::string(key_of(collective)), "--size", std::to_string(bytes), "-o",
                       path_of_descriptor(kScheduleFd)},
                      {{kTopologyFd, topology.fd()}, {kScheduleFd, schedule.fd()}}),
      "the synthesizer's report");
  std::string xml = read_file(schedule.path(), kMaxXmlBytes);
  // XML takes either kind of quote, and JSON would have to escape these.
  if (xml.find('\'') == std::string::npos) std::ranges::replace(xml, '"', '\'');
  return {std::move(xml), report.at("method").text(), report.at("predicted_us").number(0, 1e18)};
}

}  // namespace ringrun::detail
