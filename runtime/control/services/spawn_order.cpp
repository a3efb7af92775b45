#include "runtime/control/services/spawn_order.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail::control {

std::vector<std::string> SpawnOrder::to_words() const {
  std::vector<std::string> words{parent_port, parent_directory};
  for (const SpawnedProgram& program : programs) {
    words.insert(words.end(),
                 {std::to_string(program.ranks), program.directory, program.search_path,
                  program.hosts, std::to_string(program.command.size())});
    words.insert(words.end(), program.command.begin(), program.command.end());
  }
  return words;
}

SpawnOrder SpawnOrder::from_words(const std::vector<std::string>& words) {
  auto next = words.begin();
  const auto take = [&]() -> const std::string& {
    if (next == words.end()) throw Error(Fault::invalid_argument, "an order to spawn is cut short");
    return *next++;
  };
  const auto take_count = [&take] {
    return static_cast<int>(parse_integer(take(), "a count in an order to spawn", 1, INT32_MAX));
  };
  SpawnOrder order{.parent_port = take(), .parent_directory = take()};
  do {
    SpawnedProgram program{
        .ranks = take_count(), .directory = take(), .search_path = take(), .hosts = take()};
    for (int left = take_count(); left > 0; --left) program.command.push_back(take());
    order.programs.push_back(std::move(program));
  } while (next != words.end());
  return order;
}

}  // namespace ringrun::detail::control
