#include "objectstore/storage/bucket_view.hpp"

#include <fcntl.h>

#include <array>
#include <climits>

#include "base/text.hpp"

namespace ringrun::detail::store {
namespace {

constexpr int kMostLinksInARow = 40;  // the kernel's limit

// O_PATH reads nothing and has no effect on a device, so it is safe outside the bucket too.
Descriptor look_up(int folder, const std::string& name) {
  return Descriptor(::openat(folder, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

std::string text_of_link(int link) {
  std::array<char, PATH_MAX> text;
  const ssize_t bytes = ::readlinkat(link, "", text.data(), text.size());
  if (bytes < 0) throw_file_error("read a symbolic link");
  return {text.data(), static_cast<std::size_t>(bytes)};
}

std::optional<OpenFolder> open_without_links(const OpenFolder& parent, const std::string& name) {
  OpenFolder folder{open_folder(parent.descriptor.get(), name), parent.path};
  if (!folder.descriptor) return {};
  if (name != ".") folder.path.push_back(name);
  return folder;
}

}  // namespace

// Resolves as the kernel would. The path may leave the bucket and return, as an absolute link does.
std::optional<PathParts> BucketView::resolve(const OpenFolder& folder,
                                             const std::string& name) const {
  const struct stat bucket = status_of(top_.descriptor.get());
  PathParts path = folder.path;  // empty while outside the bucket
  Descriptor place = look_up(folder.descriptor.get(), ".");
  if (!place) throw_file_error("follow the link " + quote(name));
  std::vector<std::string> ahead{name};  // the next part is the last
  for (int links = 0; !ahead.empty();) {
    const std::string part = std::move(ahead.back());
    ahead.pop_back();
    Descriptor next = look_up(place.get(), part);
    if (const int error = errno; !next) {
      const bool is_closed_outside = path.empty() && error == EACCES;
      if (means_absent(error) || error == ENAMETOOLONG || is_closed_outside) return {};
      throw_file_error("follow the link " + quote(name), error);
    }
    const struct stat status = status_of(next.get());
    if (S_ISLNK(status.st_mode)) {
      if (++links > kMostLinksInARow) return {};
      const std::string text = text_of_link(next.get());
      const std::vector<std::string_view> parts = split(text, '/');
      for (auto one = parts.rbegin(); one != parts.rend(); ++one) {
        if (!one->empty() && *one != ".") ahead.emplace_back(*one);
      }
      if (text.starts_with('/')) ahead.emplace_back("/");
      continue;
    }
    place = std::move(next);
    if (is_same_file(status, bucket)) {
      path = top_.path;
    } else if (part == "/" || path.empty()) {
      path.clear();
    } else if (part == "..") {
      path.pop_back();
    } else {
      path.push_back(part);
    }
  }
  if (path.empty()) return {};
  return path;
}

std::optional<LinkTarget> BucketView::follow(const OpenFolder& folder,
                                             const std::string& name) const {
  const auto link = status_at(folder.descriptor.get(), name);
  if (!link || !S_ISLNK(link->st_mode)) return {};
  const std::optional<PathParts> path = resolve(folder, name);
  if (!path) return {};
  // The target is opened afresh from the bucket down, following nothing. So no change of a link or
  // a folder in the meantime can lead outside.
  std::optional<OpenFolder> holder = open_without_links(top_, ".");
  for (std::size_t depth = 1; holder && depth + 1 < path->size(); ++depth) {
    holder = open_without_links(*holder, (*path)[depth]);
  }
  if (!holder) return {};
  const std::string last = path->size() == 1 ? "." : path->back();
  const auto status = status_at(holder->descriptor.get(), last);
  if (!status) return {};
  return LinkTarget{std::move(*holder), last, *status};
}

std::optional<OpenFolder> BucketView::enter(const OpenFolder& folder,
                                            const std::string& name) const {
  if (auto inner = open_without_links(folder, name)) return inner;
  const auto target = follow(folder, name);
  if (!target) return {};
  return open_without_links(target->folder, target->name);
}

std::optional<OpenFolder> BucketView::folder_of(const PathParts& path) const {
  std::optional<OpenFolder> folder = enter(top_, path.size() > 2 ? path[1] : ".");
  for (std::size_t depth = 2; folder && depth + 1 < path.size(); ++depth) {
    folder = enter(*folder, path[depth]);
  }
  return folder;
}

}  // namespace ringrun::detail::store
