#include "launcher/daemon/mpi_replacement.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {
namespace {

// The loader silently drops a longer name.
constexpr std::size_t kLongestAuditName = 254;

// With an auditor, glibc lays out static TLS before it has seen the program's libraries, and leaves
// them under 2 KiB. jemalloc alone needs more. Each thread's stack holds this too, and one of
// PTHREAD_STACK_MIN must still do.
constexpr std::string_view kTlsTunable = "glibc.rtld.optional_static_tls";
constexpr int kSpareTlsBytes = 8192;

// Puts `item` first in a list with colons, unless the list has `mark` in it.
void prepend_unless_listed(std::string& list, std::string_view mark, const std::string& item) {
  if (list.find(mark) == std::string::npos) list = item + (list.empty() ? "" : ":") + list;
}

// The launcher is built as libmpi_abi is, so its libstdc++ suits that too. Empty if it is static.
std::string own_libstdcxx() {
  const std::unique_ptr<void, int (*)(void*)> library(
      ::dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD), ::dlclose);
  const link_map* object = nullptr;
  const bool is_shared = library && ::dlinfo(library.get(), RTLD_DI_LINKMAP, &object) == 0;
  return is_shared ? object->l_name : "";
}

}  // namespace

void MpiReplacement::enable(Environment& environment) {
  std::string path = std::filesystem::path(own_program_path()).parent_path().parent_path() /
                     "lib/ringrun/replace_mpi.so";
  if (!selector_) selector_.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!selector_) {
    const int reason = errno;
    throw_system_error("read " + quote(path) + ", which --replace-mpi needs",
                       "install the whole of ringrun there", reason);
  }
  if (path.find_first_of(":$") != std::string::npos || path.size() > kLongestAuditName) {
    path = fmt::format("/proc/{}/fd/{}", ::getpid(), selector_.get());
  }
  prepend_unless_listed(environment["LD_AUDIT"], path, path);
  prepend_unless_listed(environment["GLIBC_TUNABLES"], kTlsTunable,
                        fmt::format("{}={}", kTlsTunable, kSpareTlsBytes));
  if (std::string library = own_libstdcxx(); !library.empty()) {
    environment["RINGRUN_LIBSTDCXX"] = std::move(library);
  }
}

}  // namespace ringrun::detail
