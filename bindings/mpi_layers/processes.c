// Spawning, whose arguments count only at the root.
#include "bindings/mpi_layers/layer.h"

static bool is_root(int root, TheirComm comm) {
  int rank = MPI_UNDEFINED;
  return ringrun_MPIX_Count_partners(our_Comm(comm), MPIX_PEERS) > 0 &&
         ringrun_MPI_Comm_rank(our_Comm(comm), &rank) == MPI_SUCCESS && rank == root;
}

// Either all processes start or none does, and MPI_SUCCESS needs no conversion.
static int end_spawn(int code, MPI_Comm children, TheirComm* result, int* codes,
                     MPI_Count code_count) {
  if (children != NULL) *result = their_Comm(children);
  if (code != MPI_ERR_SPAWN || codes == MPI_ERRCODES_IGNORE) return their_error(code);
  for (MPI_Count at = 0; at < code_count && codes[at] == code; ++at) codes[at] = THEIR_ERR_SPAWN;
  return THEIR_ERR_SPAWN;
}

int by_hand_Comm_spawn(const char* command, char** arguments, int count, TheirInfo info, int root,
                       TheirComm comm, TheirComm* result, int* codes) {
  MPI_Comm children = NULL;
  const int code = ringrun_MPI_Comm_spawn(command, arguments, count, our_Info(info), our_rank(root),
                                          our_Comm(comm), result ? &children : NULL, codes);
  return end_spawn(code, children, result, codes, count);
}

int by_hand_Comm_spawn_multiple(int command_count, char** commands, char*** arguments,
                                const int* counts, const TheirInfo* infos, int root, TheirComm comm,
                                TheirComm* result, int* codes) {
  const int known_commands = is_root(root, comm) ? command_count : 0;
  SCRATCH our_infos;
  if (!our_Info_array(&our_infos, infos, known_commands)) {
    return fail_memory("MPI_Comm_spawn_multiple");
  }
  MPI_Comm children = NULL;
  const int code = ringrun_MPI_Comm_spawn_multiple(command_count, commands, arguments, counts,
                                                   our_infos.items, our_rank(root), our_Comm(comm),
                                                   result ? &children : NULL, codes);
  MPI_Count code_count = 0;
  for (int at = 0; counts != NULL && at < known_commands; ++at) code_count += counts[at];
  return end_spawn(code, children, result, codes, code_count);
}
