#include "tests/bindings/mpi/processes/cases.hpp"

MPI_Comm spawn_copies(int count, MPI_Comm comm, MPI_Info info, std::vector<std::string> words) {
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) argv[index] = words[index].data();
  MPI_Comm children = MPI_COMM_NULL;
  EXPECT(MPI_Comm_spawn(own_program.c_str(), argv.data(), count, info, 0, comm, &children,
                        MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
  return children;
}

MPI_Info info_with(const char* key, const std::string& value) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value.c_str());
  return info;
}

void say(const std::string& line) {
  std::printf("%s\n", line.c_str());
  std::fflush(stdout);
}

int main(int argc, char** argv) {
  own_program = argv[0];
  arguments.assign(argv + 1, argv + argc);
  int provided = 0;
  MPI_Init_thread(&argc, &argv,
                  arguments.at(0) == "threads" ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
  rank = rank_in(world);
  size = size_of(world);
  MPI_Comm_get_parent(&parent);
  const bool is_first = parent == MPI_COMM_NULL && rank == 0;
  Cases cases = spawning_cases();
  cases.merge(connecting_cases());
  cases.at(arguments[0])();
  MPI_Finalize();
  if (is_first) say("passed");
}
