#include "bindings/fortran/library/buffers.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "bindings/fortran/library/memory.h"

typedef struct SectionCopy {
  struct SectionCopy* next;
  Section section;
  bool is_written;
  alignas(max_align_t) char bytes[];
} SectionCopy;

// An error handler is told only the code, so the reason is printed.
static void refuse(Buffers* buffers, int code, const char* reason) {
  fprintf(stderr, "ringrun: %s: %s\n", buffers->function, reason);
  buffers->refusal = code;
}

// gfortran 12 and later count a variable's elements from 1 here, and a temporary's from 0. Some
// arguments that a procedure passes on look the same, so this is no ground for an error.
static bool looks_temporary(const Descriptor* buffer) {
  return RINGRUN_GFORTRAN_RELEASE >= 12 && buffer->rank > 0 &&
         buffer->dimensions[0].lower_bound == 0 &&
         buffer->dimensions[buffer->rank - 1].upper_bound > 0;
}

static bool has_gaps(const Buffers* buffers, const Descriptor* buffer, Section* section) {
  static atomic_bool has_warned;
  if (buffers->outlive_the_call && looks_temporary(buffer) && !atomic_exchange(&has_warned, true)) {
    fprintf(stderr,
            "ringrun: warning: %s was given a temporary array, which may be gone before the "
            "operation ends; gfortran makes one for an expression or a section such as a%%x, so "
            "pass a(1)%%x with a vector datatype\n",
            buffers->function);
  }
  return read_section(buffer, section);
}

// A buffer that is written is gathered too, since the call may leave parts of it as they are.
static void gather_copies(void* copies) {
  for (SectionCopy* copy = copies; copy != NULL; copy = copy->next) {
    gather_section(&copy->section, copy->bytes);
  }
}

static void scatter_copies(void* copies) {
  for (const SectionCopy* copy = copies; copy != NULL; copy = copy->next) {
    if (copy->is_written) scatter_section(&copy->section, copy->bytes);
  }
}

static void free_copies(void* copies) {
  for (SectionCopy *copy = copies, *next; copy != NULL; copy = next) {
    next = copy->next;
    free(copy);
  }
}

static void* copy_of(Buffers* buffers, const Section* section, Copying copying) {
  SectionCopy* copy = allocate_on_heap(sizeof *copy + section->total_bytes);
  copy->next = buffers->copies;
  copy->section = *section;
  copy->is_written = copying == kCopyInAndOut;
  gather_section(section, copy->bytes);
  buffers->copies = copy;
  buffers->writes_a_copy |= copy->is_written;
  return copy->bytes;
}

void* contiguous(Buffers* buffers, const Descriptor* buffer, Copying copying) {
  Section section;
  if (!has_gaps(buffers, buffer, &section)) return buffer_at(buffer->address);
  if (copying != kCopyNever) return copy_of(buffers, &section, copying);
  refuse(buffers, MPI_ERR_BUFFER, "the array section has gaps; pass a contiguous array");
  return NULL;
}

// Returns the datatype's extent if no item crosses a gap, and otherwise 0. Refuses items that are
// not all within the section.
static MPI_Count extent_if_aligned(Buffers* buffers, const Section* section, MPI_Count count,
                                   MPI_Datatype datatype) {
  MPI_Count lower_bound = 0, extent = 0, first_byte = 0, bytes = 0;
  int code = PMPI_Type_get_extent_c(datatype, &lower_bound, &extent);
  if (code == MPI_SUCCESS) code = PMPI_Type_get_true_extent_c(datatype, &first_byte, &bytes);
  if (code != MPI_SUCCESS) {
    buffers->refusal = code;
    return 0;
  }
  MPI_Count reach = 0;  // from the first item to the last
  if (__builtin_mul_overflow(count - 1, extent, &reach) || first_byte < 0 || reach < -first_byte ||
      (reach > 0 ? reach : 0) > section->total_bytes - first_byte - bytes) {
    refuse(buffers, MPI_ERR_COUNT, "the count and the datatype reach beyond the array section");
    return 0;
  }
  return extent > 0 && first_byte + bytes <= extent && section->run_bytes % extent == 0 ? extent
                                                                                        : 0;
}

// Takes over the datatype, if `code` says that it was made.
static Message as_one_item(Buffers* buffers, const Section* section, int code,
                           MPI_Datatype* datatype) {
  if (code == MPI_SUCCESS) {
    buffers->datatypes[buffers->datatype_count++] = *datatype;
    code = PMPI_Type_commit(datatype);
  }
  if (code != MPI_SUCCESS) buffers->refusal = code;
  return (Message){section->address, 1, *datatype};
}

// MPI itself refuses a negative count or a null datatype.
static bool has_items(MPI_Count count, MPI_Datatype datatype) {
  return count > 0 && datatype != MPI_DATATYPE_NULL;
}

Message message_in(Buffers* buffers, const Descriptor* buffer, MPI_Count count,
                   MPI_Datatype datatype, Copying copying) {
  const Message as_given = {buffer_at(buffer->address), count, datatype};
  Section section;
  if (!has_gaps(buffers, buffer, &section) || !has_items(count, datatype)) return as_given;
  const MPI_Count extent = extent_if_aligned(buffers, &section, count, datatype);
  if (buffers->refusal != MPI_SUCCESS) return as_given;
  if (extent > 0) {
    MPI_Datatype items = MPI_DATATYPE_NULL;
    const int code = describe_section(&section, count, datatype, extent, &items);
    return as_one_item(buffers, &section, code, &items);
  }
  if (copying != kCopyNever) return (Message){copy_of(buffers, &section, copying), count, datatype};
  refuse(buffers, MPI_ERR_TYPE,
         "an item of the datatype crosses a gap in the array section; pass a contiguous array, or "
         "the datatype of its elements");
  return as_given;
}

Message partition_in(Buffers* buffers, const Descriptor* buffer, MPI_Count count,
                     MPI_Datatype datatype, int partitions) {
  if (partitions <= 1) return message_in(buffers, buffer, count, datatype, kCopyNever);
  const Message as_given = {buffer_at(buffer->address), count, datatype};
  Section section;
  MPI_Count total = 0;
  if (!has_gaps(buffers, buffer, &section) || !has_items(count, datatype) ||
      __builtin_mul_overflow(count, partitions, &total)) {
    return as_given;
  }
  const MPI_Count extent = extent_if_aligned(buffers, &section, total, datatype);
  if (buffers->refusal != MPI_SUCCESS) return as_given;
  // All partitions have one datatype, so they must lie alike.
  const MPI_Count slice_bytes = section.total_bytes / section.dimensions[section.rank - 1].count;
  if (extent == 0 || count * extent % slice_bytes != 0) {
    refuse(buffers, MPI_ERR_TYPE,
           "the partitions must divide the array section along its last dimension; pass such a "
           "section, or a contiguous array");
    return as_given;
  }
  const MPI_Count step_bytes =
      count * extent / slice_bytes * section.dimensions[section.rank - 1].stride_bytes;
  MPI_Datatype items = MPI_DATATYPE_NULL, partition = MPI_DATATYPE_NULL;
  int code = describe_section(&section, count, datatype, extent, &items);
  if (code == MPI_SUCCESS) {
    code = PMPI_Type_create_resized_c(items, 0, step_bytes, &partition);
    PMPI_Type_free(&items);
  }
  return as_one_item(buffers, &section, code, &partition);
}

void end_buffers(Buffers* buffers, MPI_Request request) {
  // An operation under way keeps its datatypes.
  for (int at = 0; at < buffers->datatype_count; ++at) PMPI_Type_free(&buffers->datatypes[at]);
  if (buffers->copies == NULL) return;
  if (request != MPI_REQUEST_NULL) {
    PMPIX_Request_observe(request, gather_copies, buffers->writes_a_copy ? scatter_copies : NULL,
                          free_copies, buffers->copies);
  } else {
    scatter_copies(buffers->copies);
    free_copies(buffers->copies);
  }
}
