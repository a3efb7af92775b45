#include "bindings/fortran/library/section.h"

#include <string.h>

static void add_dimension(Section* section, ptrdiff_t count, ptrdiff_t stride_bytes) {
  const int last = section->rank - 1;
  section->total_bytes *= count;
  if (last < 0 && stride_bytes == section->run_bytes) {
    section->run_bytes *= count;
  } else if (last >= 0 && stride_bytes == section->dimensions[last].count *
                                              section->dimensions[last].stride_bytes) {
    section->dimensions[last].count *= count;
  } else {
    section->dimensions[section->rank].count = count;
    section->dimensions[section->rank++].stride_bytes = stride_bytes;
  }
}

bool read_section(const Descriptor* descriptor, Section* section) {
  const ptrdiff_t element_bytes = (ptrdiff_t)descriptor->element_bytes;
  if (descriptor->rank == 0 || element_bytes == 0) return false;
  // The unit is larger than an element for a pointer to a component of an array.
  const ptrdiff_t unit_bytes =
      descriptor->stride_unit_bytes > element_bytes ? descriptor->stride_unit_bytes : element_bytes;
  section->address = descriptor->address;
  section->run_bytes = section->total_bytes = element_bytes;
  section->rank = 0;
  for (int at = 0; at < descriptor->rank; ++at) {
    const ptrdiff_t count =
        descriptor->dimensions[at].upper_bound - descriptor->dimensions[at].lower_bound + 1;
    if (count <= 0) return false;  // it is empty, or of assumed size
    if (count > 1) add_dimension(section, count, descriptor->dimensions[at].stride * unit_bytes);
  }
  return section->rank > 0;
}

__attribute__((always_inline)) static inline void copy_runs(char* to, ptrdiff_t to_stride,
                                                            const char* from, ptrdiff_t from_stride,
                                                            ptrdiff_t count, size_t run_bytes) {
  for (ptrdiff_t at = 0; at < count; ++at) {
    memcpy(to + at * to_stride, from + at * from_stride, run_bytes);
  }
}

// Copies the part at `address` that has the dimensions up to this one. Returns the copy's end.
static char* copy_part(const Section* section, int dimension, char* address, char* copy,
                       bool gathers) {
  const ptrdiff_t count = section->dimensions[dimension].count;
  const ptrdiff_t stride = section->dimensions[dimension].stride_bytes;
  if (dimension > 0) {
    for (ptrdiff_t at = 0; at < count; ++at) {
      copy = copy_part(section, dimension - 1, address + at * stride, copy, gathers);
    }
    return copy;
  }
  const ptrdiff_t run = section->run_bytes;
  char* to = gathers ? copy : address;
  const char* from = gathers ? address : copy;
  const ptrdiff_t to_stride = gathers ? run : stride, from_stride = gathers ? stride : run;
  // With a constant size, a run takes one load and one store.
  switch (run) {
    case 4: copy_runs(to, to_stride, from, from_stride, count, 4); break;
    case 8: copy_runs(to, to_stride, from, from_stride, count, 8); break;
    case 16: copy_runs(to, to_stride, from, from_stride, count, 16); break;
    default: copy_runs(to, to_stride, from, from_stride, count, run);
  }
  return copy + count * run;
}

void gather_section(const Section* section, char* copy) {
  copy_part(section, section->rank - 1, section->address, copy, true);
}

void scatter_section(const Section* section, const char* copy) {
  copy_part(section, section->rank - 1, section->address, (char*)copy, false);
}

// Frees the two parts.
static int join_types(MPI_Datatype* parts, MPI_Count second_offset_bytes, MPI_Datatype* result) {
  const MPI_Count lengths[] = {1, 1};
  const MPI_Count offsets[] = {0, second_offset_bytes};
  const int code = PMPI_Type_create_struct_c(2, lengths, offsets, parts, result);
  PMPI_Type_free(&parts[0]);
  PMPI_Type_free(&parts[1]);
  return code;
}

typedef struct {
  const Section* section;
  MPI_Datatype item;
  MPI_Count items_per_run;
} Items;

// A slice is one step along the dimension. The items are whole slices, and then part of one.
static int describe_part(const Items* items, int dimension, MPI_Count count, MPI_Datatype* result) {
  if (dimension < 0) return PMPI_Type_contiguous_c(count, items->item, result);
  MPI_Count per_slice = items->items_per_run;
  for (int at = 0; at < dimension; ++at) per_slice *= items->section->dimensions[at].count;
  if (count <= per_slice) return describe_part(items, dimension - 1, count, result);

  const MPI_Count slices = count / per_slice;
  const MPI_Count stride_bytes = items->section->dimensions[dimension].stride_bytes;
  MPI_Datatype parts[2];
  int code = MPI_SUCCESS;
  if (dimension == 0) {
    code = PMPI_Type_create_hvector_c(slices, per_slice, stride_bytes, items->item, &parts[0]);
  } else {
    MPI_Datatype slice;
    code = describe_part(items, dimension - 1, per_slice, &slice);
    if (code != MPI_SUCCESS) return code;
    code = PMPI_Type_create_hvector_c(slices, 1, stride_bytes, slice, &parts[0]);
    PMPI_Type_free(&slice);
  }
  if (code != MPI_SUCCESS) return code;
  if (count % per_slice == 0) {
    *result = parts[0];
    return MPI_SUCCESS;
  }
  code = describe_part(items, dimension - 1, count % per_slice, &parts[1]);
  if (code == MPI_SUCCESS) return join_types(parts, slices * stride_bytes, result);
  PMPI_Type_free(&parts[0]);
  return code;
}

int describe_section(const Section* section, MPI_Count count, MPI_Datatype item,
                     MPI_Count item_bytes, MPI_Datatype* result) {
  const Items items = {section, item, section->run_bytes / item_bytes};
  return describe_part(&items, section->rank - 1, count, result);
}
