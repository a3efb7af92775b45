// A case runs in every world: a spawned one gets the same name, and finds that it has a parent.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/bindings/mpi/expect.hpp"

using Cases = std::map<std::string, void (*)()>;
Cases spawning_cases();
Cases connecting_cases();

inline std::string own_program;
inline std::vector<std::string> arguments;  // the first is the case's name
inline MPI_Comm parent = MPI_COMM_NULL;

// These check what every rank gets against a formula.
void exercise_intercomm(MPI_Comm intercomm);
void exercise_intracomm(MPI_Comm comm);
void exercise_window_and_file(MPI_Comm comm, const std::string& path);

// Starts this program, with `words` or else with this process's own arguments.
MPI_Comm spawn_copies(int count, MPI_Comm comm = world, MPI_Info info = MPI_INFO_NULL,
                      std::vector<std::string> words = arguments);
MPI_Info info_with(const char* key, const std::string& value);
void say(const std::string& line);

inline int remote_size_of(MPI_Comm comm) {
  int count = 0;
  MPI_Comm_remote_size(comm, &count);
  return count;
}

inline MPI_Comm merged(MPI_Comm intercomm, bool high) {
  MPI_Comm all = MPI_COMM_NULL;
  MPI_Intercomm_merge(intercomm, high ? 1 : 0, &all);
  return all;
}
