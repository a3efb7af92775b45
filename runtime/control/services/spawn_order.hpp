// A rank's order for a new world.
#pragma once

#include <string>
#include <vector>

namespace ringrun::detail::control {

struct SpawnedProgram {
  std::vector<std::string> command;
  int ranks = 1;
  std::string directory;    // absolute; empty for the parent's
  std::string search_path;  // absolute folders with colons between; may be empty
  std::string hosts;        // names with commas between, "localhost" for the asker's; empty for any
};

struct SpawnOrder {
  std::string parent_port;
  std::string parent_directory;  // for programs that name none; empty if it is unknown
  std::vector<SpawnedProgram> programs;

  std::vector<std::string> to_words() const;
  static SpawnOrder from_words(const std::vector<std::string>& words);  // throws if malformed
};

}  // namespace ringrun::detail::control
