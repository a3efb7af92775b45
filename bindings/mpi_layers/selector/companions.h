// libmpi_abi needs libraries that a program may bring too, such as libstdc++, OpenSSL and
// libibverbs. A process has one copy of each, the first to be asked for, and a later user fails to
// load if that copy is too old for it. So the copy must suit both, whoever asks first.
#pragma once

#include "bindings/mpi_layers/selector/loaded_object.h"

// For libmpi_abi's request: the program's copy if it has one that is new enough, or else `name`.
const char* companion_for_library(const LoadedObject* library, const char* name);

// For a file that the program's search path leads to: that file, unless it is a libstdc++ that is
// too old for libmpi_abi. The others have long had all that it needs.
const char* companion_for_program(const char* path);
