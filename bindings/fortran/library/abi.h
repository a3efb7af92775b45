// This folder is compiled twice: over libmpi_abi for ringfort's programs, and over the layer for
// MPICH's C ABI. In both, Fortran's constants and statuses are those of C.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))
#define EXPORT(function, name) \
  extern EXPORTED __typeof__(function)(name) __attribute__((alias(#function)))

// A program has its own copy of a common block, which the loader then uses for the library too.
// The linker wants ours to be as aligned as any compiler makes it.
#define COMMON_BLOCK EXPORTED __attribute__((aligned(64)))

// A program's callback. It is cast to its real type for the call.
typedef void Procedure(void);

#ifdef RINGRUN_FORTRAN_FOR_MPICH
#include "bindings/fortran/mpich_interface.h"
#else
#include "bindings/mpi/layers.h"
#endif

// Fortran cannot pass a special address, so it passes a special variable, which is called a
// sentinel. These give C's address for an argument that may be one.
void* buffer_at(void* buffer);
int* weights_at(MPI_Fint* weights);
int* errors_at(MPI_Fint* codes);
bool is_null_argv(const char* strings);
bool is_null_conversion(Procedure* conversion);
