// The buffers of a call from mpi_f08. A section with gaps becomes a datatype if it can, and is
// otherwise copied. A request keeps its copies, and refreshes them when it starts and ends.
#pragma once

#include "bindings/fortran/library/section.h"

typedef enum {
  kCopyIn,
  kCopyInAndOut,
  kCopyNever,  // the operation outlives the call, and no request tells of its end
} Copying;

typedef struct {
  const char* function;
  bool outlive_the_call;
  int refusal;  // an error code, if the call is not to be made
  int datatype_count;
  MPI_Datatype datatypes[2];
  struct SectionCopy* copies;
  bool writes_a_copy;
} Buffers;

typedef struct {
  void* address;
  MPI_Count count;
  MPI_Datatype datatype;
} Message;

// For a buffer that has no count and datatype of its own.
void* contiguous(Buffers* buffers, const Descriptor* buffer, Copying copying);
Message message_in(Buffers* buffers, const Descriptor* buffer, MPI_Count count,
                   MPI_Datatype datatype, Copying copying);
// The count and datatype are those of one partition.
Message partition_in(Buffers* buffers, const Descriptor* buffer, MPI_Count count,
                     MPI_Datatype datatype, int partitions);

// `request` is the one that the call has made, or MPI_REQUEST_NULL.
void end_buffers(Buffers* buffers, MPI_Request request);
