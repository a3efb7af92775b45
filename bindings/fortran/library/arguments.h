// What the generated wrappers use to turn Fortran's arguments into C's, and results back.
#pragma once

#include "bindings/fortran/library/memory.h"

static inline int least(int left, int right) { return left < right ? left : right; }

// Either sentinel will do for one status or several, since programs mix them up.
MPI_Status* status_at(MPI_Fint* status);

// Fortran's strings are padded with blanks. A word loses those before it too.
char* name_from(Arena* arena, const char* text, int length);
char* word_from(Arena* arena, const char* text, int length);
void store_text(const char* text, char* result, int length);

// The arguments of a spawn, which only its root may read. A blank string ends an argv.
bool is_root(int root, MPI_Comm comm);
char** argv_from(Arena* arena, bool is_readable, const char* strings, int length);
char*** argvs_from(Arena* arena, int count, const char* strings, int length);
char** commands_from(Arena* arena, int count, const char* strings, int length);

MPI_Datatype* datatypes_from(Arena* arena, MPI_Count count, const MPI_Fint* handles);
MPI_Info* infos_from(Arena* arena, MPI_Count count, const MPI_Fint* handles);
MPI_Request* requests_from(Arena* arena, MPI_Count count, const MPI_Fint* handles);
MPI_Aint* addresses_from(Arena* arena, MPI_Count count, const MPI_Fint* numbers);

MPI_Datatype* null_datatypes(Arena* arena, MPI_Count count);
// These store only what the call has changed.
void store_datatypes(MPI_Count count, const MPI_Datatype* datatypes, MPI_Fint* handles);
void store_requests(MPI_Count count, const MPI_Request* requests, MPI_Fint* handles);

void make_logicals(int count, int* flags);
void count_from_one(int count, int* indices);
