// `ringrun --replace-mpi` names this module in LD_AUDIT. The loader then asks it about every
// library that the process wants, whatever its RPATH says and with dlopen too, and tells it of
// every object that it maps. It makes one call at a time. See rtld-audit(7).
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bindings/mpi_layers/selector/companions.h"
#include "bindings/mpi_layers/selector/libraries.h"

#define EXPORTED __attribute__((visibility("default")))

static const char kRebuild[] = "rebuild it with ringrun's mpicc or mpifort";

static Abi abi_in_use;
static char first_user[PATH_MAX];  // of that ABI

// To refuse only the library would let a program try its next choice, or hide the reason.
__attribute__((noreturn, format(printf, 1, 2))) static void refuse(const char* format, ...) {
  char reason[3 * PATH_MAX];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "ringrun: error: --replace-mpi: %s\n", reason);
  _exit(127);  // as the loader does
}

// The ABIs have the same names for different functions, so a process can have only one.
static void use_abi(Abi abi, const LoadedObject* user) {
  if (abi_in_use == kNoAbi) {
    abi_in_use = abi;
    snprintf(first_user, sizeof first_user, "%s", path_of(user));
  } else if (abi != abi_in_use) {
    refuse("%s is built for %s, and %s for %s; build all of a process for one MPI", first_user,
           name_of_abi(abi_in_use), path_of(user), name_of_abi(abi));
  }
}

static bool is_ringruns(const LoadedObject* object) { return mentions(object, "ringrun_MPI"); }

static bool is_libmpi_abi(const LoadedObject* object) {
  const char* name = text_entry(object, DT_SONAME, 0);
  return name != NULL && strcmp(name, "libmpi_abi.so.1") == 0;
}

static const char* replace(const MpiLibrary* library, const char* name, const LoadedObject* user) {
  if (library->replacement == NULL) {
    refuse("%s needs %s, %s; %s", path_of(user), name, library->description, kRebuild);
  }
  if (!is_ringruns(user)) use_abi(library->abi, user);
  const char* path = path_of_replacement(library);
  if (access(path, R_OK) != 0) {
    refuse("cannot read %s; install the whole of ringrun on every host", path);
  }
  return path;
}

static const char* choose_file(const char* name, const LoadedObject* user, unsigned stage) {
  const char* slash = strrchr(name, '/');
  const char* file = slash != NULL ? slash + 1 : name;
  // A name without a version, such as libmpi.so, is a link to the one that tells the ABI.
  if (strncmp(file, "libmpi", strlen("libmpi")) == 0 && strstr(file, ".so.") == NULL) {
    char target[PATH_MAX];
    if (slash == NULL || realpath(name, target) == NULL) return name;
    const MpiLibrary* library = library_named(target);
    return library != NULL ? replace(library, target, user) : name;
  }
  if (stage != LA_SER_ORIG) {
    return stage == LA_SER_RUNPATH || stage == LA_SER_LIBPATH ? companion_for_program(name) : name;
  }
  const MpiLibrary* library = library_named(name);
  if (library != NULL) return replace(library, name, user);
  return is_libmpi_abi(user) ? companion_for_library(user, name) : name;
}

// The loader does not ask about a library that it has mapped already.
static void check_needs(const LoadedObject* object) {
  const char* name = NULL;
  for (int at = 0; (name = text_entry(object, DT_NEEDED, at)) != NULL; ++at) {
    const MpiLibrary* library = library_named(name);
    if (library != NULL && library->abi != kNoAbi && !is_ringruns(object)) {
      use_abi(library->abi, object);
    }
  }
}

EXPORTED unsigned la_version(unsigned version) { return version; }

EXPORTED char* la_objsearch(const char* name, uintptr_t* cookie, unsigned stage) {
  return (char*)choose_file(name, (const LoadedObject*)*cookie, stage);
}

EXPORTED unsigned la_objopen(LoadedObject* object, Lmid_t space, uintptr_t* cookie) {
  (void)space;
  *cookie = (uintptr_t)object;
  // Profilers and stubs define some of MPI's names, but not this one.
  if (defines_symbol(object, "PMPI_Group_incl") && !is_ringruns(object)) {
    refuse(
        "%s has an MPI library inside it, or is one that ringrun does not know; link with the "
        "shared library of MPICH or Open MPI, or %s",
        path_of(object), kRebuild);
  }
  check_needs(object);
  return 0;  // no symbol is audited, so calls cost nothing more
}
