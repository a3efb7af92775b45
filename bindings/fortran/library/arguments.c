#include "bindings/fortran/library/arguments.h"

#include <string.h>

MPI_Status* status_at(MPI_Fint* status) {
  const bool is_ignored = status == MPI_F_STATUS_IGNORE || status == MPI_F_STATUSES_IGNORE ||
                          (MPI_F08_status*)status == MPI_F08_STATUS_IGNORE ||
                          (MPI_F08_status*)status == MPI_F08_STATUSES_IGNORE;
  return is_ignored ? MPI_STATUS_IGNORE : (MPI_Status*)status;
}

static int length_without_padding(const char* text, int length) {
  while (length > 0 && text[length - 1] == ' ') --length;
  return length;
}

char* name_from(Arena* arena, const char* text, int length) {
  length = length_without_padding(text, length);
  char* copy = allocate(arena, length + 1, 1);
  memcpy(copy, text, length);
  copy[length] = '\0';
  return copy;
}

char* word_from(Arena* arena, const char* text, int length) {
  char* copy = name_from(arena, text, length);
  return copy + strspn(copy, " ");
}

void store_text(const char* text, char* result, int length) {
  const size_t text_length = strnlen(text, length);
  memset(result, ' ', length);
  memcpy(result, text, text_length);
}

bool is_root(int root, MPI_Comm comm) {
  int rank = MPI_UNDEFINED;
  return comm != MPI_COMM_NULL && PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}

// The array ends in a null pointer.
static char** words_from(Arena* arena, int count, const char* strings, int length, size_t stride) {
  char** words = allocate(arena, (MPI_Count)count + 1, sizeof(char*));
  for (int at = 0; at < count; ++at) words[at] = word_from(arena, strings + at * stride, length);
  if (count >= 0) words[count] = NULL;
  return words;
}

static char** words_until_blank(Arena* arena, const char* strings, int length, size_t stride) {
  int count = 0;
  while (length_without_padding(strings + count * stride, length) > 0) ++count;
  return words_from(arena, count, strings, length, stride);
}

char** argv_from(Arena* arena, bool is_readable, const char* strings, int length) {
  if (!is_readable || is_null_argv(strings)) return MPI_ARGV_NULL;
  return words_until_blank(arena, strings, length, length);
}

// A command's arguments are a row of the array, which is stored by columns.
char*** argvs_from(Arena* arena, int count, const char* strings, int length) {
  if (count <= 0 || is_null_argv(strings)) return MPI_ARGVS_NULL;
  char*** argvs = allocate(arena, count, sizeof(char**));
  for (int at = 0; at < count; ++at) {
    argvs[at] =
        words_until_blank(arena, strings + (size_t)at * length, length, (size_t)count * length);
  }
  return argvs;
}

char** commands_from(Arena* arena, int count, const char* strings, int length) {
  return words_from(arena, count, strings, length, length);
}

#define DEFINE_ARRAY(function, Element, convert)                             \
  Element* function(Arena* arena, MPI_Count count, const MPI_Fint* values) { \
    void* array = allocate(arena, count, sizeof(Element));                   \
    for (MPI_Count at = 0; at < count; ++at) {                               \
      ((Element*)array)[at] = convert(values[at]);                           \
    }                                                                        \
    return array;                                                            \
  }

// NOLINTBEGIN(bugprone-sizeof-expression): a handle may be a pointer
DEFINE_ARRAY(datatypes_from, MPI_Datatype, PMPI_Type_f2c)
DEFINE_ARRAY(infos_from, MPI_Info, PMPI_Info_f2c)
DEFINE_ARRAY(requests_from, MPI_Request, PMPI_Request_f2c)
DEFINE_ARRAY(addresses_from, MPI_Aint, (MPI_Aint))

MPI_Datatype* null_datatypes(Arena* arena, MPI_Count count) {
  MPI_Datatype* datatypes = allocate(arena, count, sizeof(MPI_Datatype));
  for (MPI_Count at = 0; at < count; ++at) datatypes[at] = MPI_DATATYPE_NULL;
  return datatypes;
}
// NOLINTEND(bugprone-sizeof-expression)

void store_datatypes(MPI_Count count, const MPI_Datatype* datatypes, MPI_Fint* handles) {
  for (MPI_Count at = 0; at < count && datatypes[at] != MPI_DATATYPE_NULL; ++at) {
    handles[at] = PMPI_Type_c2f(datatypes[at]);
  }
}

void store_requests(MPI_Count count, const MPI_Request* requests, MPI_Fint* handles) {
  const MPI_Fint null_handle = PMPI_Request_c2f(MPI_REQUEST_NULL);
  for (MPI_Count at = 0; at < count; ++at) {
    if (requests[at] == MPI_REQUEST_NULL) handles[at] = null_handle;
  }
}

// To gfortran, only 1 is true.
void make_logicals(int count, int* flags) {
  for (int at = 0; at < count; ++at) flags[at] = flags[at] != 0;
}

void count_from_one(int count, int* indices) {
  for (int at = 0; at < count; ++at) ++indices[at];
}
