// Calls for callgrind to count. It counts inside counted_call(), and end_sample() ends each count.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <functional>
#include <span>
#include <vector>

#include "cases.hpp"

extern "C" [[gnu::noinline]] void counted_call(const std::function<void()>& call) { call(); }
extern "C" [[gnu::noinline]] void end_sample() { asm volatile(""); }

namespace {

constexpr int kSamples = 9;

bool sleeps(int pid) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line);
  return line.at(line.rfind(')') + 2) == 'S';
}

// The other ranks first do all that they can without rank 0, and then stand still during its call.
// So neither a spin nor a lucky early answer enters the count.
void count_alone(const std::vector<int>& pids, const std::function<void()>& call) {
  const std::span others = std::span(pids).subspan(1);
  for (int quiet_sweeps = 0; quiet_sweeps < 2; usleep(1000))
    quiet_sweeps = std::ranges::all_of(others, sleeps) ? quiet_sweeps + 1 : 0;
  for (const int pid : others) kill(pid, SIGSTOP);
  counted_call(call);
  for (const int pid : others) kill(pid, SIGCONT);
}

void sum_ranks(const std::vector<int>& pids, bool is_counted) {
  int sum = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  const auto start = [&] { MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, world, &request); };
  if (is_counted) {
    count_alone(pids, start);
    for (int is_done = 0; is_done == 0;) {
      count_alone(pids, [&] { MPI_Test(&request, &is_done, MPI_STATUS_IGNORE); });
    }
    end_sample();
  } else {
    start();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  EXPECT(sum == size * (size - 1) / 2);
}

// kSamples all-reduces, and then as many tests that find nothing.
void take_samples(const std::vector<int>& pids) {
  for (int sample = 0; sample < kSamples; ++sample) sum_ranks(pids, rank == 0);
  if (rank == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, world, &request);
    for (int sample = 0, index = 0, flag = 0; sample < kSamples; ++sample) {
      count_alone(pids, [&] { MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE); });
      end_sample();
    }
    MPI_Send(nullptr, 0, MPI_INT, 0, 0, world);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  sum_ranks(pids, false);
}

const Case calls_around_all_to_alls("all_to_all", [](const std::string&) {
  std::vector<int> pids(size);
  const int pid = getpid();
  MPI_Allgather(&pid, 1, MPI_INT, pids.data(), 1, MPI_INT, world);
  for (int call = 0; call < 64; ++call) sum_ranks(pids, false);
  take_samples(pids);
  for (const int block_bytes : {4 << 10, 100 << 10}) all_to_all(block_bytes);
  for (int distance = 1; distance < size; ++distance) {
    MPI_Sendrecv(nullptr, 0, MPI_INT, (rank + distance) % size, 0, nullptr, 0, MPI_INT,
                 (rank + size - distance) % size, 0, world, MPI_STATUS_IGNORE);
  }
  take_samples(pids);
});

// The others are for one rank, which never waits for anything. The argument is a number of things.

void take_sample(const std::function<void()>& call) {
  counted_call(call);
  end_sample();
}

std::vector<MPI_Comm> used_communicators(int count) {
  std::vector<MPI_Comm> comms(count);
  for (MPI_Comm& comm : comms) {
    MPI_Comm_dup(world, &comm);
    MPI_Barrier(comm);
    MPI_Sendrecv(nullptr, 0, MPI_INT, 0, 0, nullptr, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  }
  return comms;
}

const Case communicators_are_made_freed_and_left("communicators", [](const std::string& argument) {
  std::vector<MPI_Comm> comms;
  take_sample([&] { comms = used_communicators(2 * std::stoi(argument)); });
  take_sample([&] {
    for (std::size_t index = 0; index < comms.size(); index += 2) MPI_Comm_free(&comms[index]);
  });
  take_sample([] { MPI_Finalize(); });
});

// Sends pile up on one communicator, while another's are received from the last tag to the first.
const Case messages_are_matched_behind_a_backlog("backlog", [](const std::string& argument) {
  const int count = std::stoi(argument);
  const std::vector<MPI_Comm> comms = used_communicators(2);
  std::vector<MPI_Request> sends;
  take_sample([&] {
    for (MPI_Comm comm : comms) {
      for (int tag = 0; tag < count; ++tag)
        MPI_Issend(nullptr, 0, MPI_INT, 0, tag, comm, &sends.emplace_back());
    }
    for (MPI_Comm comm : {comms[1], comms[0]}) {
      for (int tag = count - 1; tag >= 0; --tag)
        MPI_Recv(nullptr, 0, MPI_INT, tag % 2 == 0 ? 0 : MPI_ANY_SOURCE, tag, comm,
                 MPI_STATUS_IGNORE);
    }
    MPI_Waitall(2 * count, sends.data(), MPI_STATUSES_IGNORE);
  });
});

const Case requests_end_one_at_a_time("requests", [](const std::string& argument) {
  const int count = std::stoi(argument);
  std::vector<MPI_Request> receives(count);
  std::vector<int> indices(count);
  for (const bool waits_for_some : {true, false}) {
    take_sample([&] {
      for (int tag = 0; tag < count; ++tag)
        MPI_Irecv(nullptr, 0, MPI_INT, 0, tag, world, &receives[tag]);
      for (int tag = count - 1, ended = 1; tag >= 0; --tag) {
        MPI_Send(nullptr, 0, MPI_INT, 0, tag, world);
        if (waits_for_some) {
          MPI_Waitsome(count, receives.data(), &ended, indices.data(), MPI_STATUSES_IGNORE);
        } else {
          MPI_Waitany(count, receives.data(), indices.data(), MPI_STATUS_IGNORE);
        }
        EXPECT(ended == 1 && indices[0] == tag);
      }
    });
  }
});

}  // namespace
