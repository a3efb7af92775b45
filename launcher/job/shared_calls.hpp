// Compares the calls on communicators that span worlds, of which each coordinator sees only a part.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/control/diagnosis/digest_table.hpp"

namespace ringrun::detail {

class SharedCalls {
 public:
  void add_world(int world, int size);
  // Returns a verdict if the rank differs from one of another world.
  std::optional<std::string> record(int world, int rank, const control::DigestBatch& batch);

 private:
  // The table knows each rank by one number, counted through all worlds.
  std::map<int, int> first_numbers_;  // by world
  std::map<int, int> worlds_;         // by first number
  int next_number_ = 0;
  control::DigestTable table_;
};

}  // namespace ringrun::detail
