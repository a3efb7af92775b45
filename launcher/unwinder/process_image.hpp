// A process's program and libraries as libdw sees them, and the unwinding of one of its threads.
#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/unwinder/protocol.hpp"

namespace ringrun::detail {

struct MappedFile {
  std::string path;      // as the process knows it
  std::string identity;  // its device and inode
  std::string process_folder;
  std::uint64_t start = 0, end = 0;
  bool has_code = false;
  Dwfl_Module* module = nullptr;

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
  bool is_system_library() const;  // the C and C++ libraries, the loader and the vDSO
  bool is_ringrun_library() const;
};

struct CodePlace {
  const MappedFile* file = nullptr;  // null outside any, as in generated code
  std::uint64_t address = 0;         // of the instruction that runs, or within the call
};

class ProcessImage {
 public:
  explicit ProcessImage(std::int64_t thread);
  ProcessImage(const ProcessImage&) = delete;
  ProcessImage& operator=(const ProcessImage&) = delete;

  // The innermost first. Call it once at most.
  std::vector<CodePlace> unwind(SampleHeader sample, std::string_view stack_top);

 private:
  const MappedFile* file_at(std::uint64_t address) const;

  std::deque<MappedFile> files_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
};

}  // namespace ringrun::detail
