#pragma once

#include <string>

namespace ringrun::detail {

// How ranks find each other when their launcher offers neither ringrun's protocol nor PMI.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;
  virtual void put(const std::string& key, const std::string& value) = 0;
  virtual std::string get(const std::string& key) = 0;  // waits until the key is there
};

struct StoreBootstrap {
  KeyValueStore* store = nullptr;  // used only during Session::join
  int rank = 0;
  int size = 1;
};

}  // namespace ringrun::detail
