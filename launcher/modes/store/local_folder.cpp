#include "launcher/modes/store/local_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/store/shared.hpp"

namespace ringrun::detail::store {
namespace {

namespace fs = std::filesystem;

bool contains_path(const fs::path& folder, const fs::path& path) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

class FolderSurvey {
 public:
  FolderSurvey(const std::string& top, bool follows_links_out, Tally& tally)
      : top_(top), follows_links_out_(follows_links_out), tally_(tally) {}

  std::vector<LocalEntry> run() {
    std::error_code error;
    const fs::path real = fs::canonical(top_, error);
    if (error) refuse_path("read", top_, error.value());
    if (!fs::is_directory(real)) refuse_path("read the folder", top_, ENOTDIR);
    enter("", real);
    std::ranges::sort(entries_, {}, &LocalEntry::name);
    return std::move(entries_);
  }

 private:
  // `real` is the path with no link in it, here and below.
  void enter(const std::string& prefix, const fs::path& real) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator at(real, error), end; !error && at != end; at.increment(error)) {
      names.push_back(at->path().filename());
    }
    if (error) return fail(prefix, error.message());
    if (names.empty() && !prefix.empty()) entries_.push_back({prefix});
    entered_.push_back(real);
    for (const std::string& name : names) visit(prefix + name, real / name);
    entered_.pop_back();
  }

  void visit(const std::string& name, fs::path real) {
    stop_if_interrupted();
    std::error_code error;
    if (fs::is_symlink(real, error)) {
      real = fs::canonical(real, error);
      if (error) return fail(name, "it is a link that leads nowhere: " + error.message());
      if (!follows_links_out_ && !contains_path(entered_.front(), real)) {
        return fail(name, "it is a link that leads out of the folder; --follow-links allows that");
      }
    }
    struct stat status {};
    if (::stat(real.c_str(), &status) != 0) {
      fail(name, std::system_category().message(errno));
    } else if (S_ISREG(status.st_mode)) {
      entries_.push_back({name, static_cast<std::uint64_t>(status.st_size)});
    } else if (!S_ISDIR(status.st_mode)) {
      tally_.skip(top_ / name, "it is a pipe, a socket or a device");
    } else if (std::ranges::count(entered_, real) > 0) {
      tally_.skip(top_ / name, "it leads back to a folder that it is in");
    } else {
      enter(name + '/', real);
    }
  }

  void fail(const std::string& name, const std::string& problem) {
    const std::string path = top_ / name;
    tally_.fail(path, fmt::format("cannot read {}: {}", quote(path), problem));
  }

  fs::path top_;
  bool follows_links_out_;
  Tally& tally_;
  std::vector<fs::path> entered_;
  std::vector<LocalEntry> entries_;
};

}  // namespace

std::vector<LocalEntry> survey_folder(const std::string& top, bool follows_links_out,
                                      Tally& tally) {
  return FolderSurvey(top, follows_links_out, tally).run();
}

DestinationFolder::DestinationFolder(const std::string& path) : path_(path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) refuse_path("make the folder", path, error.value());
  top_.reset(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!top_) refuse_path("write to the folder", path);
}

Descriptor DestinationFolder::parent_of(std::string_view name) const {
  std::vector<std::string_view> parts = split(name, '/');
  const auto is_dots = [](std::string_view part) { return part == "." || part == ".."; };
  if (std::ranges::any_of(parts, is_dots) || std::count(parts.begin(), parts.end() - 1, "") > 0) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} is not a path inside {}", quote(name), quote(path_)),
                "get that object by itself, into a file that you name");
  }
  parts.pop_back();
  Descriptor folder = Descriptor::checked(::dup(top_.get()), "open " + quote(path_));
  fs::path path = path_;
  for (const std::string_view part : parts) {
    const std::string child(part);
    path /= child;
    if (::mkdirat(folder.get(), child.c_str(), ACCESSPERMS) != 0 && errno != EEXIST) {
      throw_system_error("make the folder " + quote(path.string()));
    }
    Descriptor next(
        ::openat(folder.get(), child.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!next) {
      throw_system_error("write in " + quote(path.string()),
                         "a file or a symbolic link must not stand in a folder's place");
    }
    folder = std::move(next);
  }
  return folder;
}

}  // namespace ringrun::detail::store
