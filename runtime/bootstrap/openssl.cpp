#include "runtime/bootstrap/openssl.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "base/error.hpp"

namespace ringrun::detail::control {
namespace {

[[noreturn]] void refuse_openssl() {
  throw Error(Fault::system, fmt::format("cannot load OpenSSL ({})", ::dlerror()),
              "install it, or add its folder to LD_LIBRARY_PATH");
}

// Static destructors and control threads use OpenSSL while the process exits, so it must not clean
// up then. Its first caller decides that, and a program that is linked with it may call it soon.
[[gnu::constructor]] void keep_programs_openssl_at_exit() {
  if (void* init = ::dlsym(RTLD_DEFAULT, "OPENSSL_init_crypto"))
    reinterpret_cast<decltype(&::OPENSSL_init_crypto)>(init)(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

OpenSsl load_openssl() {
  const std::string name = fmt::format("libssl.so.{}", OPENSSL_SHLIB_VERSION);
  void* library = ::dlopen(name.c_str(), RTLD_LAZY);
  if (library == nullptr)
    library = ::dlopen((RINGRUN_OPENSSL_FOLDER "/" + name).c_str(), RTLD_LAZY);
  if (library == nullptr) refuse_openssl();
  const auto find = [library]<typename Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(::dlsym(library, symbol));
    if (function == nullptr) refuse_openssl();
  };
  OpenSsl functions{};
#define RINGRUN_FIND(name) find(functions.name, #name);
  RINGRUN_OPENSSL_FUNCTIONS(RINGRUN_FIND)
#undef RINGRUN_FIND
  functions.OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return functions;
}

}  // namespace

const OpenSsl& openssl() {
  static const OpenSsl functions = load_openssl();
  return functions;
}

}  // namespace ringrun::detail::control
