#include "launcher/daemon/line_buffering.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "base/text.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {
namespace {

void append_to_list(std::string& list, const std::string& item) {
  if (list.find(item) == std::string::npos) list += (list.empty() ? "" : ":") + item;
}

}  // namespace

std::string LineBuffering::enable(Environment& environment) {
  environment.try_emplace("PYTHONUNBUFFERED", "1");  // Python has buffers of its own

  std::string path = std::filesystem::path(own_program_path()).parent_path().parent_path() /
                     "lib/ringrun/line_buffering.so";
  if (!library_) library_.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!library_) {
    const char* reason = std::strerror(errno);
    return fmt::format(
        "cannot read {} ({}), so a crash may lose its ranks' last lines; install the whole of "
        "ringrun there",
        quote(path), reason);
  }
  // LD_PRELOAD cannot hold a path with these characters.
  if (path.find_first_of(" :$") != std::string::npos) {
    path = fmt::format("/proc/{}/fd/{}", ::getpid(), library_.get());
  }
  append_to_list(environment["LD_PRELOAD"], path);
  append_to_list(environment["ASAN_OPTIONS"], "verify_asan_link_order=0");
  return "";
}

void LineBuffering::set_output(Environment& environment, const Descriptor& pipe) const {
  struct stat status {};
  if (!library_ || ::fstat(pipe.get(), &status) != 0) return;
  environment["RINGRUN_STDOUT"] = fmt::format("pipe:[{}]", status.st_ino);  // as /proc spells it
}

}  // namespace ringrun::detail
