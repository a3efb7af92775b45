#include "bindings/mpi/core/info.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <mutex>

#include "bindings/mpi/core/api.hpp"
#include "bindings/mpi/core/object.hpp"

namespace ringrun::detail::mpi {
namespace {

struct Info : Object<Kind::info> {
  Hints hints;
};

std::mutex info_mutex;  // threads may share an info object

const Hints& readable_hints(MPI_Info info) {
  return info == MPI_INFO_ENV ? environment_hints() : object_of<Info>(info).hints;
}

std::string_view checked_key(std::string_view key) {
  if (key.empty() || key.size() >= MPI_MAX_INFO_KEY) {
    fail(MPI_ERR_INFO_KEY, "a key has 1 to 255 characters");
  }
  return key;
}

const std::string* look_up(MPI_Info info, const char* key, int& flag) {
  const std::string* value = readable_hints(info).find(checked_key(key));
  flag = value != nullptr;
  return value;
}

std::size_t checked_length(int length) {
  if (length < 0) fail_value(MPI_ERR_ARG, "the length", length, "must not be negative");
  return length;
}

}  // namespace

const std::string* Hints::find(std::string_view key) const {
  const auto found = std::ranges::find(in_order, key, &Hint::key);
  return found != in_order.end() ? &found->value : nullptr;
}

void Hints::set(std::string_view key, std::string_view value) {
  const auto found = std::ranges::find(in_order, key, &Hint::key);
  (found != in_order.end() ? *found : in_order.emplace_back(Hint{std::string(key)})).value = value;
}

void Hints::update_known(const Hints& given) {
  for (Hint& hint : in_order) {
    if (const std::string* value = given.find(hint.key)) hint.value = *value;
  }
}

const Hints& hints_of(MPI_Info info) {
  static const auto* const none = new Hints;
  return info == MPI_INFO_NULL ? *none : readable_hints(info);
}

void publish_info(Hints hints, MPI_Info& result) {
  const auto info = Ref<Info>::create();
  info->hints = std::move(hints);
  info.publish(result);
}

std::size_t alignment_bytes_in(const Hints& hints) {
  const std::string* text = hints.find("mpi_minimum_memory_alignment");
  if (text == nullptr) return 1;
  std::size_t bytes = 0;
  const char* const end = text->data() + text->size();
  if (std::from_chars(text->data(), end, bytes).ptr != end || !std::has_single_bit(bytes)) {
    fail(MPI_ERR_INFO_VALUE,
         fmt::format("mpi_minimum_memory_alignment is '{}', and must be a power of two", *text));
  }
  return bytes;
}

Hints& environment_hints() {
  static auto* const hints = new Hints;
  return *hints;
}

void api::Info_create(MPI_Info& info) { publish_info({}, info); }
void api::Info_free(MPI_Info& info) { free_handle<Info>(info, MPI_INFO_NULL); }

void api::Info_dup(MPI_Info info, MPI_Info& copy) {
  const std::lock_guard lock(info_mutex);
  publish_info(readable_hints(info), copy);
}

void api::Info_set(MPI_Info info, const char* key, const char* value) {
  const std::lock_guard lock(info_mutex);
  Hints& hints = object_of<Info>(info).hints;
  if (std::string_view(value).size() > MPI_MAX_INFO_VAL) {
    fail(MPI_ERR_INFO_VALUE, "a value has at most 1024 characters");
  }
  hints.set(checked_key(key), value);
}

void api::Info_delete(MPI_Info info, const char* key) {
  const std::lock_guard lock(info_mutex);
  const auto is_named = [name = checked_key(key)](const auto& hint) { return hint.key == name; };
  if (std::erase_if(object_of<Info>(info).hints.in_order, is_named) == 0) {
    fail(MPI_ERR_INFO_NOKEY, "the info object has no such key");
  }
}

void api::Info_get(MPI_Info info, const char* key, int valuelen, char* value, int& flag) {
  const std::lock_guard lock(info_mutex);
  const std::size_t capacity = checked_length(valuelen) + 1;
  if (const std::string* text = look_up(info, key, flag)) store_text(value, capacity, *text);
}

void api::Info_get_valuelen(MPI_Info info, const char* key, int& valuelen, int& flag) {
  const std::lock_guard lock(info_mutex);
  if (const std::string* text = look_up(info, key, flag)) valuelen = std::ssize(*text);
}

void api::Info_get_string(MPI_Info info, const char* key, int& buflen, char* value, int& flag) {
  const std::lock_guard lock(info_mutex);
  if (const std::string* text = look_up(info, key, flag)) {
    if (checked_length(buflen) > 0) store_text(value, buflen, *text);
    buflen = std::ssize(*text) + 1;
  }
}

void api::Info_get_nkeys(MPI_Info info, int& nkeys) {
  const std::lock_guard lock(info_mutex);
  nkeys = std::ssize(readable_hints(info).in_order);
}

void api::Info_get_nthkey(MPI_Info info, int n, char* key) {
  const std::lock_guard lock(info_mutex);
  const auto& hints = readable_hints(info).in_order;
  if (n < 0 || n >= std::ssize(hints)) fail_value(MPI_ERR_ARG, "n", n, "no key has that number");
  store_text(key, MPI_MAX_INFO_KEY, hints[n].key);
}

}  // namespace ringrun::detail::mpi
