#include "bindings/mpi_layers/layer.h"

bool reserve_scratch(Scratch* copy, const void* theirs, MPI_Count length, size_t item_bytes) {
  copy->room[0] = 0;  // an empty array is passed on too, which GCC takes for a read
  copy->items = theirs != NULL ? copy->room : NULL;
  copy->length = theirs != NULL && length > 0 ? length : 0;
  if (copy->length <= sizeof copy->room / item_bytes) return true;
  copy->items = calloc(copy->length, item_bytes);
  return copy->items != NULL;
}

#define DEFINE_OUR_ARRAY(kind, Ours, Theirs)                                       \
  bool our_##kind##_array(Scratch* copy, const Theirs* theirs, MPI_Count length) { \
    if (!reserve_scratch(copy, theirs, length, sizeof(Ours))) return false;        \
    for (size_t at = 0; at < copy->length; ++at)                                   \
      ((Ours*)copy->items)[at] = our_##kind(theirs[at]);                           \
    return true;                                                                   \
  }

DEFINE_OUR_ARRAY(Datatype, MPI_Datatype, TheirDatatype)
DEFINE_OUR_ARRAY(Info, MPI_Info, TheirInfo)
DEFINE_OUR_ARRAY(Request, MPI_Request, TheirRequest)
DEFINE_OUR_ARRAY(darg, int, int)
DEFINE_OUR_ARRAY(distribution, int, int)
DEFINE_OUR_ARRAY(rank, int, int)

bool blank_Datatype_array(Scratch* copy, const TheirDatatype* theirs, MPI_Count length) {
  if (!reserve_scratch(copy, theirs, length, sizeof(MPI_Datatype))) return false;
  MPI_Datatype* ours = copy->items;
  for (size_t at = 0; at < copy->length; ++at) ours[at] = NULL;
  return true;
}

bool blank_Status_array(Scratch* copy, const TheirStatus* theirs, MPI_Count length) {
  if (!reserve_scratch(copy, is_ignored(theirs) ? NULL : theirs, length, sizeof(MPI_Status))) {
    return false;
  }
  MPI_Status* ours = copy->items;
  for (size_t at = 0; at < copy->length; ++at) blank_status(&ours[at], &theirs[at]);
  return true;
}

void store_Datatype_array(TheirDatatype* theirs, const Scratch* copy) {
  const MPI_Datatype* ours = copy->items;
  for (size_t at = 0; at < copy->length && ours[at] != NULL; ++at) {
    theirs[at] = their_Datatype(ours[at]);
  }
}

void store_Request_array(TheirRequest* theirs, const Scratch* copy) {
  const MPI_Request* ours = copy->items;
  for (size_t at = 0; at < copy->length; ++at) {
    if (ours[at] == MPI_REQUEST_NULL) theirs[at] = THEIR_REQUEST_NULL;
  }
}

void store_Status_array(TheirStatus* theirs, const Scratch* copy) {
  const MPI_Status* ours = copy->items;
  for (size_t at = 0; at < copy->length; ++at) store_status(&theirs[at], &ours[at]);
}
