#include "bindings/mpi/core/attributes.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>

#include "bindings/mpi/core/api.hpp"
#include "bindings/mpi/core/object.hpp"

namespace ringrun::detail::mpi {
namespace {

struct Keyval {
  int number = 0;
  Kind owner_kind = Kind::comm;
  int form = MPIX_ATTRIBUTE_POINTER;
  bool is_duplicated = false;  // as by MPI_COMM_DUP_FN
  // Either may be empty.
  std::function<int(void* owner, int key, void* value, void** copy, int* keep)> copy;
  std::function<int(void* owner, int key, void* value)> remove;
  CallbackState state;
  std::shared_ptr<Keyval> program_reference;  // attributes keep it alive once that is gone

  void* view_of(AttributeValue& value) const {
    return form == MPIX_ATTRIBUTE_POINTER ? value.for_c()
                                          : reinterpret_cast<void*>(value.for_fortran());
  }
};

// Guards the keys and all lists of attributes. Callbacks run without it, since they may call MPI.
std::mutex attribute_mutex;
auto& keyvals = *new std::map<int, std::weak_ptr<Keyval>>;
int next_keyval = static_cast<int>(kFirstAddress);

std::shared_ptr<Keyval> keyval_of(int key, Kind owner_kind) {
  std::unique_lock lock(attribute_mutex);
  const auto found = keyvals.find(key);
  auto keyval = found != keyvals.end() ? found->second.lock() : nullptr;
  lock.unlock();
  if (keyval == nullptr || keyval->owner_kind != owner_kind) {
    fail_value(MPI_ERR_KEYVAL, "the key", key,
               "the program has no such key for this kind of object");
  }
  return keyval;
}

template <typename Handle>
int create_keyval(Kind owner_kind, int (*copy)(Handle, int, void*, void*, void*, int*),
                  int (*remove)(Handle, int, void*, void*), void* state,
                  MPIX_Destructor_function* destructor = nullptr,
                  int form = MPIX_ATTRIBUTE_POINTER) {
  const std::shared_ptr<Keyval> keyval(new Keyval, [](const Keyval* unused) {
    const std::unique_ptr<const Keyval> owned(unused);
    const std::lock_guard lock(attribute_mutex);
    keyvals.erase(unused->number);
  });
  keyval->owner_kind = owner_kind;
  keyval->form = form;
  keyval->state = {state, destructor};
  keyval->is_duplicated = number_of(copy) == number_of(MPI_COMM_DUP_FN);
  if (copy != nullptr && !keyval->is_duplicated) {
    keyval->copy = [copy, state](void* owner, int key, void* value, void** result, int* keep) {
      return copy(static_cast<Handle>(owner), key, state, value, static_cast<void*>(result), keep);
    };
  }
  if (remove != nullptr) {
    keyval->remove = [remove, state](void* owner, int key, void* value) {
      return remove(static_cast<Handle>(owner), key, value, state);
    };
  }
  keyval->program_reference = keyval;
  const std::lock_guard lock(attribute_mutex);
  keyval->number = next_keyval++;
  keyvals.emplace(keyval->number, keyval);
  return keyval->number;
}

void free_keyval(int& key, Kind owner_kind) {
  keyval_of(key, owner_kind)->program_reference.reset();
  key = MPI_KEYVAL_INVALID;
}

void check_callback(int code, const std::string& which) {
  if (code != MPI_SUCCESS) fail(code, "an attribute's " + which + " callback failed");
}

}  // namespace

struct Attributes::Entry {
  std::shared_ptr<Keyval> keyval;
  AttributeValue value;
  bool is_leaving = false;  // its delete callback is running, and may ask to delete it
};

// From the newest on, so that to remove them all takes linear time.
std::shared_ptr<Attributes::Entry> Attributes::find_entry(int key) const {
  std::unique_lock lock(attribute_mutex);
  const auto has_key = [key](const auto& entry) { return entry->keyval->number == key; };
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(), has_key);
  if (found != entries_.rend()) return *found;
  lock.unlock();
  keyval_of(key, owner_kind_);
  return nullptr;
}

AttributeValue* Attributes::find(int key) const {
  const auto entry = find_entry(key);
  return entry != nullptr ? &entry->value : nullptr;
}

void Attributes::set(void* owner, int key, AttributeValue value) {
  auto entry = std::make_shared<Entry>(Entry{keyval_of(key, owner_kind_), value});
  remove(owner, key);
  const std::lock_guard lock(attribute_mutex);
  entries_.push_back(std::move(entry));
}

void Attributes::remove(void* owner, int key) {
  const auto entry = find_entry(key);
  if (entry == nullptr) return;
  const Keyval& keyval = *entry->keyval;
  std::unique_lock lock(attribute_mutex);
  if (keyval.remove && !std::exchange(entry->is_leaving, true)) {
    lock.unlock();
    const int code = keyval.remove(owner, key, keyval.view_of(entry->value));
    lock.lock();
    entry->is_leaving = false;
    check_callback(code, "delete");
  }
  const auto found = std::find(entries_.rbegin(), entries_.rend(), entry);
  if (found != entries_.rend()) entries_.erase(std::prev(found.base()));
}

void Attributes::remove_all(void* owner) {
  // A callback may itself delete others.
  for (std::unique_lock lock(attribute_mutex); !entries_.empty(); lock.lock()) {
    const auto newest = entries_.back();
    lock.unlock();
    remove(owner, newest->keyval->number);
  }
}

void Attributes::copy_to(void* owner, Attributes& copies, void* new_owner) const {
  std::unique_lock lock(attribute_mutex);
  const auto entries = entries_;
  lock.unlock();
  for (const auto& entry : entries) {
    const Keyval& keyval = *entry->keyval;
    void* copy = nullptr;
    int keep = keyval.is_duplicated;
    if (keyval.copy) {
      const int code =
          keyval.copy(owner, keyval.number, keyval.view_of(entry->value), &copy, &keep);
      if (code != MPI_SUCCESS) copies.remove_all(new_owner);
      check_callback(code, "copy");
    }
    if (keep == 0) continue;
    const AttributeValue value =
        keyval.copy ? AttributeValue(reinterpret_cast<MPI_Aint>(copy), keyval.form) : entry->value;
    auto copied = std::make_shared<Entry>(Entry{entry->keyval, value});
    const std::lock_guard copies_lock(attribute_mutex);
    copies.entries_.push_back(std::move(copied));
  }
}

void api::Comm_create_keyval(MPI_Comm_copy_attr_function* copy,
                             MPI_Comm_delete_attr_function* remove, int& keyval, void* state) {
  keyval = create_keyval(Kind::comm, copy, remove, state);
}
void api::Comm_create_keyval_x(MPI_Comm_copy_attr_function* copy,
                               MPI_Comm_delete_attr_function* remove,
                               MPIX_Destructor_function* destructor, int form, int& keyval,
                               void* state) {
  keyval = create_keyval(Kind::comm, copy, remove, state, destructor, form);
}
void api::Comm_free_keyval(int& keyval) { free_keyval(keyval, Kind::comm); }

void api::Type_create_keyval(MPI_Type_copy_attr_function* copy,
                             MPI_Type_delete_attr_function* remove, int& keyval, void* state) {
  keyval = create_keyval(Kind::datatype, copy, remove, state);
}
void api::Type_create_keyval_x(MPI_Type_copy_attr_function* copy,
                               MPI_Type_delete_attr_function* remove,
                               MPIX_Destructor_function* destructor, int form, int& keyval,
                               void* state) {
  keyval = create_keyval(Kind::datatype, copy, remove, state, destructor, form);
}
void api::Type_free_keyval(int& keyval) { free_keyval(keyval, Kind::datatype); }

void api::Win_create_keyval(MPI_Win_copy_attr_function* copy, MPI_Win_delete_attr_function* remove,
                            int& keyval, void* state) {
  keyval = create_keyval(Kind::window, copy, remove, state);
}
void api::Win_create_keyval_x(MPI_Win_copy_attr_function* copy,
                              MPI_Win_delete_attr_function* remove,
                              MPIX_Destructor_function* destructor, int form, int& keyval,
                              void* state) {
  keyval = create_keyval(Kind::window, copy, remove, state, destructor, form);
}
void api::Win_free_keyval(int& keyval) { free_keyval(keyval, Kind::window); }

}  // namespace ringrun::detail::mpi
