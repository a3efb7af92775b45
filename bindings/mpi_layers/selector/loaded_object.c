#include "bindings/mpi_layers/selector/loaded_object.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const ElfW(Dyn) * find_entry(const LoadedObject* object, int tag, int skipped) {
  for (const ElfW(Dyn)* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag && skipped-- == 0) return entry;
  }
  return NULL;
}

// The loader has made the address absolute, unless the section is read-only.
static const void* table_of(const LoadedObject* object, int tag) {
  const ElfW(Dyn)* entry = find_entry(object, tag, 0);
  if (entry == NULL) return NULL;
  const ElfW(Addr) address = entry->d_un.d_ptr;
  return (const void*)(address < object->l_addr ? address + object->l_addr : address);
}

const char* path_of(const LoadedObject* object) {
  static Path program;
  if (object->l_name[0] != '\0') return object->l_name;
  const bool is_known = readlink("/proc/self/exe", program.text, sizeof program.text - 1) > 0;
  return is_known ? program.text : "./the program";
}

const char* text_entry(const LoadedObject* object, int tag, int skipped) {
  const ElfW(Dyn)* entry = find_entry(object, tag, skipped);
  return entry != NULL ? (const char*)table_of(object, DT_STRTAB) + entry->d_un.d_val : NULL;
}

typedef struct {
  uint32_t first, end;
} SymbolRange;

// The symbols among which `name` must be, if it is defined.
static SymbolRange candidates_for(const LoadedObject* object, const char* name) {
  const uint32_t* table = table_of(object, DT_GNU_HASH);
  if (table == NULL) {
    const uint32_t* old_table = table_of(object, DT_HASH);
    return (SymbolRange){0, old_table != NULL ? old_table[1] : 0};
  }
  const uint32_t bucket_count = table[0];
  const uint32_t first_hashed = table[1];
  const uint32_t filter_words = table[2];
  const uint32_t* buckets = table + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != '\0'; ++letter) hash = hash * 33 + *letter;
  const uint32_t first = bucket_count != 0 ? buckets[hash % bucket_count] : 0;
  if (first == 0) return (SymbolRange){0, 0};
  uint32_t last = first;
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;  // 1 ends a chain
  return (SymbolRange){first, last + 1};
}

bool defines_symbol(const LoadedObject* object, const char* name) {
  const ElfW(Sym)* symbols = table_of(object, DT_SYMTAB);
  const char* names = table_of(object, DT_STRTAB);
  const SymbolRange range = candidates_for(object, name);
  for (uint32_t at = range.first; at < range.end; ++at) {
    if (symbols[at].st_shndx != SHN_UNDEF && strcmp(names + symbols[at].st_name, name) == 0) {
      return true;
    }
  }
  return false;
}

bool mentions(const LoadedObject* object, const char* part) {
  const ElfW(Dyn)* size = find_entry(object, DT_STRSZ, 0);
  return size != NULL &&
         memmem(table_of(object, DT_STRTAB), size->d_un.d_val, part, strlen(part)) != NULL;
}

static size_t length_of_origin(const char* folder) {
  if (strncmp(folder, "$ORIGIN", strlen("$ORIGIN")) == 0) return strlen("$ORIGIN");
  return strncmp(folder, "${ORIGIN}", strlen("${ORIGIN}")) == 0 ? strlen("${ORIGIN}") : 0;
}

bool find_in_search_path(const LoadedObject* object, const char* name, Path* found) {
  const char* folder = text_entry(object, DT_RUNPATH, 0);
  if (folder == NULL) folder = text_entry(object, DT_RPATH, 0);
  while (folder != NULL && *folder != '\0') {
    const size_t origin_length = length_of_origin(folder);
    const char* own_path = path_of(object);
    const char* own_name = strrchr(own_path, '/');
    const int prefix_length = origin_length > 0 && own_name != NULL ? own_name - own_path : 0;
    const char* rest = folder + origin_length;
    const int rest_length = strcspn(rest, ":");
    const int length = snprintf(found->text, sizeof found->text, "%.*s%.*s/%s", prefix_length,
                                own_path, rest_length, rest, name);
    if (length < (int)sizeof found->text && access(found->text, R_OK) == 0) return true;
    folder = rest + rest_length + (rest[rest_length] == ':');
  }
  return false;
}
