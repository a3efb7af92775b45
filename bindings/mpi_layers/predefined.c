#include "bindings/mpi_layers/predefined.h"

PredefinedSlot predefined_by_key[kSlots];
uint8_t predefined_by_ours[kFirstAddress];

__attribute__((constructor)) static void index_predefined_handles(void) {
  for (size_t index = 0; index < kPredefinedCount; ++index) {
    size_t slot = first_slot_of(kPredefined[index].key);
    while (predefined_by_key[slot].key != 0) slot = (slot + 1) % kSlots;
    predefined_by_key[slot] = (PredefinedSlot){kPredefined[index].key, kPredefined[index].ours};
    uint8_t* by_ours = &predefined_by_ours[(uintptr_t)kPredefined[index].ours];
    if (*by_ours == 0) *by_ours = index + 1;
  }
}

const Predefined* find_by_integer(HandleKind kind, int integer) {
  for (const Predefined* each = kPredefined; each < kPredefined + kPredefinedCount; ++each) {
    if (each->kind == kind && each->integer == integer) return each;
  }
  return NULL;
}
