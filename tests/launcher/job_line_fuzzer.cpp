// Any bytes, as a command line, a file of programs, a rankfile or a policy, give an Error or a
// result that is whole.
#include <cstdint>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/hosts/rankfile.hpp"
#include "launcher/job_line/job_line.hpp"
#include "launcher/job_line/mapping.hpp"

namespace ringrun::detail {
namespace {

template <typename Check>
void holds_or_is_refused(Check check) {
  try {
    if (!check()) std::abort();
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_argument) std::abort();
  }
}

// The first line is the command, and the rest is any file of programs that it names.
bool is_whole_job(std::string_view text, bool every_colon_counts) {
  const std::string_view command = text.substr(0, text.find('\n'));
  const std::vector<std::string_view> words = split(command, ' ');
  const JobLine line = parse_job_line(
      {words.begin(), words.end()},
      {every_colon_counts, [](const std::string& flag) { return flag.size() % 2 == 0; },
       [&](const std::string&) { return std::string(text.substr(command.size())); }});
  for (const ProgramRequest& request : line.programs) {
    if (request.ranks.value_or(1) < 1) return false;
    if (line.programs.size() > 1 && request.program.command.empty()) return false;
    for (const auto& [name, value] : request.program.variables) {
      if (name.empty() || name.find('=') != std::string::npos) return false;
    }
  }
  return !line.programs.empty();
}

bool is_whole_rankfile(std::string_view text) {
  const std::vector<RankfileEntry> entries = parse_rankfile(text, "f");
  for (const RankfileEntry& entry : entries) {
    if (entry.host.starts_with('-') || entry.host_number < 0) return false;
    for (const CoreRange& range : entry.cores) {
      if (range.first < 0 || range.first > range.last) return false;
    }
  }
  return !entries.empty();
}

}  // namespace
}  // namespace ringrun::detail

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringrun::detail;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  holds_or_is_refused([&] { return is_whole_job(text, false); });
  holds_or_is_refused([&] { return is_whole_job(text, true); });
  holds_or_is_refused([&] { return is_whole_rankfile(text); });
  holds_or_is_refused([&] { return !parse_core_ranges(text, "cores").empty(); });
  holds_or_is_refused([&] {
    LaunchOptions options;
    apply_map_by(options, text, "--map-by");
    return options.ranks_per_host.value_or(1) > 0 &&
           (options.binding.ranks_per_domain == 0 || options.binding.domain != Binding::none);
  });
  return 0;
}
