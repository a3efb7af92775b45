// Locks on names, which hold between threads and between the servers that share a folder.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>
#include <string>

#include "base/descriptor.hpp"

namespace ringrun::detail::store {

// Each name stands for one byte of a lock file. The kernel frees the locks of a server that dies.
class NameLocks {
 public:
  class Lock {
   public:
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { unlock(); }

    // False on a file system that has no locks. Only this server's threads are then kept out.
    bool binds_other_servers() const { return static_cast<bool>(file_); }
    void unlock() noexcept;

   private:
    friend class NameLocks;
    Lock(NameLocks& locks, std::string name, std::chrono::seconds timeout);

    NameLocks* locks_;
    std::string name_;
    Descriptor file_;
  };

  // Makes the lock file in `folder`, which must outlive this object.
  void open(int folder);
  // Throws SlowDown if the name stays locked for longer than `patience`.
  Lock lock(std::string name, std::chrono::seconds timeout) {
    return {*this, std::move(name), timeout};
  }

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  Descriptor open_file() const;
  Descriptor lock_in_file(const std::string& name, Deadline deadline) const;

  int folder_ = -1;
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<std::string> held_;
};

}  // namespace ringrun::detail::store
