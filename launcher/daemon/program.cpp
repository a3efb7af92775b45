#include "launcher/daemon/program.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/text.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {
namespace {

[[noreturn]] void refuse_program(const std::string& name, int exit_status, std::string_view why) {
  throw CannotRun(fmt::format("cannot run {}: {}", quote(name), why), exit_status);
}

// Reads up to `count` items.
template <typename Item>
std::vector<Item> read_items(const Descriptor& file, std::uint64_t offset, std::uint64_t count) {
  constexpr std::uint64_t kMostItems = 4096;
  std::vector<Item> items(std::min(count, kMostItems));
  const ssize_t bytes =
      ::pread(file.get(), items.data(), items.size() * sizeof(Item), static_cast<off_t>(offset));
  items.resize(std::max<ssize_t>(bytes, 0) / sizeof(Item));
  return items;
}

std::string read_text_at(const Descriptor& file, std::uint64_t offset) {
  const std::vector<char> bytes = read_items<char>(file, offset, 256);
  return {bytes.begin(), std::find(bytes.begin(), bytes.end(), '\0')};
}

// The DT_NEEDED entries of a 64-bit ELF program.
std::vector<std::string> needed_libraries(const Descriptor& file) {
  const auto header = read_items<Elf64_Ehdr>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64) {
    return {};
  }
  const auto sections = read_items<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum);
  std::vector<std::string> names;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNAMIC || section.sh_link >= sections.size()) continue;
    for (const Elf64_Dyn& entry :
         read_items<Elf64_Dyn>(file, section.sh_offset, section.sh_size / sizeof(Elf64_Dyn))) {
      if (entry.d_tag != DT_NEEDED) continue;
      names.push_back(read_text_at(file, sections[section.sh_link].sh_offset + entry.d_un.d_val));
    }
    break;
  }
  return names;
}

// For a missing interpreter exec gives ENOENT, which reads as if the script itself were missing.
void check_interpreter(const Descriptor& file, const std::string& name) {
  const std::string start = read_text_at(file, 0);
  if (!start.starts_with("#!")) return;
  const std::string line = start.substr(0, start.find('\n')).substr(2);
  if (line.ends_with('\r')) {
    refuse_program(name, kNotFoundStatus,
                   "its #! line ends with a carriage return; save it with LF endings");
  }
  const std::string_view words = trim(line);
  const std::string interpreter(words.substr(0, words.find_first_of(" \t")));
  if (!interpreter.empty() && ::access(interpreter.c_str(), F_OK) != 0) {
    refuse_program(name, kNotFoundStatus,
                   "its interpreter " + quote(interpreter) +
                       " is missing; install it, or correct the #! line");
  }
}

}  // namespace

std::size_t program_of_rank(const std::vector<Program>& programs, int rank) {
  return std::ranges::upper_bound(programs, rank, {}, &Program::first_rank) - programs.begin() - 1;
}

std::string find_program(const std::string& name, const Environment& environment,
                         bool may_use_open_mpi) {
  std::string path = find_on_path(name, environment);
  if (path.empty()) path = find_on_path(name, {{"PATH", "."}});
  if (path.empty()) {
    const std::string why =
        name.find('/') == std::string::npos ? "it is not on the PATH" : "there is no such file";
    refuse_program(name, kNotFoundStatus,
                   why + "; check the name, and that every host has the program");
  }
  if (struct stat facts{}; ::stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
    refuse_program(name, kCannotRunStatus, "it is not a regular file; name a program");
  }
  if (::access(path.c_str(), X_OK) != 0) {
    refuse_program(name, kCannotRunStatus,
                   "it is not executable; use `chmod +x`, or name its interpreter first");
  }
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  check_interpreter(file, name);
  if (!may_use_open_mpi && std::ranges::count(needed_libraries(file), "libmpi.so.40") > 0) {
    refuse_program(name, 1,
                   "it is linked with Open MPI, which needs PMIx, so each copy would run as "
                   "rank 0 of 1; give --replace-mpi to run it on ringrun's MPI library");
  }
  return path;
}

}  // namespace ringrun::detail
