// The local end of `store get -r` and `store put -r`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "launcher/modes/store/tally.hpp"

namespace ringrun::detail::store {

struct LocalEntry {
  std::string name;  // from the top folder; that of an empty folder ends in a slash
  std::uint64_t bytes = 0;
};

// The files and empty folders below `top`, sorted. A symbolic link stands for its target, if that
// is inside `top` or `follows_links_out` is set. What is left out goes into `tally`.
std::vector<LocalEntry> survey_folder(const std::string& top, bool follows_links_out, Tally& tally);

// Takes names that a server chose. It opens one part at a time and follows no symbolic link, so no
// name leads outside.
class DestinationFolder {
 public:
  explicit DestinationFolder(const std::string& path);  // makes it if it is missing

  // The folder that holds `name`, or that `name` is if it ends in a slash. Makes what is missing.
  Descriptor parent_of(std::string_view name) const;

 private:
  std::string path_;
  Descriptor top_;
};

}  // namespace ringrun::detail::store
