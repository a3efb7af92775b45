// Keys with their callbacks, and the predefined attributes whose values are constants.
#include <stdatomic.h>

#include "bindings/mpi_layers/callbacks.h"

// What MPICH tells a proxy of a value that C has set.
enum { kProxyGetsPointer = 0 };

#define DEFINE_KEYS(kind, name)                                                                    \
  static int copy_##name##_attribute(MPI_##kind owner, int key, void* state, void* value,          \
                                     void* copy, int* keep) {                                      \
    typedef int Function(Their##kind, int, void*, void*, void*, int*);                             \
    typedef int Proxy(AnyFunction*, Their##kind, int, void*, int, void*, void*, int*);             \
    const Callbacks* given = state;                                                                \
    const Their##kind handle = their_##kind(owner);                                                \
    return our_error(                                                                              \
        given->proxies[0] != NULL                                                                  \
            ? ((Proxy*)given->proxies[0])(given->functions[0], handle, key, given->state,          \
                                          kProxyGetsPointer, value, copy, keep)                    \
            : ((Function*)given->functions[0])(handle, key, given->state, value, copy, keep));     \
  }                                                                                                \
  static int delete_##name##_attribute(MPI_##kind owner, int key, void* value, void* state) {      \
    typedef int Function(Their##kind, int, void*, void*);                                          \
    typedef int Proxy(AnyFunction*, Their##kind, int, int, void*, void*);                          \
    const Callbacks* given = state;                                                                \
    const Their##kind handle = their_##kind(owner);                                                \
    return our_error(given->proxies[1] != NULL                                                     \
                         ? ((Proxy*)given->proxies[1])(given->functions[1], handle, key,           \
                                                       kProxyGetsPointer, value, given->state)     \
                         : ((Function*)given->functions[1])(handle, key, value, given->state));    \
  }                                                                                                \
  int by_hand_##name##_create_keyval_x(AnyFunction* copy, AnyFunction* remove,                     \
                                       AnyFunction* destructor, int form, int* key, void* state) { \
    Callbacks* kept = keep_callbacks((Callbacks){{copy, remove}, state, destructor});              \
    if (kept == NULL) return fail_memory("MPI_" #name "_create_keyval");                           \
    return hand_over(                                                                              \
        kept, ringrun_MPIX_##name##_create_keyval_x(copy ? copy_##name##_attribute : NULL,         \
                                                    remove ? delete_##name##_attribute : NULL,     \
                                                    destroy_callbacks, form, key, kept));          \
  }                                                                                                \
  int by_hand_##name##_create_keyval(AnyFunction* copy, AnyFunction* remove, int* key,             \
                                     void* state) {                                                \
    return by_hand_##name##_create_keyval_x(copy, remove, NULL, MPIX_ATTRIBUTE_POINTER, key,       \
                                            state);                                                \
  }

DEFINE_KEYS(Comm, Comm)
DEFINE_KEYS(Datatype, Type)
DEFINE_KEYS(Win, Win)

static MPI_Aint their_attribute(int key, MPI_Aint value) {
  switch (key) {
    case THEIR_HOST:
    case THEIR_IO: return their_rank((int)value);
    case THEIR_LASTUSEDCODE: return their_error((int)value);
    case THEIR_WIN_CREATE_FLAVOR: return their_flavor((int)value);
    case THEIR_WIN_MODEL: return their_model((int)value);
    default: return value;
  }
}

// C gets the address of an int, which must outlive the call.
static void store_their_address(int key, void* result) {
  // Each number is at kZero plus itself.
  static const int kSmallNumbers[] = {-2, -1, 0, 1, 2, 3, 4};
  static const int* const kZero = &kSmallNumbers[2];
  static atomic_int last_used_code;
  const void** address = result;
  if (key == THEIR_LASTUSEDCODE) {
    last_used_code = (int)their_attribute(key, *(const int*)*address);
    *address = (const void*)&last_used_code;
  } else if (key == THEIR_HOST || key == THEIR_IO || key == THEIR_WIN_CREATE_FLAVOR ||
             key == THEIR_WIN_MODEL) {
    *address = kZero + their_attribute(key, *(const int*)*address);
  }
}

#define DEFINE_GETTERS(kind)                                                                \
  int by_hand_##kind##_get_attr(Their##kind owner, int key, void* value, int* flag) {       \
    const int code = converted_##kind##_get_attr(owner, key, value, flag);                  \
    if (code == MPI_SUCCESS && *flag) store_their_address(key, value);                      \
    return code;                                                                            \
  }                                                                                         \
  int by_hand_##kind##_get_attr_x(Their##kind owner, int key, MPI_Aint* value, int* flag) { \
    const int code = converted_##kind##_get_attr_x(owner, as_key_of_c(key), value, flag);   \
    if (code == MPI_SUCCESS && *flag) *value = their_attribute(as_key_of_c(key), *value);   \
    return code;                                                                            \
  }

DEFINE_GETTERS(Comm)
DEFINE_GETTERS(Win)
