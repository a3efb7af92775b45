// Starting programs. The launcher, the daemons and the ranks all come from here.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "base/descriptor.hpp"
#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

inline constexpr int kCannotRunStatus = 126;
inline constexpr int kNotFoundStatus = 127;

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe();
std::pair<Descriptor, Descriptor> make_socket_pair();

struct SpawnRequest {
  std::string path;
  std::vector<std::string> arguments;  // with the program's name
  Environment environment;
  // Pairs of the child's descriptor and the parent's. The child inherits no others.
  std::vector<std::pair<int, int>> descriptors;
  std::string directory;  // empty: that of this process
  std::vector<int> cpus;  // empty: those of this process
  int parent_death_signal = 0;
  // What the program would do, if it is this one. Where that is safe, the child calls it in place
  // of loading the program again, and then keeps this process's environment.
  int (*own_main)() = nullptr;
};

// The child leads a new process group and has no controlling terminal, so it gets no signals from
// the terminal and cannot prompt on it. It gets the limit on descriptors that this process started
// with. If it cannot run the program, it says why on its standard error and exits.
pid_t spawn(const SpawnRequest& request);

// Searches as a shell does, and returns an empty string if there is no such file.
std::string find_on_path(const std::string& name, const Environment& environment);

Environment current_environment();
std::string current_directory();  // as the shell spells it; empty if it was deleted
std::string own_program_path();   // of `ringrun`, also in a side program

}  // namespace ringrun::detail
