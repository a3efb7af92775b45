// A bucket as readers see it: a symbolic link that ends inside it stands for its target.
#pragma once

#include <optional>
#include <string>

#include "objectstore/storage/files.hpp"
#include "objectstore/storage/names.hpp"

namespace ringrun::detail::store {

struct OpenFolder {
  Descriptor descriptor;
  PathParts path;  // with no link in it
};

// Where a link ends.
struct LinkTarget {
  OpenFolder folder;
  std::string name;  // "." for the bucket itself
  struct stat status;
};

class BucketView {
 public:
  BucketView(Descriptor bucket, const std::string& name) : top_{std::move(bucket), {name}} {}

  const OpenFolder& top() const { return top_; }
  // Nothing unless `name` is a link that ends at something inside the bucket.
  std::optional<LinkTarget> follow(const OpenFolder& folder, const std::string& name) const;
  // Nothing unless `name` is a folder, or a link to one.
  std::optional<OpenFolder> enter(const OpenFolder& folder, const std::string& name) const;
  // The folder that holds the last part of `path`.
  std::optional<OpenFolder> folder_of(const PathParts& path) const;

 private:
  std::optional<PathParts> resolve(const OpenFolder& folder, const std::string& name) const;

  OpenFolder top_;
};

}  // namespace ringrun::detail::store
