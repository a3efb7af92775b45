#include "launcher/process/own_process.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

// The fields of /proc/self/stat, as proc(5) numbers them.
constexpr std::size_t kFieldAfterName = 3, kThreadsField = 20, kArgumentsField = 48;

// 0 if it cannot be read.
std::uintptr_t own_stat_field(std::size_t number) {
  std::array<char, 2048> buffer{};
  const Descriptor file(::open("/proc/self/stat", O_RDONLY | O_CLOEXEC));
  if (::read(file.get(), buffer.data(), buffer.size() - 1) <= 0) return 0;
  const std::string_view line(buffer.data());
  const std::vector<std::string_view> fields = split(trim(line.substr(line.rfind(')') + 1)), ' ');
  std::uintptr_t value = 0;
  if (const std::size_t at = number - kFieldAfterName; at < fields.size())
    std::from_chars(fields[at].data(), fields[at].data() + fields[at].size(), value);
  return value;
}

}  // namespace

bool has_one_thread() { return own_stat_field(kThreadsField) == 1; }

void show_arguments(const std::vector<std::string>& words) {
  char* const first = program_invocation_name;
  const std::uintptr_t start = own_stat_field(kArgumentsField);
  const std::uintptr_t end = own_stat_field(kArgumentsField + 1);
  if (start != reinterpret_cast<std::uintptr_t>(first) || end <= start) return;
  std::string packed;
  for (const std::string& word : words) packed.append(word).push_back('\0');
  std::fill_n(first, end - start, '\0');
  packed.copy(first, end - start - 1);
}

}  // namespace ringrun::detail
