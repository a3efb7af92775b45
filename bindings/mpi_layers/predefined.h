// Finds a predefined handle by its value in either ABI. Any other handle of ours is the address of
// an object.
#pragma once

#include "bindings/mpi_layers/basics.h"

typedef struct {
  uintptr_t key;  // from their handle, by the ABI's KEY_OF; never 0
  void* ours;
  HandleKind kind;
  int integer;  // Fortran's handle
} Predefined;

extern HIDDEN const Predefined kPredefined[];
extern HIDDEN const size_t kPredefinedCount;

enum { kSlotBits = 10, kSlots = 1 << kSlotBits, kFirstAddress = 4096 };

typedef struct {
  uintptr_t key;  // 0 in an empty slot
  void* ours;
} PredefinedSlot;

// Both are filled in as the layer is loaded, since Open MPI's handles are known only then.
extern HIDDEN PredefinedSlot predefined_by_key[kSlots];   // a hash table, with linear probing
extern HIDDEN uint8_t predefined_by_ours[kFirstAddress];  // an index in kPredefined plus one, or 0

static inline size_t first_slot_of(uint64_t key) {
  return key * 0x9e3779b97f4a7c15 >> (64 - kSlotBits);
}

// It never reads through a handle, which may be garbage where MPI ignores the argument.
static inline void* find_by_key(uintptr_t key, void* otherwise) {
  size_t slot = first_slot_of(key);
  while (UNLIKELY(predefined_by_key[slot].key != key)) {
    if (predefined_by_key[slot].key == 0) return otherwise;
    slot = (slot + 1) % kSlots;
  }
  return predefined_by_key[slot].ours;
}

static inline bool is_object(const void* ours) { return (uintptr_t)ours >= kFirstAddress; }

// For a handle that is no object's.
static inline const Predefined* find_by_ours(const void* ours) {
  const size_t entry = predefined_by_ours[(uintptr_t)ours];
  return entry != 0 ? &kPredefined[entry - 1] : NULL;
}

const Predefined* find_by_integer(HandleKind kind, int integer);
