#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace ringrun::detail::store {

// A folder to serve, with the bucket "data".
struct TestRoot {
  TestRoot() : path(std::filesystem::temp_directory_path() / "ringrun-store-XXXXXX") {
    if (::mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
    std::filesystem::create_directory(path + "/data");
  }
  TestRoot(const TestRoot&) = delete;
  TestRoot& operator=(const TestRoot&) = delete;
  ~TestRoot() { std::filesystem::remove_all(path); }

  void add(const std::string& key, const std::string& contents = "") const {
    const std::filesystem::path file = path + "/data/" + key;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << contents;
  }

  std::string path;
};

}  // namespace ringrun::detail::store
