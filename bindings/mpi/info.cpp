// Info objects. They hold what a program puts in them.
#include <algorithm>
#include <vector>

#include "bindings/mpi/object.hpp"

namespace ringrun::detail::mpi {
namespace {

struct Hint {
  std::string key;
  std::string value;
};

struct Info : Object<Kind::info> {
  std::vector<Hint> hints;
};

const std::vector<Hint>& hints_of(MPI_Info info) {
  static const auto* const none = new std::vector<Hint>;
  return info == MPI_INFO_ENV ? *none : object_of<Info>(info).hints;
}

std::string_view checked_key(const char* key) {
  const std::string_view text = &required(key, "the key");
  if (text.empty() || text.size() >= MPI_MAX_INFO_KEY) {
    fail(MPI_ERR_INFO_KEY, "a key has 1 to 255 characters");
  }
  return text;
}

const Hint* find_hint(MPI_Info info, const char* key, int* flag) {
  const std::vector<Hint>& hints = hints_of(info);
  const auto found = std::ranges::find(hints, checked_key(key), &Hint::key);
  required(flag) = found != hints.end();
  return found != hints.end() ? &*found : nullptr;
}

}  // namespace

const std::string* hint_value(MPI_Info info, std::string_view key) {
  if (info == MPI_INFO_NULL) return nullptr;
  const std::vector<Hint>& hints = hints_of(info);
  const auto found = std::ranges::find(hints, key, &Hint::key);
  return found != hints.end() ? &found->value : nullptr;
}

RINGRUN_MPI(Info_create)(MPI_Info* info) {
  return guard(__func__, [&] { Ref<Info>::create().publish(info); });
}

RINGRUN_MPI(Info_dup)(MPI_Info info, MPI_Info* newinfo) {
  return guard(__func__, [&] {
    const auto copy = Ref<Info>::create();
    copy->hints = hints_of(info);
    copy.publish(newinfo);
  });
}

RINGRUN_MPI(Info_free)(MPI_Info* info) {
  return guard(__func__, [&] { free_handle<Info>(info, MPI_INFO_NULL); });
}

RINGRUN_MPI(Info_set)(MPI_Info info, const char* key, const char* value) {
  return guard(__func__, [&] {
    std::vector<Hint>& hints = object_of<Info>(info).hints;
    const std::string_view text = &required(value, "the value");
    if (text.size() >= MPI_MAX_INFO_VAL) {
      fail(MPI_ERR_INFO_VALUE, "a value has at most 1023 characters");
    }
    const auto found = std::ranges::find(hints, checked_key(key), &Hint::key);
    (found != hints.end() ? *found : hints.emplace_back(Hint{key})).value = text;
  });
}

RINGRUN_MPI(Info_delete)(MPI_Info info, const char* key) {
  return guard(__func__, [&] {
    const std::string_view name = checked_key(key);
    const auto is_named = [&](const Hint& hint) { return hint.key == name; };
    if (std::erase_if(object_of<Info>(info).hints, is_named) == 0) {
      fail(MPI_ERR_INFO_NOKEY, "the info object has no such key");
    }
  });
}

RINGRUN_MPI(Info_get)(MPI_Info info, const char* key, int valuelen, char* value, int* flag) {
  return guard(__func__, [&] {
    if (const Hint* hint = find_hint(info, key, flag)) {
      store_text(value, checked_count(valuelen, "the length") + 1, hint->value);
    }
  });
}

RINGRUN_MPI(Info_get_string)(MPI_Info info, const char* key, int* buflen, char* value, int* flag) {
  return guard(__func__, [&] {
    if (const Hint* hint = find_hint(info, key, flag)) {
      if (required(buflen) > 0) store_text(value, *buflen, hint->value);
      store_count(buflen, std::ssize(hint->value) + 1);
    }
  });
}

RINGRUN_MPI(Info_get_nkeys)(MPI_Info info, int* nkeys) {
  return guard(__func__, [&] { store_count(nkeys, std::ssize(hints_of(info))); });
}

RINGRUN_MPI(Info_get_nthkey)(MPI_Info info, int n, char* key) {
  return guard(__func__, [&] {
    const std::vector<Hint>& hints = hints_of(info);
    if (n < 0 || n >= std::ssize(hints)) fail_value(MPI_ERR_ARG, "n", n, "no key has that number");
    store_text(key, MPI_MAX_INFO_KEY, hints[n].key);
  });
}

}  // namespace ringrun::detail::mpi
