// Memory for converted arguments.
#pragma once

#include <stdalign.h>

#include "bindings/fortran/library/abi.h"

// Ends the job if there is none.
void* allocate_on_heap(size_t bytes);

// Memory for the length of one call. It is on the stack unless the call has long arguments.
typedef struct {
  size_t used_bytes;
  union HeapBlock* blocks;
  alignas(max_align_t) char bytes[2048];
} Arena;

static inline void begin_arena(Arena* arena) {
  arena->used_bytes = 0;
  arena->blocks = NULL;
}

// Never null. A negative count is taken as 0, and left for MPI to complain of.
void* allocate(Arena* arena, MPI_Count count, size_t element_bytes);
void end_arena(Arena* arena);
