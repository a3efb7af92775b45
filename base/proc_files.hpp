// Reading /proc and /sys. What is gone or forbidden reads as empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail {

// If the result is empty, errno says why.
std::string read_proc_file(const std::string& path);

// The rest of the line that starts with `name`, such as "PPid:" or "oom_kill ", without blanks.
std::string_view proc_field(std::string_view text, std::string_view name);
// The number that `text` starts with: decimal, or hexadecimal after "0x".
std::optional<std::uint64_t> leading_number(std::string_view text);

// The processes in /proc, or the threads in /proc/PID/task.
std::vector<int> list_proc_ids(const std::string& folder);

// By a signal, or by a debugger.
bool is_stopped_process(int pid);

}  // namespace ringrun::detail
