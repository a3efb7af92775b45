// The server's own folder inside the served one. docs/store.md gives its layout.
#pragma once

#include "objectstore/storage/name_locks.hpp"
#include "objectstore/storage/record.hpp"

namespace ringrun::detail::store {

struct OwnFolder {
  // With `writes`, makes what is missing. If it throws, what it had opened can still be read.
  void open(int root, bool writes);

  Descriptor top;
  Records records{Descriptor()};
  // These hold data that is bound for any bucket, so they are closed to other users.
  Descriptor staging;
  Descriptor uploads;
  Descriptor completed;
  NameLocks locks;
};

}  // namespace ringrun::detail::store
