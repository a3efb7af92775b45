// Reads the dynamic section of a program or library that the loader has mapped.
#pragma once

#include <limits.h>
#include <link.h>
#include <stdbool.h>

typedef struct link_map LoadedObject;
typedef struct {
  char text[PATH_MAX];
} Path;

// The result lasts until the next call.
const char* path_of(const LoadedObject* object);

// The text of its entry with this tag that has `skipped` such entries before it, or null.
const char* text_entry(const LoadedObject* object, int tag, int skipped);

bool defines_symbol(const LoadedObject* object, const char* name);
// Whether the name of any symbol that it defines or needs contains `part`.
bool mentions(const LoadedObject* object, const char* part);

// Looks for a file in the folders of its RUNPATH or RPATH.
bool find_in_search_path(const LoadedObject* object, const char* name, Path* found);
