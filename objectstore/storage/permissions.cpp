#include "objectstore/storage/permissions.hpp"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <tuple>

namespace ringrun::detail::store {
namespace {

constexpr const char* kAccessAcl = "system.posix_acl_access";
constexpr const char* kDefaultAcl = "system.posix_acl_default";
constexpr const char* kNfs4Acl = "system.nfs4_acl";
constexpr const char* kSecurityLabel = "security.selinux";
constexpr auto kSameOwner = static_cast<uid_t>(-1);
constexpr auto kSameGroup = static_cast<gid_t>(-1);

// An ACL with only the owner, the group and the others is stored as a mode.
constexpr std::size_t kPlainAclBytes =
    sizeof(posix_acl_xattr_header) + 3 * sizeof(posix_acl_xattr_entry);

bool means_no_attribute(int error_number) {
  return error_number == ENODATA || error_number == ENOTSUP;
}

// The mask, which follows the group's entry, takes the group's place in the mode.
mode_t mode_of_acl(const std::string& acl) {
  mode_t mode = 0;
  posix_acl_xattr_entry entry{};
  for (std::size_t at = sizeof(posix_acl_xattr_header); at + sizeof entry <= acl.size();
       at += sizeof entry) {
    std::memcpy(&entry, acl.data() + at, sizeof entry);
    const mode_t bits = le16toh(entry.e_perm);
    const int tag = le16toh(entry.e_tag);
    if (tag == ACL_USER_OBJ) mode |= bits << 6;
    if (tag == ACL_GROUP_OBJ || tag == ACL_MASK) mode = (mode & ~S_IRWXG) | bits << 3;
    if (tag == ACL_OTHER) mode |= bits;
  }
  return mode;
}

// Under another group, any user may move between the group and the others, so both get only the
// bits that both had. An ACL can also deny access, so if there was one they get none.
void narrow_for_another_group(Permissions& permissions) {
  const bool had_acl =
      permissions.attributes.erase(kAccessAcl) + permissions.attributes.erase(kNfs4Acl) > 0;
  const mode_t common = had_acl ? 0 : permissions.mode >> 3 & permissions.mode & S_IRWXO;
  permissions.mode = (permissions.mode & S_IRWXU) | common << 3 | common;
}

}  // namespace

std::optional<Permissions> read_permissions(int file) {
  struct stat status {};
  if (::fstat(file, &status) != 0) return {};
  Permissions permissions{status.st_uid, status.st_gid, status.st_mode & ALLPERMS};
  std::string value(XATTR_SIZE_MAX, '\0');
  for (const char* name : {kAccessAcl, kDefaultAcl, kNfs4Acl, kSecurityLabel}) {
    const ssize_t bytes = ::fgetxattr(file, name, value.data(), value.size());
    if (bytes < 0 && !means_no_attribute(errno)) return {};
    if (bytes > 0) permissions.attributes[name] = value.substr(0, bytes);
  }
  return permissions;
}

bool apply_permissions(int file, Permissions permissions) {
  std::optional<Permissions> present = read_permissions(file);
  if (!present) return false;
  if (present->group != permissions.group && ::fchown(file, kSameOwner, permissions.group) != 0) {
    narrow_for_another_group(permissions);
  }
  const auto set = [&](const char* name) {
    const auto wanted = permissions.attributes.find(name);
    return wanted == permissions.attributes.end() || wanted->second == present->attributes[name] ||
           ::fsetxattr(file, name, wanted->second.data(), wanted->second.size(), 0) == 0;
  };
  if (present->attributes.erase(kAccessAcl) > 0 && ::fremovexattr(file, kAccessAcl) != 0) {
    return false;
  }
  // The mode narrows a POSIX ACL but rewrites an NFSv4 one, hence the order. A file system that has
  // no modes refuses them.
  if (!set(kAccessAcl)) return false;
  if (::fchmod(file, permissions.mode & ACCESSPERMS) != 0 && errno != EPERM && errno != ENOTSUP) {
    return false;
  }
  if (!set(kNfs4Acl) || !set(kSecurityLabel)) return false;
  // Only root can give a file away. Otherwise the server's user keeps it, who could write the old
  // file.
  if (present->owner != permissions.owner) {
    std::ignore = ::fchown(file, permissions.owner, kSameGroup);
  }
  return true;
}

mode_t read_umask() {
  const mode_t mask = ::umask(S_IRWXG | S_IRWXO);
  ::umask(mask);
  return mask;
}

Permissions new_file_permissions(const Permissions& folder, mode_t mode, mode_t umask) {
  Permissions permissions{::geteuid(), (folder.mode & S_ISGID) != 0 ? folder.group : ::getegid(),
                          mode & ~umask};
  if (const auto acl = folder.attributes.find(kDefaultAcl); acl != folder.attributes.end()) {
    permissions.mode = mode & mode_of_acl(acl->second);
    if (acl->second.size() > kPlainAclBytes) permissions.attributes[kAccessAcl] = acl->second;
  }
  return permissions;
}

Permissions new_folder_permissions(const Permissions& parent, mode_t umask) {
  Permissions permissions = new_file_permissions(parent, ACCESSPERMS, umask);
  permissions.mode |= parent.mode & S_ISGID;
  for (const auto& attribute : parent.attributes) {
    if (attribute.first != kAccessAcl) permissions.attributes.insert(attribute);
  }
  return permissions;
}

}  // namespace ringrun::detail::store
