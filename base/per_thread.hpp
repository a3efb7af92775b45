// State for each thread that stays usable while the thread or the process ends.
//
// A thread_local object is destroyed before the program's static objects and atexit handlers, and
// before its older thread_local objects. All of those may still call the library. A POSIX key's
// destructor runs after them, runs again for a value that was made anew, and never runs in exit().
#pragma once

#include <pthread.h>

namespace ringrun::detail {

// This thread's one Value, made on first use. A library that uses this must be linked with
// `-z nodelete`, since a thread may end after dlclose.
template <typename Value>
Value& per_thread() {
  static thread_local Value* value = nullptr;
  if (value == nullptr) [[unlikely]] {
    static pthread_key_t key;
    static const bool has_key = ::pthread_key_create(&key, [](void* owned) {
                                  delete static_cast<Value*>(owned);
                                  value = nullptr;
                                }) == 0;
    value = new Value;
    if (has_key) ::pthread_setspecific(key, value);
  }
  return *value;
}

}  // namespace ringrun::detail
