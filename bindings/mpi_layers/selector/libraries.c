#include "bindings/mpi_layers/selector/libraries.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char kOtherAbi[] = "an MPI library of an ABI that ringrun does not have";
static const char kOpenMpiFortran[] = "Open MPI's Fortran library, whose ABI ringrun does not have";

// The first match counts.
static const MpiLibrary kLibraries[] = {
    {"libmpi_abi.so.0", kStandardAbi, "../libmpi_abi.so.1"},
    {"libmpi_abi.so.1", kStandardAbi, "../libmpi_abi.so.1"},
    {"libmpi.so.12", kMpichAbi, "mpich/libmpi.so.12"},
    {"libmpich.so.12", kMpichAbi, "mpich/libmpi.so.12"},
    {"libmpifort.so.12", kMpichAbi, "mpich/libmpifort.so.12"},
    {"libmpichfort.so.12", kMpichAbi, "mpich/libmpifort.so.12"},
    {"libmpi.so.40", kOpenMpiAbi, "openmpi/libmpi.so.40"},
    {"libmpi_mpifh.so", .description = kOpenMpiFortran},
    {"libmpi_usempi.so", .description = kOpenMpiFortran},
    {"libmpi_usempi_ignore_tkr.so", .description = kOpenMpiFortran},
    {"libmpi_usempif08.so", .description = kOpenMpiFortran},
    {"libmpi_cxx.so", .description = "Open MPI's C++ library, whose ABI ringrun does not have"},
    {"libmpi_java.so", .description = "Open MPI's Java library, whose ABI ringrun does not have"},
    {"liboshmem.so", .description = "Open MPI's OpenSHMEM library, which ringrun does not have"},
    {"libmpi.so", .description = kOtherAbi},
    {"libmpi_abi.so", .description = kOtherAbi},
    {"libmpich.so", .description = kOtherAbi},
    {"libmpichfort.so", .description = kOtherAbi},
    {"libmpifort.so", .description = kOtherAbi},
};

const MpiLibrary* library_named(const char* name) {
  const char* slash = strrchr(name, '/');
  const char* file = slash != NULL ? slash + 1 : name;
  for (size_t at = 0; at < sizeof kLibraries / sizeof kLibraries[0]; ++at) {
    const size_t length = strlen(kLibraries[at].name);
    if (strncmp(file, kLibraries[at].name, length) == 0 &&
        (file[length] == '\0' || file[length] == '.')) {
      return &kLibraries[at];
    }
  }
  return NULL;
}

const char* name_of_abi(Abi abi) {
  return abi == kMpichAbi ? "MPICH" : abi == kOpenMpiAbi ? "Open MPI" : "the standard ABI";
}

const char* path_of_replacement(const MpiLibrary* library) {
  static char folder[PATH_MAX];
  static char path[2 * PATH_MAX];
  Dl_info module;
  // The module may have been named by a link in /proc.
  if (folder[0] == '\0' && dladdr(kLibraries, &module) != 0 &&
      realpath(module.dli_fname, folder) != NULL) {
    *strrchr(folder, '/') = '\0';
  }
  snprintf(path, sizeof path, "%s/%s", folder, library->replacement);
  return path;
}
