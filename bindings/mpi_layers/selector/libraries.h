// The MPI libraries that a program may ask for, and ringrun's that replace them.
#pragma once

#include "bindings/mpi_layers/selector/loaded_object.h"

typedef enum { kNoAbi, kStandardAbi, kMpichAbi, kOpenMpiAbi } Abi;

typedef struct {
  const char* name;  // a file's name is this, or starts with this and a dot
  Abi abi;
  const char* replacement;  // from the folder of this module; null if there is none
  const char* description;
} MpiLibrary;

// Null if the file is not known as part of an MPI library. A name may have folders.
const MpiLibrary* library_named(const char* name);

const char* name_of_abi(Abi abi);

// The result lasts until the next call.
const char* path_of_replacement(const MpiLibrary* library);
