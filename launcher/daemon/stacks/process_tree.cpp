#include "launcher/daemon/stacks/process_tree.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/proc_files.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

// The last number of a field of /proc/ID/status, or 0. In NSpid that is the innermost namespace's.
pid_t id_in_status(pid_t id, std::string_view field) {
  const std::string status = read_proc_file(fmt::format("/proc/{}/status", id));
  return static_cast<pid_t>(
      leading_number(split(proc_field(status, field), '\t').back()).value_or(0));
}

bool waits_for_child(pid_t pid) {
  const auto call = leading_number(read_proc_file(fmt::format("/proc/{}/syscall", pid)));
  return call && (*call == SYS_wait4 || *call == SYS_waitid || *call == SYS_rt_sigsuspend);
}

}  // namespace

const std::vector<pid_t>& ProcessTree::children_of(pid_t parent) {
  if (!children_) {
    children_.emplace();
    for (const pid_t pid : list_proc_ids("/proc"))
      (*children_)[id_in_status(pid, "PPid:")].push_back(pid);
  }
  return (*children_)[parent];
}

pid_t ProcessTree::find_program(pid_t child, pid_t joined_pid) {
  if (joined_pid == 0) {
    while (waits_for_child(child) && children_of(child).size() == 1) child = children_of(child)[0];
    return child;
  }
  std::vector<pid_t> family{child};
  for (std::size_t next = 0; next < family.size(); ++next) {
    const pid_t pid = family[next];
    if (pid == joined_pid || id_in_status(pid, "NSpid:") == joined_pid) return pid;
    family.insert(family.end(), children_of(pid).begin(), children_of(pid).end());
  }
  return child;
}

std::optional<int> rank_above(pid_t pid, const std::map<int, pid_t>& pid_of_rank) {
  for (; pid > 1; pid = id_in_status(pid, "PPid:")) {
    for (const auto& [rank, child] : pid_of_rank) {
      if (child == pid) return rank;
    }
  }
  return std::nullopt;
}

pid_t find_thread(pid_t process, pid_t own_id) {
  if (own_id == 0) return process;
  for (const pid_t thread : list_proc_ids(fmt::format("/proc/{}/task", process))) {
    if (id_in_status(thread, "NSpid:") != own_id) continue;
    const std::string name = read_proc_file(fmt::format("/proc/{}/comm", thread));
    return name.starts_with("ringrun-") ? process : thread;
  }
  return process;
}

}  // namespace ringrun::detail
