#include "base/proc_files.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <array>
#include <charconv>
#include <memory>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace ringrun::detail {

std::string read_proc_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4 * kKiB> buffer{};
  for (ssize_t got = 0; file && (got = ::read(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), got);
  return text;
}

std::string_view proc_field(std::string_view text, std::string_view name) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(name)) return trim(line.substr(name.size()));
  }
  return {};
}

std::optional<std::uint64_t> leading_number(std::string_view text) {
  const bool is_hexadecimal = text.starts_with("0x");
  if (is_hexadecimal) text.remove_prefix(2);
  std::uint64_t number = 0;
  const auto read =
      std::from_chars(text.data(), text.data() + text.size(), number, is_hexadecimal ? 16 : 10);
  return read.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::vector<int> list_proc_ids(const std::string& folder) {
  std::vector<int> ids;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir(folder.c_str()), ::closedir);
  while (const dirent* entry = entries ? ::readdir(entries.get()) : nullptr) {
    if (const auto id = leading_number(entry->d_name)) ids.push_back(static_cast<int>(*id));
  }
  return ids;
}

bool is_stopped_process(int pid) {
  const std::string status = read_proc_file("/proc/" + std::to_string(pid) + "/status");
  const std::string_view state = proc_field(status, "State:");
  return state.starts_with('T') || state.starts_with('t');
}

}  // namespace ringrun::detail
