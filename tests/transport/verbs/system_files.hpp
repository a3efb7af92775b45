// The /sys and /dev of a host of the model.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/support/catch.hpp"
#include "tests/transport/verbs/model.hpp"

namespace ringrun::detail {

class SystemFiles {
 public:
  explicit SystemFiles(model::Host& host)
      : root_(std::filesystem::temp_directory_path() / "ringrun-sysfs-XXXXXX") {
    REQUIRE(::mkdtemp(root_.data()) != nullptr);
    host.root_folder = root_;
  }
  SystemFiles(const SystemFiles&) = delete;
  SystemFiles& operator=(const SystemFiles&) = delete;
  ~SystemFiles() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  void write(const std::string& path, const std::string& text = "") const {
    std::ofstream(with_folders(path)) << text << '\n';
  }
  void link(const std::string& path, const std::string& folder) const {
    std::filesystem::create_directory_symlink(root_ + folder, with_folders(path));
  }

 private:
  std::string with_folders(const std::string& path) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    return root_ + path;
  }

  std::string root_;
};

}  // namespace ringrun::detail
