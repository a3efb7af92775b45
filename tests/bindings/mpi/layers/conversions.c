// Passes every kind of value that differs between ABIs. It is built with another library's mpi.h,
// and passes on that library too, with any number of ranks.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define WORLD MPI_COMM_WORLD

static int rank, size, next, previous;

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "conversions.c:%d: on rank %d, expected %s\n", line, rank, condition);
  exit(1);
}

static int class_of(int code) {
  int error_class = -1;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static int count_in(const MPI_Status* status, MPI_Datatype type) {
  int count = -1;
  MPI_Get_count(status, type, &count);
  return count;
}

static void check_statuses(void) {
  int values[3] = {rank, rank, rank};
  int received[8];
  MPI_Status status = {.MPI_ERROR = 123456};
  MPI_Sendrecv(values, 3, MPI_INT, next, 7, received, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
               WORLD, &status);
  EXPECT(status.MPI_SOURCE == previous && status.MPI_TAG == 7 && count_in(&status, MPI_INT) == 3);
  MPI_Recv(received, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
  EXPECT(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
  status.MPI_ERROR = 123456;
  MPI_Status_set_elements_x(&status, MPI_BYTE, (MPI_Count)5 << 32);
  MPI_Status_set_cancelled(&status, 1);
  MPI_Fint fortrans[8];
  MPI_Status copy;
  MPI_Status_c2f(&status, fortrans);
  MPI_Status_f2c(fortrans, &copy);
  MPI_Count bytes = 0;
  int is_cancelled = 0;
  MPI_Get_elements_x(&copy, MPI_BYTE, &bytes);
  MPI_Test_cancelled(&copy, &is_cancelled);
  EXPECT(bytes == (MPI_Count)5 << 32 && is_cancelled && copy.MPI_ERROR == 123456);

  MPI_Message message;
  MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
  EXPECT(message == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
  EXPECT(message == MPI_MESSAGE_NULL);
  MPI_Barrier(WORLD);
}

// More than a layer has room for on the stack.
static void check_many_requests(void) {
  enum { kMessages = 700 };
  static MPI_Request requests[2 * kMessages + 1];
  static MPI_Status statuses[2 * kMessages + 1];
  static int received[kMessages];
  for (int at = 0; at < kMessages; ++at) {
    MPI_Irecv(&received[at], 1, MPI_INT, previous, at, WORLD, &requests[at]);
    MPI_Isend(&rank, 1, MPI_INT, next, at, WORLD, &requests[kMessages + at]);
  }
  MPI_Request* persistent = &requests[2 * kMessages];
  MPI_Send_init(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, persistent);
  const MPI_Request kept = *persistent;
  MPI_Start(persistent);
  EXPECT(MPI_Request_f2c(MPI_Request_c2f(kept)) == kept);
  MPI_Waitall(2 * kMessages + 1, requests, statuses);
  for (int at = 0; at < kMessages; ++at) {
    EXPECT(received[at] == previous && statuses[at].MPI_TAG == at);
    EXPECT(requests[at] == MPI_REQUEST_NULL && requests[kMessages + at] == MPI_REQUEST_NULL);
  }
  EXPECT(*persistent == kept);
  MPI_Request_free(persistent);
  EXPECT(*persistent == MPI_REQUEST_NULL);
}

// MPI_BSEND_OVERHEAD differs, and must be enough.
static void check_buffered_send(void) {
  enum { kBytes = 100000 };
  static char room[kBytes + MPI_BSEND_OVERHEAD], text[kBytes];
  MPI_Buffer_attach(room, sizeof room);
  EXPECT(MPI_Bsend(text, kBytes, MPI_CHAR, next, 0, WORLD) == MPI_SUCCESS);
  MPI_Recv(text, kBytes, MPI_CHAR, previous, 0, WORLD, MPI_STATUS_IGNORE);
  void* detached = NULL;
  int bytes = 0;
  MPI_Buffer_detach(&detached, &bytes);
  EXPECT(detached == room && bytes == sizeof room);
}

static MPI_Datatype expected_type;

static void add_pairs(void* left, void* right, int* count, MPI_Datatype* type) {
  EXPECT(*type == expected_type);
  for (int at = 0; at < 2 * *count; ++at) ((int*)right)[at] += ((int*)left)[at];
}

static void check_collectives(void) {
  MPI_Op op;
  MPI_Op_create(add_pairs, 1, &op);
  MPI_Type_contiguous(2, MPI_INT, &expected_type);
  MPI_Type_commit(&expected_type);
  int pair[2] = {1, 2};
  MPI_Allreduce(MPI_IN_PLACE, pair, 1, expected_type, op, WORLD);
  EXPECT(pair[0] == size && pair[1] == 2 * size);
  MPI_Op_free(&op);
  MPI_Type_free(&expected_type);
  EXPECT(op == MPI_OP_NULL && expected_type == MPI_DATATYPE_NULL);

  int ones[size], offsets[size], values[size];
  MPI_Datatype types[size];
  for (int at = 0; at < size; ++at) {
    ones[at] = 1, offsets[at] = at * sizeof(int), values[at] = rank, types[at] = MPI_INT;
  }
  MPI_Request request;
  MPI_Ialltoallw(MPI_IN_PLACE, NULL, NULL, NULL, values, ones, offsets, types, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int at = 0; at < size; ++at) EXPECT(values[at] == at);
}

static void check_communicators(void) {
  MPI_Comm line, graph, host;
  int answer = 0, before = 0, after = 0;
  MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
  MPI_Topo_test(line, &answer);
  EXPECT(answer == MPI_CART && MPI_Comm_f2c(MPI_Comm_c2f(line)) == line);
  MPI_Comm_compare(line, WORLD, &answer);
  MPI_Cart_shift(line, 0, 1, &before, &after);
  EXPECT(answer == MPI_CONGRUENT && before == (rank == 0 ? MPI_PROC_NULL : rank - 1));
  MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &before, &after, &answer);
  EXPECT(!answer);
  MPI_Neighbor_alltoallw(&rank, (int[]){1}, (MPI_Aint[]){0}, (MPI_Datatype[]){MPI_INT}, &answer,
                         (int[]){1}, (MPI_Aint[]){0}, (MPI_Datatype[]){MPI_INT}, graph);
  EXPECT(answer == previous);
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Group group;
  MPI_Comm_group(host, &group);
  MPI_Group_translate_ranks(group, 1, (int[]){MPI_PROC_NULL}, group, &answer);
  EXPECT(answer == MPI_PROC_NULL);

  struct {
    char text[MPI_MAX_OBJECT_NAME], guard;
  } name = {.guard = 'g'};
  char long_name[300] = {0};
  MPI_Comm_set_name(line, memset(long_name, 'x', sizeof long_name - 1));
  MPI_Comm_get_name(line, name.text, &answer);
  EXPECT(answer == MPI_MAX_OBJECT_NAME - 1 && name.text[answer] == '\0' && name.guard == 'g');
  MPI_Comm_free(&line);
  EXPECT(line == MPI_COMM_NULL && MPI_Comm_f2c(MPI_Comm_c2f(WORLD)) == WORLD);
}

static void check_datatypes(void) {
  // 19 is the standard ABI's MPI_DISTRIBUTE_DFLT_DARG.
  const int given[] = {4,
                       0,
                       2,
                       40,
                       40,
                       MPI_DISTRIBUTE_CYCLIC,
                       MPI_DISTRIBUTE_BLOCK,
                       19,
                       MPI_DISTRIBUTE_DFLT_DARG,
                       2,
                       2,
                       MPI_ORDER_FORTRAN};
  MPI_Datatype type, element;
  MPI_Type_create_darray(4, 0, 2, given + 3, given + 5, given + 7, given + 9, given[11], MPI_CHAR,
                         &type);
  int integers[12], unused = 0, combiner = 0, bytes = 0;
  MPI_Type_size(type, &bytes);
  MPI_Type_get_envelope(type, &unused, &unused, &unused, &combiner);
  MPI_Type_get_contents(type, 12, 0, 1, integers, NULL, &element);
  EXPECT(bytes == (19 + 2) * 20 && combiner == MPI_COMBINER_DARRAY && element == MPI_CHAR);
  EXPECT(memcmp(integers, given, sizeof given) == 0);
  MPI_Aint address = 0;
  MPI_Get_address(MPI_IN_PLACE, &address);
  EXPECT(address == (MPI_Aint)MPI_IN_PLACE);
  MPI_Type_size(MPI_DOUBLE_INT, &bytes);
  EXPECT(bytes == 12 && MPI_Type_f2c(MPI_Type_c2f(MPI_2INT)) == MPI_2INT);
}

static int deletions;

static int count_deletion(MPI_Comm comm, int key, void* value, void* state) {
  EXPECT(comm == *(MPI_Comm*)state && key != MPI_KEYVAL_INVALID && value == &deletions);
  ++deletions;
  return MPI_SUCCESS;
}

static void check_attributes(void) {
  int key = 0, is_set = 0, *value = NULL;
  static MPI_Comm dying;
  MPI_Comm original, copy;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &key, &dying);
  MPI_Comm_dup(WORLD, &original);
  MPI_Comm_set_attr(original, key, &deletions);
  MPI_Comm_dup(original, &copy);
  dying = copy;
  MPI_Comm_free(&copy);
  MPI_Comm_free_keyval(&key);
  EXPECT(deletions == 1 && key == MPI_KEYVAL_INVALID);
  MPI_Comm_get_attr(WORLD, MPI_IO, &value, &is_set);
  EXPECT(is_set && *value == MPI_ANY_SOURCE);
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &value, &is_set);
  EXPECT(is_set && *value >= 32767);
}

static int handled_class;

static void note_error(MPI_Comm* comm, int* code, ...) {
  EXPECT(*comm == WORLD);
  handled_class = class_of(*code);
}

static void check_errors(void) {
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(WORLD, &handler);
  EXPECT(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Errhandler_free(&handler);
  EXPECT(class_of(MPI_Bcast(&handler, 1, MPI_BYTE, size, WORLD)) == MPI_ERR_ROOT);
  EXPECT(handled_class == MPI_ERR_ROOT);
  // It is MPI_PROC_NULL in the standard ABI.
  EXPECT(class_of(MPI_Send(NULL, 0, MPI_INT, -3, 0, WORLD)) == MPI_ERR_RANK);

  int added = 0, is_set = 0, length = 0, *last = NULL;
  char text[MPI_MAX_ERROR_STRING];
  MPI_Add_error_class(&added);
  MPI_Add_error_string(added, "our own");
  MPI_Error_string(added, text, &length);
  MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &is_set);
  EXPECT(added > MPI_ERR_LASTCODE && *last >= added && strcmp(text, "our own") == 0);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static int query_request(void* state, MPI_Status* status) {
  status->MPI_SOURCE = MPI_PROC_NULL;
  status->MPI_TAG = MPI_ANY_TAG;
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_SHORT, *(int*)state);
}
static int free_request(void* state) { return *(int*)state = MPI_SUCCESS; }
static int cancel_request(void* state, int is_complete) { return state == NULL && is_complete; }

static void check_generalized_request(void) {
  int elements = 5;
  MPI_Request request;
  MPI_Status status;
  MPI_Grequest_start(query_request, free_request, cancel_request, &elements, &request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, &status);
  EXPECT(status.MPI_SOURCE == MPI_PROC_NULL && count_in(&status, MPI_SHORT) == 5 && elements == 0);
}

static void check_window(void) {
  MPI_Win window;
  int *counter = NULL, *flavor = NULL, is_set = 0;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &counter, &window);
  MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &flavor, &is_set);
  EXPECT(is_set && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
  *counter = 10;
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  MPI_Accumulate(&size, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOSTORE, window);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
  EXPECT(*counter == 10 + size);
  MPI_Win_unlock(rank, window);
  MPI_Win_free(&window);
  EXPECT(window == MPI_WIN_NULL);
}

static void check_file(void) {
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  MPI_File file;
  const int code = MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  EXPECT(class_of(code) == MPI_ERR_NO_SUCH_FILE);
  MPI_File_open(WORLD, "ranks", mode, MPI_INFO_NULL, &file);
  int answer = 0;
  MPI_File_get_amode(file, &answer);
  EXPECT(answer == mode && MPI_File_f2c(MPI_File_c2f(file)) == file);
  MPI_Status status;
  MPI_File_write_at_all(file, rank * sizeof rank, &rank, 1, MPI_INT, &status);
  MPI_File_sync(file);
  MPI_Barrier(WORLD);
  MPI_File_seek(file, -(MPI_Offset)sizeof rank, MPI_SEEK_END);
  MPI_File_read(file, &answer, 1, MPI_INT, MPI_STATUS_IGNORE);
  EXPECT(count_in(&status, MPI_INT) == 1 && answer == size - 1);
  MPI_File_close(&file);
  EXPECT(file == MPI_FILE_NULL);
}

static void check_tools(void) {
  int provided = -1, count = 0, unused = 0, verbosity = -1, binding = -1, scope = -1;
  EXPECT(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED);
  MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided);
  MPI_Datatype type;
  MPI_T_enum values;
  EXPECT(MPI_T_cvar_get_info(0, NULL, &unused, &verbosity, &type, &values, NULL, &count, &binding,
                             &scope) == MPI_SUCCESS);
  EXPECT(verbosity >= MPI_T_VERBOSITY_USER_BASIC && verbosity <= MPI_T_VERBOSITY_MPIDEV_ALL);
  EXPECT(scope >= MPI_T_SCOPE_CONSTANT && scope <= MPI_T_SCOPE_ALL_EQ);
  EXPECT(binding == MPI_T_BIND_NO_OBJECT && MPI_Type_size(type, &unused) == MPI_SUCCESS);
  MPI_T_finalize();
}

int main(int argc, char** argv) {
  int provided = -1, length = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  EXPECT(provided == MPI_THREAD_SERIALIZED);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  check_statuses();
  check_many_requests();
  check_buffered_send();
  check_collectives();
  check_communicators();
  check_datatypes();
  check_attributes();
  check_errors();
  check_generalized_request();
  check_window();
  check_file();
  check_tools();
  char library[MPI_MAX_LIBRARY_VERSION_STRING];
  MPI_Get_library_version(library, &length);
  if (rank == 0) printf("passed on %s\n", strtok(library, " "));
  return MPI_Finalize();
}
