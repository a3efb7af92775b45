#include "tcpbench/output/printed.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>

namespace ringrun::detail::tcpbench {

std::string printed(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char* text = nullptr;
  const int length = ::vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0) throw std::bad_alloc();
  return std::unique_ptr<char, void (*)(void*)>(text, std::free).get();
}

}  // namespace ringrun::detail::tcpbench
