// The outcome of a command on many objects, which goes on after one of them has failed.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "launcher/modes/common/report/progress.hpp"
#include "objectstore/client/client.hpp"

namespace ringrun::detail::store {

class Tally {
 public:
  explicit Tally(Progress& progress) : progress_(progress) {}

  // Runs `work`, which returns the object's bytes. Does nothing once the command has stopped, which
  // it does after an interruption, or a failure after which the server does not show the bucket.
  void attempt(Client& client, const ObjectName& name, const std::function<std::uint64_t()>& work);
  // `name` is a path or an object's URL.
  void fail(const std::string& name, const std::string& problem);
  void skip(const std::string& name, const std::string& reason);

  std::uint64_t objects() const { return objects_; }
  std::uint64_t bytes() const { return bytes_; }
  // Prints `document`, with the counts and names added, or else `line`. Returns the exit status.
  int report(bool as_json, nlohmann::json document, const std::string& line);

 private:
  struct Note {
    std::string name;
    std::string text;
  };

  Progress& progress_;
  std::uint64_t objects_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t not_tried_ = 0;
  bool has_stopped_ = false;
  std::vector<Note> failed_;
  std::vector<Note> skipped_;
};

std::string count_objects(std::uint64_t count);  // "1 object", "2 objects"

}  // namespace ringrun::detail::store
