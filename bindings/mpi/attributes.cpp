// Values that programs and libraries cache on communicators.
#include <algorithm>
#include <climits>
#include <map>
#include <mutex>

#include "bindings/mpi/comm.hpp"

namespace ringrun::detail::mpi {
namespace {

struct Keyval {
  MPI_Comm_copy_attr_function* copy;
  MPI_Comm_delete_attr_function* remove;
  void* extra_state;
  std::size_t users = 1;  // the program's handle, and each attribute
};

// Guards the keys and all attribute lists. Callbacks run without it, since they may call MPI.
std::mutex attribute_mutex;
std::map<int, Keyval>& keys = *new std::map<int, Keyval>;
int next_key = static_cast<int>(kFirstAddress);

Keyval& key_of(int key) {
  const auto found = keys.find(key);
  if (found == keys.end()) {
    fail_value(MPI_ERR_KEYVAL, "the key", key, "MPI_Comm_create_keyval gave no such key");
  }
  return found->second;
}

Keyval callbacks_of(int key) {
  const std::lock_guard lock(attribute_mutex);
  return key_of(key);
}

void release_key(int key) {
  if (--key_of(key).users == 0) keys.erase(key);
}

std::vector<Attribute> attributes_of(const Comm& comm) {
  const std::lock_guard lock(attribute_mutex);
  return comm.attributes;
}

std::optional<void*> find_attribute(const Comm& comm, int key) {
  const std::lock_guard lock(attribute_mutex);
  key_of(key);
  const auto found = std::ranges::find(comm.attributes, key, &Attribute::key);
  return found == comm.attributes.end() ? std::nullopt : std::optional(found->value);
}

void add_attribute(Comm& comm, Attribute attribute) {
  const std::lock_guard lock(attribute_mutex);
  ++key_of(attribute.key).users;
  comm.attributes.push_back(attribute);
}

void check_callback(int code) {
  if (code != MPI_SUCCESS) fail(code, "an attribute's callback failed");
}

void delete_attribute(Comm& comm, int key) {
  const std::optional<void*> value = find_attribute(comm, key);
  if (!value) return;
  const Keyval callbacks = callbacks_of(key);
  if (callbacks.remove != MPI_COMM_NULL_DELETE_FN) {
    check_callback(callbacks.remove(comm.handle(), key, *value, callbacks.extra_state));
  }
  const std::lock_guard lock(attribute_mutex);
  if (std::erase_if(comm.attributes, [&](Attribute held) { return held.key == key; }) > 0) {
    release_key(key);
  }
}

const int* predefined_attribute(int key) {
  static constexpr int kTagBound = INT_MAX;
  static constexpr int kEveryRank = MPI_ANY_SOURCE;
  static constexpr int kNoHost = MPI_PROC_NULL;
  static constexpr int kLastCode = MPI_ERR_LASTCODE;
  static constexpr int kZero = 0;
  switch (key) {
    case MPI_TAG_UB: return &kTagBound;
    case MPI_IO: return &kEveryRank;
    case MPI_HOST: return &kNoHost;
    case MPI_LASTUSEDCODE: return &kLastCode;
    case MPI_WTIME_IS_GLOBAL:
    case MPI_APPNUM: return &kZero;
    case MPI_UNIVERSE_SIZE: return &world_comm->size;
    default: return nullptr;
  }
}

}  // namespace

void copy_attributes(Comm& from, Comm& to) {
  for (Attribute attribute : attributes_of(from)) {
    const Keyval key = callbacks_of(attribute.key);
    int keep = key.copy != MPI_COMM_NULL_COPY_FN;
    if (keep != 0 && key.copy != MPI_COMM_DUP_FN) {
      check_callback(key.copy(from.handle(), attribute.key, key.extra_state, attribute.value,
                              &attribute.value, &keep));
    }
    if (keep != 0) add_attribute(to, attribute);
  }
}

void delete_attributes(Comm& comm) {
  // Newest first. A callback may itself delete others.
  for (auto held = attributes_of(comm); !held.empty(); held = attributes_of(comm)) {
    delete_attribute(comm, held.back().key);
  }
}

RINGRUN_MPI(Comm_create_keyval)
(MPI_Comm_copy_attr_function* copy_fn, MPI_Comm_delete_attr_function* delete_fn, int* keyval,
 void* extra_state) {
  return guard(__func__, [&] {
    const std::lock_guard lock(attribute_mutex);
    required(keyval) = next_key;
    keys.emplace(next_key++, Keyval{copy_fn, delete_fn, extra_state});
  });
}

RINGRUN_MPI(Comm_free_keyval)(int* keyval) {
  return guard(__func__, [&] {
    const std::lock_guard lock(attribute_mutex);
    release_key(required(keyval));
    *keyval = MPI_KEYVAL_INVALID;
  });
}

RINGRUN_MPI(Comm_set_attr)(MPI_Comm comm, int keyval, void* attribute_val) {
  return guard(__func__, comm, [&] {
    delete_attribute(comm_of(comm), keyval);
    add_attribute(comm_of(comm), {keyval, attribute_val});
  });
}

RINGRUN_MPI(Comm_get_attr)(MPI_Comm comm, int keyval, void* attribute_val, int* flag) {
  return guard(__func__, comm, [&] {
    const Comm& owner = comm_of(comm);
    const int* predefined = predefined_attribute(keyval);
    const std::optional<void*> value =
        predefined != nullptr ? const_cast<int*>(predefined) : find_attribute(owner, keyval);
    required(flag) = value.has_value();
    if (value) required(static_cast<void**>(attribute_val)) = *value;
  });
}

RINGRUN_MPI(Comm_delete_attr)(MPI_Comm comm, int keyval) {
  return guard(__func__, comm, [&] { delete_attribute(comm_of(comm), keyval); });
}

}  // namespace ringrun::detail::mpi
