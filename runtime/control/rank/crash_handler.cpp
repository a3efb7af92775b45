#include "runtime/control/rank/crash_handler.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "runtime/control/rank/python_frames.hpp"

namespace ringrun::detail::control {
namespace {

// These two are written once, before the handler is set.
constinit StackAddress crash_listener;
pid_t watched_process = 0;  // a forked child inherits the handler, and is no rank
std::atomic<pid_t> crashed_thread{0};

Registers registers_in([[maybe_unused]] const mcontext_t& context) {
  Registers registers;
#if defined(__x86_64__)
  constexpr std::array kOrder{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                              REG_R12, REG_R13, REG_R14, REG_R15};
  std::ranges::transform(kOrder, registers.general.begin(),
                         [&](int index) { return context.gregs[index]; });
  registers.program_counter = context.gregs[REG_RIP];
#elif defined(__aarch64__)
  std::ranges::copy(context.regs, registers.general.begin());
  registers.general[Registers::kStackPointer] = context.sp;
  registers.program_counter = context.pc;
#endif
  return registers;
}

// No other thread may end the process in its own way meanwhile. The limit is for a program that
// calls this handler from its own, and then lives on.
void give_way_to_crashed_thread() {
  constexpr int kMostSeconds = 5;
  const pid_t crashed = crashed_thread.load();
  if (crashed != 0 && ::getpid() == watched_process && crashed != ::syscall(SYS_gettid))
    ::sleep(kMostSeconds);
}

__attribute__((destructor)) void hold_exit_during_crash() { give_way_to_crashed_thread(); }

void take_crash(int number, siginfo_t* details, void* context) {
  const auto thread = static_cast<pid_t>(::syscall(SYS_gettid));
  if (pid_t none = 0; ::getpid() == watched_process && context != nullptr &&
                      crashed_thread.compare_exchange_strong(none, thread)) {
    send_stack_note(crash_listener,
                    {1, registers_in(static_cast<const ucontext_t*>(context)->uc_mcontext)},
                    python_frames_of_crash());
  } else {
    give_way_to_crashed_thread();
  }
  // It stays blocked until the handler has returned to the place of the fault.
  ::signal(number, SIG_DFL);
  if (::syscall(SYS_rt_tgsigqueueinfo, ::getpid(), thread, number, details) != 0) ::raise(number);
}

// A thread whose stack has overflowed needs another for the handler. It is never freed.
void give_thread_a_signal_stack() {
  constexpr std::size_t kBytes = 256 << 10;
  stack_t stack{};
  if (::sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  stack = {.ss_sp = ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0),
           .ss_size = kBytes};
  if (stack.ss_sp != MAP_FAILED) ::sigaltstack(&stack, nullptr);
}

}  // namespace

void show_crashes_to(const StackAddress& daemon) {
  static std::atomic<bool> is_set{false};
  if (is_set.exchange(true)) return;
  crash_listener = daemon;
  watched_process = ::getpid();
  has_python();  // finds its functions, which a handler must not do
  struct sigaction action {};
  action.sa_sigaction = take_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  ::sigfillset(&action.sa_mask);
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction old {};
    if (::sigaction(number, nullptr, &old) != 0 || old.sa_handler != SIG_DFL) continue;
    if (number == SIGSEGV) give_thread_a_signal_stack();
    ::sigaction(number, &action, nullptr);
  }
}

}  // namespace ringrun::detail::control
