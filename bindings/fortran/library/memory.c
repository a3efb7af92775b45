#include "bindings/fortran/library/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

union HeapBlock {
  union HeapBlock* next;
  max_align_t alignment;
};

void* allocate_on_heap(size_t bytes) {
  void* memory = malloc(bytes);
  if (memory == NULL) {
    fprintf(stderr, "ringrun: no memory for %zu bytes of a Fortran call's arguments\n", bytes);
    PMPI_Abort(MPI_COMM_WORLD, 1);
    abort();
  }
  return memory;
}

void* allocate(Arena* arena, MPI_Count count, size_t element_bytes) {
  size_t bytes = 0;
  if (count > 0 && (__builtin_mul_overflow(count, element_bytes, &bytes) || bytes > PTRDIFF_MAX)) {
    bytes = PTRDIFF_MAX;
  }
  bytes = (bytes + alignof(max_align_t) - 1) & -alignof(max_align_t);
  if (bytes <= sizeof arena->bytes - arena->used_bytes) {
    arena->used_bytes += bytes;
    return arena->bytes + arena->used_bytes - bytes;
  }
  union HeapBlock* block = allocate_on_heap(sizeof *block + bytes);
  block->next = arena->blocks;
  arena->blocks = block;
  return block + 1;
}

void end_arena(Arena* arena) {
  while (arena->blocks != NULL) {
    union HeapBlock* block = arena->blocks;
    arena->blocks = block->next;
    free(block);
  }
}
