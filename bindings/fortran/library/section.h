// An array section, such as a(2, 1:n:3). A count and a datatype describe it as if its elements lay
// side by side.
#pragma once

#include "bindings/fortran/library/abi.h"

enum { kMostDimensions = 15 };

// How gfortran passes an assumed-rank argument, since release 8.
typedef struct {
  void* address;
  size_t offset;
  size_t element_bytes;
  int version;
  signed char rank;
  signed char type;
  short attribute;
  ptrdiff_t stride_unit_bytes;
  struct {
    ptrdiff_t stride, lower_bound, upper_bound;
  } dimensions[];
} Descriptor;

// Runs of adjacent bytes, repeated along each dimension. With no dimensions, it is contiguous.
typedef struct {
  char* address;
  ptrdiff_t run_bytes;
  ptrdiff_t total_bytes;
  int rank;
  struct {
    ptrdiff_t count, stride_bytes;
  } dimensions[kMostDimensions];
} Section;

// Returns whether it has gaps. Dimensions that continue one another become one.
bool read_section(const Descriptor* descriptor, Section* section);

void gather_section(const Section* section, char* copy);
void scatter_section(const Section* section, const char* copy);

// A new datatype for the section's first `count` items. A run must hold a whole number of them.
// The caller commits and frees it.
int describe_section(const Section* section, MPI_Count count, MPI_Datatype item,
                     MPI_Count item_bytes, MPI_Datatype* result);
