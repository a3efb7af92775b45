// Owner, mode and ACLs. A write ends in a rename, so it must set those that cp would have left.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>

namespace ringrun::detail::store {

// What a program asks for when it creates a file. The umask or a default ACL narrows it.
inline constexpr mode_t kNewFileMode = 0666;

struct Permissions {
  uid_t owner = 0;
  gid_t group = 0;
  mode_t mode = 0;
  std::map<std::string, std::string> attributes;  // ACLs and the security label, as stored

  bool operator==(const Permissions&) const = default;
};

// These two leave the reason for a failure in errno.
std::optional<Permissions> read_permissions(int file);
// Where the process may not give the file that group, it gives less access, never more.
[[nodiscard]] bool apply_permissions(int file, Permissions permissions);

// Reading the umask changes it for a moment, so call this before other threads create files.
mode_t read_umask();

// What the kernel gives to something that this process creates in a folder.
Permissions new_file_permissions(const Permissions& folder, mode_t mode, mode_t umask);
Permissions new_folder_permissions(const Permissions& parent, mode_t umask);

}  // namespace ringrun::detail::store
