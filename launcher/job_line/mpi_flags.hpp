// The flags of Open MPI's, MPICH's and Intel MPI's launchers, and what each means to ringrun.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/job_line/job_line.hpp"

namespace ringrun::detail {

// A job line while it is being read. Flags that belong to one program go to the last.
struct PartialLine : JobLine {
  std::string app_file;
  std::string first_directory;  // the first program's -wdir, which is in `options` too
  std::map<std::string, std::string> mca_parameters;
  std::optional<std::vector<std::string>> inherited_names;  // of -genvlist and -genvnone
  std::vector<std::size_t> inheriting_all;                  // the programs with -envall
};

struct FlagUse {
  PartialLine& line;
  std::string_view flag;  // as typed
  std::span<const std::string> values;
  std::string_view meaning;  // from the table
};

struct MpiFlag {
  static constexpr int kNameAndValue = -1;  // "NAME VALUE", or one word "NAME=VALUE"

  std::string_view names;  // without dashes, since each is taken with one or with two
  int value_count;
  void (*apply)(const FlagUse& use);
  std::string_view meaning;  // ringrun's own flags, or the remedy for a flag that is refused
};

// `name` has no dashes. Returns null for any other flag.
const MpiFlag* find_mpi_flag(std::string_view name);

// Acts on the --mca parameters, which are known only at the end of the line.
void apply_mca_parameters(PartialLine& line);

}  // namespace ringrun::detail
