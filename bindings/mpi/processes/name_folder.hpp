// Published names that separately launched jobs share: a file for each, in a folder that they all
// see. A port's name is a secret, so only its owner can read a file, and only the user's own count.
#pragma once

#include <optional>
#include <string>

namespace ringrun::detail::mpi {

class NameFile {
 public:
  NameFile(const std::string& folder, const std::string& service);

  // It replaces an earlier file, which a job that crashed may have left.
  void write(const std::string& port) const;
  std::optional<std::string> read() const;
  // Returns whether the file had that port.
  bool remove(const std::string& port) const;

  const std::string& path() const noexcept { return path_; }

 private:
  std::string path_;
};

}  // namespace ringrun::detail::mpi
