// What it takes to run the rest of ringrun in a forked child, with no exec.
#pragma once

#include <string>
#include <vector>

namespace ringrun::detail {

// If not, a child could find a lock taken for ever. False also if it cannot be told.
bool has_one_thread();

// Makes `ps` and `pkill -f` see these words, as far as they fit in the place of the old ones.
void show_arguments(const std::vector<std::string>& words);

}  // namespace ringrun::detail
