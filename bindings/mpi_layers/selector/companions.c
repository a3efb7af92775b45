#include "bindings/mpi_layers/selector/companions.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/mpi_layers/selector/libraries.h"

typedef struct {
  const char* bytes;
  size_t size;  // 0 if it cannot be read
} MappedFile;

static MappedFile map_file(const char* path) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return (MappedFile){0};
  struct stat facts;
  void* bytes = fstat(descriptor, &facts) == 0
                    ? mmap(NULL, facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                    : MAP_FAILED;
  close(descriptor);
  return bytes != MAP_FAILED ? (MappedFile){bytes, facts.st_size} : (MappedFile){0};
}

static void unmap_file(MappedFile* file) {
  if (file->size > 0) munmap((void*)file->bytes, file->size);
}

#define MAPPED_FILE __attribute__((cleanup(unmap_file))) MappedFile

// A library that has a version of symbols has its name among its strings.
static bool has_versions(const char* path, const ElfW(Verneed) * need, const char* names) {
  MAPPED_FILE file = map_file(path);
  const char* entry = (const char*)need + need->vn_aux;
  for (int left = need->vn_cnt; left > 0; --left) {
    const ElfW(Vernaux)* version = (const void*)entry;
    const char* name = names + version->vna_name;
    if (file.size == 0 || memmem(file.bytes, file.size, name, strlen(name) + 1) == NULL)
      return false;
    entry += version->vna_next;
  }
  return true;
}

typedef enum { kUnknown, kTooOld, kNewEnough } Fitness;

// Whether the file at `path` can be libmpi_abi's library `name`. Only symbol versions can tell.
static Fitness fitness_of(const char* path, const char* name) {
  MAPPED_FILE ours = map_file(path_of_replacement(library_named("libmpi_abi.so.1")));
  if (ours.size == 0) return kUnknown;
  const ElfW(Ehdr)* header = (const void*)ours.bytes;
  const ElfW(Shdr)* sections = (const void*)(ours.bytes + header->e_shoff);
  for (const ElfW(Shdr)* section = sections; section < sections + header->e_shnum; ++section) {
    if (section->sh_type != SHT_GNU_verneed) continue;
    const char* names = ours.bytes + sections[section->sh_link].sh_offset;
    const char* entry = ours.bytes + section->sh_offset;
    for (size_t left = section->sh_info; left > 0; --left) {
      const ElfW(Verneed)* need = (const void*)entry;
      if (strcmp(names + need->vn_file, name) == 0) {
        return has_versions(path, need, names) ? kNewEnough : kTooOld;
      }
      entry += need->vn_next;
    }
  }
  return kUnknown;
}

const char* companion_for_library(const LoadedObject* library, const char* name) {
  static Path theirs;
  for (const LoadedObject* other = library->l_prev; other != NULL; other = other->l_prev) {
    if (find_in_search_path(other, name, &theirs) && fitness_of(theirs.text, name) == kNewEnough) {
      return theirs.text;
    }
  }
  return name;
}

const char* companion_for_program(const char* path) {
  static const char kName[] = "libstdc++.so.6";
  const char* slash = strrchr(path, '/');
  if (slash == NULL || strcmp(slash + 1, kName) != 0 || access(path, R_OK) != 0) return path;
  const char* ours = getenv("RINGRUN_LIBSTDCXX");
  return ours != NULL && fitness_of(path, kName) == kTooOld ? ours : path;
}
