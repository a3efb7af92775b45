// faulty_rank FAULT CULPRIT [SECONDS]: all ranks make six good calls. At the seventh, one rank
// commits the fault. What each rank saw goes to standard output, so that the verdict stands alone.
#include <ringrun/ringrun.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr std::size_t kCount = 1024;

ringrun_runtime* runtime = nullptr;
ringrun_comm* world = nullptr;
int rank = -1;
std::vector<double> values(2 * kCount, 1);

void say(const std::string& text) {
  std::printf("rank %d: %s\n", rank, text.c_str());
  std::fflush(stdout);
}

void check(ringrun_status status) {
  if (status == RINGRUN_OK) return;
  say("status " + std::to_string(status) + ", culprit " + std::to_string(ringrun_error_culprit()) +
      ": " + ringrun_error_message());
  std::exit(1);
}

void reduce(std::size_t count = kCount, ringrun_type type = RINGRUN_F64,
            ringrun_op op = RINGRUN_SUM) {
  check(ringrun_all_reduce(world, values.data(), values.data(), count, type, op, nullptr));
}

void broadcast(int root, ringrun_comm* comm = world) {
  check(ringrun_broadcast(comm, values.data(), 8, root, nullptr));
}

void receive(int source) {
  check(ringrun_recv(world, values.data(), 8, source, 5, nullptr, nullptr));
}

void rest(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

double cpu_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return double(time.tv_sec) + double(time.tv_nsec) / 1e9;
}

void fork_children() {
  for (const bool tidy : {false, true}) {
    if (::fork() == 0) {
      if (tidy) ringrun_finalize(runtime);
      std::exit(0);
    }
    ::wait(nullptr);
  }
}

// A signal that the program blocks must stay pending, and not be taken by the library's thread.
void await_own_signal() {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  ::sigaddset(&wanted, SIGUSR1);
  ::pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  ::kill(::getpid(), SIGUSR1);
  rest(0.05);
  int number = 0;
  ::sigwait(&wanted, &number);
}

// What the culprit does in place of the seventh call, or before it.
void misbehave(const std::string& fault, double seconds, const std::string& own_path) {
  if (fault == "count") return reduce(kCount + 1);
  if (fault == "zero") return reduce(0);
  if (fault == "type") return reduce(kCount, RINGRUN_I64);
  if (fault == "op") return reduce(kCount, RINGRUN_F64, RINGRUN_MAX);
  if (fault == "collective") return broadcast(rank);
  if (fault == "skip") return;
  if (fault == "kill") std::raise(SIGKILL);
  if (fault == "crash") std::raise(SIGSEGV);
  if (fault == "stop") std::raise(SIGSTOP);
  if (fault == "exit") std::exit(0);
  if (fault == "fail") std::exit(3);
  if (fault == "abort") ringrun_abort(runtime, 7);
  if (fault == "abandon") {
    ringrun_abandon(runtime);
    rest(seconds);
    std::exit(0);
  }
  if (fault == "late") rest(seconds);
  if (fault == "fork") fork_children();
  if (fault == "signal") await_own_signal();
  if (fault == "nest" && std::system(("'" + own_path + "' none 0").c_str()) == 0) std::exit(4);
  reduce();
}

// Calls that differ from each other, so that no log can hold them as one.
void broadcast_many(int calls, int root) {
  for (int call = 0; call < calls; ++call)
    check(ringrun_broadcast(world, values.data(), 1 + call % 40, root, nullptr));
}

// The culprit is in a receive while rank 0 makes all its calls. Its own call #1007 then differs.
void err_far_behind(const std::string& fault, int culprit) {
  if (rank == culprit) receive(0);
  broadcast_many(1000, 0);
  if (rank == culprit && fault == "behind-finalize") return;
  const bool has_wrong_size = rank == culprit && fault == "behind-size";
  const bool has_wrong_root = rank == culprit && fault == "behind-root";
  check(ringrun_broadcast(world, values.data(), has_wrong_size ? 9 : 8, has_wrong_root ? 1 : 0,
                          nullptr));
  broadcast_many(9000, 0);
  if (rank == 0) check(ringrun_send(world, values.data(), 8, culprit, 5, nullptr));
  if (fault != "behind-finalize") reduce();
}

// The culprit errs on one of the first communicators, and no rank reads what it sends.
void err_among_many_communicators(bool guilty) {
  std::vector<ringrun_comm*> copies(6000);
  for (ringrun_comm*& copy : copies) check(ringrun_comm_duplicate(world, &copy));
  for (std::size_t index = 0; index < copies.size(); ++index)
    broadcast(guilty && index == 100 ? rank : 0, copies[index]);
}

// Faults in which the other ranks do something else than reduce.
bool play_together(const std::string& fault, int culprit, double seconds) {
  const bool guilty = rank == culprit;
  const int size = ringrun_size(world);
  if (fault == "root") {
    check(ringrun_reduce(world, values.data(), values.data(), kCount, RINGRUN_F64, RINGRUN_SUM,
                         guilty ? 1 : 0, nullptr));
    if (rank == 0) say("result");
    rest(seconds);
  } else if (fault == "roots" || fault == "racing-roots") {
    broadcast(guilty ? rank : 0);
    for (int more = 0; fault == "racing-roots" && more < 100'000; ++more)
      broadcast(guilty ? rank : 0);
    rest(seconds);
  } else if (fault == "freed-roots" || fault == "looping-roots" || fault == "looping-free") {
    for (int round = 0; round < (fault == "freed-roots" ? 1 : 500); ++round) {
      const bool errs = guilty && round == 0;
      ringrun_comm* copy = nullptr;
      check(ringrun_comm_duplicate(world, &copy));
      if (!errs || fault != "looping-free") broadcast(errs ? rank : 0, copy);
      check(ringrun_comm_free(copy));
    }
  } else if (fault.starts_with("behind-")) {
    err_far_behind(fault, culprit);
  } else if (fault == "endless-roots") {
    broadcast_many(5000, 0);
    for (;;) broadcast_many(1000, guilty ? rank : 0);
  } else if (fault == "crowded-roots") {
    err_among_many_communicators(guilty);
  } else if (fault == "chain" && guilty) {
    rest(seconds);
  } else if (fault == "chain" || fault == "cycle") {
    if (fault == "chain") rest(rank);  // so that the chain's far end has waited longest
    receive((rank + 1) % size);
  } else {
    return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  const std::string fault = argv[1];
  const double seconds = argc > 3 ? std::atof(argv[3]) : 120;
  check(ringrun_init(0, &runtime));
  world = ringrun_world(runtime);
  rank = ringrun_rank(world);
  const bool guilty = rank == std::atoi(argv[2]);
  for (int call = 0; call < 6; ++call) reduce();

  if (guilty) {
    rest(0.1);  // the others are in their call by now, as a rule
    const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
    say("pid " + std::to_string(::getpid()) + " at " + std::to_string(now.count()));
  }
  const double cpu_before = cpu_seconds();
  if (!play_together(fault, std::atoi(argv[2]), seconds)) {
    guilty ? misbehave(fault, seconds, argv[0]) : reduce();
    if (!guilty || (fault != "collective" && fault != "skip")) say("result");
  }
  say("cpu " + std::to_string(cpu_seconds() - cpu_before));
  check(ringrun_finalize(runtime));
  say("finalized");
}
