#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/bindings/mpi/processes/cases.hpp"

namespace {

int world_attribute(int key) {
  int* value = nullptr;
  int is_set = 0;
  MPI_Comm_get_attr(world, key, static_cast<void*>(&value), &is_set);
  EXPECT(is_set != 0);
  return *value;
}

MPI_Comm other_world(int children) {
  return parent != MPI_COMM_NULL ? parent : spawn_copies(children);
}

int open_descriptors() {
  DIR* folder = ::opendir("/proc/self/fd");
  EXPECT(folder != nullptr);
  int count = 0;
  while (folder != nullptr && ::readdir(folder) != nullptr) ++count;
  if (folder != nullptr) ::closedir(folder);
  return count;
}

// A child prints what it was given.
void describe_child() {
  std::array<char, 4096> text{};
  int length = 0;
  MPI_Comm_get_name(parent, text.data(), &length);
  EXPECT(std::string(text.data()) == "MPI_COMM_PARENT");
  EXPECT(::getcwd(text.data(), text.size()) != nullptr);
  std::string line = std::to_string(rank) + " of " + std::to_string(size) + ", program " +
                     std::to_string(world_attribute(MPI_APPNUM)) + ", universe " +
                     std::to_string(world_attribute(MPI_UNIVERSE_SIZE)) + ", in " + text.data();
  for (const std::string& word : arguments) line += " <" + word + ">";
  say(line);
  MPI_Comm_free(&parent);
  MPI_Comm again = world;
  MPI_Comm_get_parent(&again);
  EXPECT(again == MPI_COMM_NULL);
}

// The arguments are a folder to work in, and one in which this program is called `helper`.
void several_programs() {
  if (parent != MPI_COMM_NULL) return describe_child();
  std::array<int, 3> codes{-1, -1, -1};
  MPI_Comm children = MPI_COMM_NULL;
  if (const int root = size - 1; rank != root) {
    MPI_Comm_spawn_multiple(9, nullptr, nullptr, nullptr, nullptr, root, world, &children,
                            codes.data());
  } else {
    std::array<std::string, 5> words{"helper", "programs", "", "two words", "$HOME"};
    std::array<char*, 2> commands{own_program.data(), words[0].data()};
    std::array<char*, 5> first{words[1].data(), words[2].data(), words[3].data(), words[4].data()};
    std::array<char*, 2> second{words[1].data()};
    std::array<char**, 2> argvs{first.data(), second.data()};
    const std::array<int, 2> counts{1, 2};
    std::array infos{info_with("wdir", arguments.at(1)), info_with("path", arguments.at(2))};
    MPI_Comm_spawn_multiple(2, commands.data(), argvs.data(), counts.data(), infos.data(), root,
                            world, &children, codes.data());
  }
  EXPECT(std::ranges::count(codes, MPI_SUCCESS) == 3);
  MPI_Comm_free(&children);
}

void traffic() {
  MPI_Comm intercomm = other_world(3);
  exercise_intercomm(intercomm);
  MPI_Comm all = merged(intercomm, false);
  EXPECT(rank_in(all) == rank + (parent != MPI_COMM_NULL ? remote_size_of(parent) : 0));
  exercise_intracomm(all);
  if (arguments.size() > 1) exercise_window_and_file(all, arguments[1]);
  MPI_Comm_disconnect(&all);
  MPI_Comm_disconnect(&intercomm);
}

// Children spawn grandchildren, who then meet the first world with the children as go-betweens.
void three_worlds() {
  const std::string generation = arguments.size() > 1 ? arguments[1] : "first";
  MPI_Comm all_three = MPI_COMM_NULL;
  if (generation == "third") {
    MPI_Intercomm_create(world, 0, parent, 0, 5, &all_three);
  } else {
    const bool is_first = generation == "first";
    MPI_Comm elders =
        is_first ? spawn_copies(2, world, MPI_INFO_NULL, {"three", "second"}) : parent;
    MPI_Comm youngest =
        is_first ? MPI_COMM_NULL : spawn_copies(2, world, MPI_INFO_NULL, {"three", "third"});
    MPI_Intercomm_create(merged(elders, is_first), 0, youngest, 0, 5, &all_three);
  }
  exercise_intercomm(all_three);
  exercise_intracomm(merged(all_three, generation == "third"));
}

// The arguments are a command and, if any, a key and a value. The job goes on after the error.
void unstartable() {
  if (parent != MPI_COMM_NULL) return exercise_intercomm(parent);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Info info =
      arguments.size() > 2 ? info_with(arguments[2].c_str(), arguments[3]) : MPI_INFO_NULL;
  std::array<int, 3> codes{};
  MPI_Comm children = world;
  const int code = MPI_Comm_spawn(arguments[1].c_str(), MPI_ARGV_NULL, 2, info, 0, world, &children,
                                  codes.data());
  EXPECT(class_of(code) == MPI_ERR_SPAWN && children == MPI_COMM_NULL);
  EXPECT(codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN && codes[2] == 0);
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  if (rank == 0) say(text.data());
  exercise_intercomm(spawn_copies(1));
}

// Each child names its host. The argument, if any, is the info key `host`.
void hosts() {
  if (parent == MPI_COMM_NULL) {
    spawn_copies(3, world, arguments.size() > 1 ? info_with("host", arguments[1]) : MPI_INFO_NULL);
    return;
  }
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  say(std::to_string(rank) + " " + name.data());
}

// The last child does what the argument says, while all others wait for it.
void fault() {
  MPI_Comm intercomm = other_world(2);
  const std::string& what = arguments.at(1);
  int value = 0;
  if (parent == MPI_COMM_NULL) {
    say("waiting");
    if (what == "mismatch") MPI_Bcast(&value, 1, MPI_INT, 0, merged(intercomm, false));
    MPI_Recv(&value, 1, MPI_INT, 1, 4, intercomm, MPI_STATUS_IGNORE);
  } else if (what == "mismatch") {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, merged(intercomm, true));
  } else if (rank == 0) {
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 4, intercomm, MPI_STATUS_IGNORE);
  } else if (what == "crash") {
    std::raise(SIGKILL);
  } else if (what == "abort") {
    MPI_Abort(intercomm, 9);
  } else {
    ::pause();
  }
}

// Each rank waits for a message from any other, and only the child can send one.
void any_source() {
  MPI_Comm all = merged(other_world(1), false);
  if (parent != MPI_COMM_NULL) ::pause();
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 4, all, MPI_STATUS_IGNORE);
}

// The child goes on until the argument names a file.
void outliving_child() {
  MPI_Comm intercomm = other_world(1);
  const bool is_child = parent != MPI_COMM_NULL;
  std::vector<int> data(300'000, is_child ? 0 : 6);
  MPI_Request request = MPI_REQUEST_NULL;
  if (is_child) MPI_Irecv(data.data(), 300'000, MPI_INT, 0, 1, intercomm, &request);
  if (!is_child) MPI_Isend(data.data(), 300'000, MPI_INT, 0, 1, intercomm, &request);
  MPI_Request_free(&request);
  MPI_Comm_disconnect(&intercomm);
  EXPECT(data.back() == 6);
  if (!is_child) return;
  say("disconnected");
  while (::access(arguments.at(1).c_str(), F_OK) != 0) ::usleep(10'000);
  say("child is done");
}

// A child's last messages arrive, though it ends before they are asked for.
void tasks() {
  constexpr int kMessages = 50;
  std::vector<int> data(1000);
  if (parent != MPI_COMM_NULL) {
    for (data[0] = 0; data[0] < kMessages; ++data[0])
      MPI_Send(data.data(), 1000, MPI_INT, 0, 1, parent);
    return;
  }
  int first_count = 0;
  for (int task = 0; task < 12; ++task) {
    MPI_Comm child = spawn_copies(1, MPI_COMM_SELF);
    if (task == 0) first_count = open_descriptors();
    ::usleep(task % 2 * 100'000);
    for (int expected = 0; expected < kMessages; ++expected) {
      MPI_Recv(data.data(), 1000, MPI_INT, 0, 1, child, MPI_STATUS_IGNORE);
      EXPECT(data[0] == expected);
    }
    MPI_Comm_free(&child);
  }
  EXPECT(open_descriptors() < first_count + 6);
}

void threads() {
  if (parent != MPI_COMM_NULL) return exercise_intercomm(parent);
  std::array<std::thread, 3> spawners;
  for (std::thread& spawner : spawners) {
    MPI_Comm own = MPI_COMM_NULL;
    MPI_Comm_dup(world, &own);
    spawner = std::thread([own] { exercise_intercomm(spawn_copies(1, own)); });
  }
  for (std::thread& spawner : spawners) spawner.join();
}

}  // namespace

Cases spawning_cases() {
  return {{"programs", several_programs},
          {"traffic", traffic},
          {"three", three_worlds},
          {"unstartable", unstartable},
          {"hosts", hosts},
          {"fault", fault},
          {"any_source", any_source},
          {"outliving", outliving_child},
          {"tasks", tasks},
          {"threads", threads}};
}
