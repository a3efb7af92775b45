#include "launcher/daemon/stacks/thread_sampler.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/proc_files.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

constexpr std::chrono::milliseconds kTimeBetweenLooks{5};
constexpr std::chrono::seconds kTimeToCatchThread{1};

std::string read_of(pid_t thread, std::string_view file) {
  return read_proc_file(fmt::format("/proc/{0}/task/{0}/{1}", thread, file));
}

std::string describe_refusal(int error_number) {
  if (error_number == ENOENT || error_number == ESRCH) return "the process has ended";
  const bool is_forbidden = error_number == EPERM || error_number == EACCES;
  return fmt::format("ptrace {}: {}", is_forbidden ? "is not allowed" : "has failed",
                     std::strerror(error_number));
}

// Whether the kernel resumes this call after a stop, with no effect on its result or its timeout.
// `words` are those of /proc/ID/syscall.
bool resumes_unchanged(pid_t thread, const std::vector<std::string_view>& words) {
  const std::optional<std::uint64_t> call = leading_number(words[0]);
  if (!call) return true;  // it is in none, as in a page fault
  struct stat file {};
  switch (*call) {
#ifdef SYS_poll
    case SYS_pause:
    case SYS_poll:
    case SYS_select:
#endif
    case SYS_clock_nanosleep:
    case SYS_flock:
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_restart_syscall:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid: return true;
    case SYS_read:
      return ::stat(fmt::format("/proc/{}/fd/{}", thread, leading_number(words[1]).value_or(0))
                        .c_str(),
                    &file) == 0 &&
             S_ISFIFO(file.st_mode);
    default: return false;
  }
}

// Of a thread in a ptrace stop.
std::optional<control::Registers> read_registers(pid_t thread, [[maybe_unused]] int wait_status) {
  user_regs_struct raw{};
  iovec place{&raw, sizeof raw};
  if (::ptrace(PTRACE_GETREGSET, thread, long{NT_PRSTATUS}, &place) != 0 ||
      place.iov_len != sizeof raw)
    return std::nullopt;
  control::Registers registers;
#if defined(__x86_64__)
  registers = {{raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp, raw.r8,
                raw.r9, raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15},
               raw.rip};
  // It may have entered a call such as epoll_wait just before the stop. This is the kernel's own
  // code for a call that starts again unless a handler runs.
  constexpr long kRestartUnlessHandled = -514;
  const auto call = static_cast<long>(raw.orig_rax);
  if (wait_status >> 8 == (SIGTRAP | PTRACE_EVENT_STOP << 8) && call >= 0 && call != SYS_close &&
      call != SYS_connect && static_cast<long>(raw.rax) == -EINTR) {
    raw.rax = kRestartUnlessHandled;
    ::ptrace(PTRACE_SETREGSET, thread, long{NT_PRSTATUS}, &place);
  }
#elif defined(__aarch64__)
  std::ranges::copy(raw.regs, registers.general.begin());
  registers.general[control::Registers::kStackPointer] = raw.sp;
  registers.program_counter = raw.pc;
#endif
  return registers;
}

}  // namespace

ThreadSample ThreadSample::open(pid_t thread) {
  const std::string path = fmt::format("/proc/{}/mem", thread);
  ThreadSample sample{thread, Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC))};
  if (!sample.memory) sample.obstacle = describe_refusal(errno);
  return sample;
}

void ThreadSample::copy_stack(const control::Registers& at) {
  registers = at;
  stack_top.resize(64 * kKiB);
  const ssize_t got = ::pread(memory.get(), stack_top.data(), stack_top.size(),
                              static_cast<off_t>(at.general[control::Registers::kStackPointer]));
  stack_top.resize(std::max<ssize_t>(got, 0));
}

void ThreadSampler::sample(pid_t thread, OnSample on_sample) {
  errands_.push_back({ThreadSample::open(thread), std::move(on_sample),
                      control::Clock::now() + kTimeToCatchThread});
  next_look_.after({}, [this] { look(); });
}

void ThreadSampler::look() {
  std::list<Errand> done;
  for (auto next = errands_.begin(); next != errands_.end();) {
    const auto errand = next++;
    if (!errand->is_traced && look_at(*errand)) done.splice(done.end(), errands_, errand);
  }
  if (!std::ranges::all_of(errands_, &Errand::is_traced))
    next_look_.after(kTimeBetweenLooks, [this] { look(); });
  for (Errand& errand : done) errand.on_sample(std::move(errand.sample));
}

// "Running" also covers a thread in the middle of a long write to a pipe. Such a one sleeps before
// it has spent a clock tick in its own code.
bool ThreadSampler::runs_own_code(Errand& errand, const std::string& status) {
  constexpr std::size_t kUserTicksAfterName = 12;
  const std::string line = read_of(errand.sample.thread, "stat");
  const std::vector<std::string_view> fields =
      split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  if (fields.size() <= kUserTicksAfterName) return false;
  const std::uint64_t ticks = leading_number(fields[kUserTicksAfterName]).value_or(0);
  const auto sleeps = leading_number(proc_field(status, "voluntary_ctxt_switches:"));
  if (errand.sleeps && errand.sleeps == sleeps) return ticks > errand.user_ticks;
  errand.sleeps = sleeps;
  errand.user_ticks = ticks;
  return false;
}

bool ThreadSampler::look_at(Errand& errand) {
  ThreadSample& sample = errand.sample;
  if (!sample.memory) return true;
  const std::string status = read_of(sample.thread, "status");
  const std::string call = read_of(sample.thread, "syscall");
  const std::string_view state = proc_field(status, "State:");
  if (state.empty() || state.starts_with('Z')) {
    sample.obstacle = describe_refusal(ESRCH);
    return true;
  }
  const std::vector<std::string_view> words = split(trim(call), ' ');
  const bool is_asleep = words.size() >= 3;
  const auto tracer =
      static_cast<pid_t>(leading_number(proc_field(status, "TracerPid:")).value_or(0));
  if (tracer == ::getpid()) return false;  // for another request

  if (tracer != 0) {
    sample.obstacle = "a debugger is attached";
  } else if (state.starts_with('T') || (is_asleep ? resumes_unchanged(sample.thread, words)
                                                  : runs_own_code(errand, status))) {
    errand.is_traced = ::ptrace(PTRACE_SEIZE, sample.thread, nullptr, nullptr) == 0;
    if (errand.is_traced) {
      ::ptrace(PTRACE_INTERRUPT, sample.thread, nullptr, nullptr);
      return false;
    }
    sample.obstacle = describe_refusal(errno);
  } else if (is_asleep || control::Clock::now() >= errand.give_up_at) {
    sample.obstacle = "it is in a system call that must not be interrupted";
  } else {
    return false;
  }
  if (!is_asleep) return true;
  control::Registers registers{.program_counter = leading_number(words.back()).value_or(0)};
  registers.general[control::Registers::kStackPointer] =
      leading_number(words[words.size() - 2]).value_or(0);
  sample.copy_stack(registers);
  return true;
}

bool ThreadSampler::take_change(pid_t thread, int wait_status) {
  const auto found = std::ranges::find_if(errands_, [thread](const Errand& errand) {
    return errand.is_traced && errand.sample.thread == thread;
  });
  if (found == errands_.end() || WIFCONTINUED(wait_status)) return false;
  Errand errand = std::move(*found);
  errands_.erase(found);
  if (WIFSTOPPED(wait_status)) {
    if (const auto registers = read_registers(thread, wait_status)) {
      errand.sample.copy_stack(*registers);
    } else {
      errand.sample.obstacle = "its registers cannot be read";
    }
    // If a signal came first, the thread has stopped for that, and must still get it.
    const long signal = wait_status >> 16 == 0 ? WSTOPSIG(wait_status) : 0;
    ::ptrace(PTRACE_DETACH, thread, nullptr, signal);
  } else {
    errand.sample.obstacle = describe_refusal(ESRCH);
  }
  errand.on_sample(std::move(errand.sample));
  return WIFSTOPPED(wait_status);
}

}  // namespace ringrun::detail
