// What `store bench` sets up for itself, and takes down again.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "objectstore/protocol/sigv4.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail::store {

// A new folder inside `parent`, or inside TMPDIR if that is empty. Its contents go with it.
class ScratchFolder {
 public:
  explicit ScratchFolder(std::string parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// `store serve` with random keys, as a child process so that its processor time is its own.
class ScratchServer {
 public:
  ScratchServer(const std::string& folder, const Options& options,
                const std::string& address = "127.0.0.1");
  ScratchServer(const ScratchServer&) = delete;
  ScratchServer& operator=(const ScratchServer&) = delete;
  ~ScratchServer() { stop(); }

  const std::string& endpoint() const { return endpoint_; }
  const Credentials& credentials() const { return credentials_; }

 private:
  void stop() noexcept;

  Credentials credentials_;
  pid_t pid_ = 0;
  std::string endpoint_;
};

}  // namespace ringrun::detail::store
