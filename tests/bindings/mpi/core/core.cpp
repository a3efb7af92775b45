// core [pass_on|late]: the objects that need no communication.
#include <pthread.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "../expect.hpp"

namespace {

bool text_has(int code, const char* part) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  return std::strstr(text, part) != nullptr && length == static_cast<int>(std::strlen(text));
}

void* as_value(std::intptr_t number) { return reinterpret_cast<void*>(number); }

std::intptr_t deleted_digits = 0;
int deletion_result = MPI_SUCCESS;

int note_deletion(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*state*/) {
  deleted_digits = 10 * deleted_digits + reinterpret_cast<std::intptr_t>(value);
  return deletion_result;
}

int delete_again(MPI_Comm comm, int key, void* value, void* state) {
  MPI_Comm_delete_attr(comm, key);
  return note_deletion(comm, key, value, state);
}

void attributes_go_newest_first_and_once() {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  int keys[3];
  for (int index = 0; index < 3; ++index) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, index == 1 ? delete_again : note_deletion,
                           &keys[index], nullptr);
    MPI_Comm_set_attr(comm, keys[index], as_value(index + 1));
  }
  MPI_Comm_set_attr(comm, keys[0], as_value(4));
  deletion_result = MPI_ERR_NAME;
  EXPECT(MPI_Comm_free(&comm) == MPI_ERR_NAME && comm != MPI_COMM_NULL);
  deletion_result = MPI_SUCCESS;
  for (int& key : keys) MPI_Comm_free_keyval(&key);
  MPI_Comm_free(&comm);
  EXPECT(deleted_digits == 14432);
}

int fail_on_rank_zero(MPI_Comm /*comm*/, int /*key*/, void* /*state*/, void* /*value*/,
                      void* /*copy*/, int* keep) {
  *keep = 0;
  return rank == 0 ? MPI_ERR_QUOTA : MPI_SUCCESS;
}

void a_copy_that_fails_on_one_rank_spares_the_others() {
  int copied = 0;
  int failing = 0;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &copied, nullptr);
  MPI_Comm_create_keyval(fail_on_rank_zero, MPI_COMM_NULL_DELETE_FN, &failing, nullptr);
  MPI_Comm_set_attr(world, copied, as_value(7));
  MPI_Comm_set_attr(world, failing, nullptr);
  deleted_digits = 0;
  MPI_Comm copy = world;
  EXPECT(MPI_Comm_dup(world, &copy) == (rank == 0 ? MPI_ERR_QUOTA : MPI_SUCCESS));
  EXPECT((copy == MPI_COMM_NULL) == (rank == 0));
  if (rank != 0) MPI_Comm_free(&copy);
  EXPECT(deleted_digits == 7 && MPI_Barrier(world) == MPI_SUCCESS);
  for (int* key : {&copied, &failing}) {
    MPI_Comm_delete_attr(world, *key);
    MPI_Comm_free_keyval(key);
  }
}

void keys_serve_one_kind_of_object() {
  int key = 0;
  void* value = nullptr;
  int found = 0;
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &key, nullptr);
  EXPECT(MPI_Comm_get_attr(world, key, &value, &found) == MPI_ERR_KEYVAL);
  EXPECT(MPI_Comm_free_keyval(&key) == MPI_ERR_KEYVAL);
  EXPECT(MPI_Type_free_keyval(&key) == MPI_SUCCESS && key == MPI_KEYVAL_INVALID);
  EXPECT(MPI_Comm_set_attr(world, MPI_TAG_UB, nullptr) == MPI_ERR_KEYVAL);
}

void a_programs_codes_come_and_go_in_order() {
  int error_class = 0;
  int code = 0;
  MPI_Add_error_class(&error_class);
  MPI_Add_error_code(error_class, &code);
  MPI_Add_error_string(code, "out of cheese");
  EXPECT(error_class > MPI_ERR_LASTCODE && class_of(code) == error_class);
  EXPECT(text_has(code, "out of cheese"));
  int* last = nullptr;
  int found = 0;
  MPI_Comm_get_attr(world, MPI_LASTUSEDCODE, &last, &found);
  EXPECT(*last >= error_class);
  EXPECT(MPI_Remove_error_class(error_class) != MPI_SUCCESS);
  EXPECT(MPI_Remove_error_code(code) != MPI_SUCCESS);
  EXPECT(MPI_Remove_error_string(code) == MPI_SUCCESS);
  EXPECT(MPI_Remove_error_string(code) != MPI_SUCCESS);
  EXPECT(MPI_Remove_error_code(code) == MPI_SUCCESS);
  EXPECT(MPI_Remove_error_class(error_class) == MPI_SUCCESS);
  EXPECT(MPI_Error_class(code, &found) == MPI_ERR_ARG && *last == MPI_ERR_LASTCODE);
}

void every_class_has_a_text() {
  for (int code = MPI_ERR_BUFFER; code <= MPI_ERR_ABI; ++code)
    EXPECT(class_of(code) == code && text_has(code, " (MPI_ERR_"));
  for (int code = MPI_T_ERR_CANNOT_INIT; code <= MPI_T_ERR_PVAR_NO_ATOMIC; ++code)
    EXPECT(class_of(code) == code && text_has(code, " (MPI_T_ERR_"));
  EXPECT(text_has(MPI_ERR_NO_SPACE, "the disk is full (MPI_ERR_NO_SPACE)"));
}

MPI_Comm handled = MPI_COMM_NULL;

void note_handled(MPI_Comm* comm, int* /*code*/, ...) { handled = *comm; }

void an_error_without_an_object_goes_to_self_once_that_has_a_handler() {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(note_handled, &handler);
  MPI_Session session;
  EXPECT(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
  EXPECT(MPI_Session_set_errhandler(session, handler) == MPI_ERR_ERRHANDLER);
  MPI_Session_finalize(&session);
  int count = 0;
  for (const MPI_Comm comm : {world, MPI_COMM_SELF}) {
    MPI_Comm_set_errhandler(comm, handler);
    EXPECT(MPI_Group_size(MPI_GROUP_NULL, &count) == MPI_ERR_GROUP && handled == comm);
  }
  MPI_Errhandler_free(&handler);
  for (const MPI_Comm comm : {world, MPI_COMM_SELF})
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
}

void groups_in_any_order_translate_ranks() {
  MPI_Group all;
  MPI_Group mixed;
  MPI_Group rest;
  MPI_Comm_group(world, &all);
  int ranges[2][3] = {{3, 0, -2}, {2, 2, 1}};
  MPI_Group_range_incl(all, 2, ranges, &mixed);
  MPI_Group_range_excl(all, 2, ranges, &rest);
  const int ranks[] = {0, 1, 2, 3, 4};
  const int in_mixed[] = {MPI_UNDEFINED, 1, 2, 0, MPI_UNDEFINED};
  const int in_rest[] = {0, MPI_UNDEFINED, MPI_UNDEFINED, MPI_UNDEFINED, 1};
  int translated[5];
  MPI_Group_translate_ranks(all, 5, ranks, mixed, translated);
  EXPECT(std::memcmp(translated, in_mixed, sizeof in_mixed) == 0);
  MPI_Group_rank(rest, translated);
  EXPECT(translated[0] == in_rest[rank]);
  MPI_Group_translate_ranks(all, 1, ranks, MPI_GROUP_EMPTY, translated);
  EXPECT(translated[0] == MPI_UNDEFINED);
  const int twice[] = {1, 1};
  MPI_Group wrong;
  EXPECT(MPI_Group_incl(all, 2, twice, &wrong) == MPI_ERR_RANK);
  EXPECT(MPI_Group_translate_ranks(rest, 3, ranks, all, translated) == MPI_ERR_RANK);
  for (MPI_Group* group : {&all, &mixed, &rest}) MPI_Group_free(group);
}

constexpr int kKeysPerThread = 300;
MPI_Info shared_info;

void* add_keys(void* prefix) {
  for (int number = 0; number < kKeysPerThread; ++number) {
    char key[16];
    std::snprintf(key, sizeof key, "%s%d", static_cast<const char*>(prefix), number);
    MPI_Info_set(shared_info, key, key);
  }
  return nullptr;
}

void threads_share_an_info_object() {
  char prefixes[2][2] = {"a", "b"};
  MPI_Info_create(&shared_info);
  pthread_t other;
  pthread_create(&other, nullptr, add_keys, prefixes[0]);
  add_keys(prefixes[1]);
  pthread_join(other, nullptr);
  int count = 0;
  MPI_Info_get_nkeys(shared_info, &count);
  EXPECT(count == 2 * kKeysPerThread);
  char value[3];
  int length = sizeof value;
  MPI_Info_get_string(shared_info, "a299", &length, value, &count);
  EXPECT(count == 1 && length == 5 && std::strcmp(value, "a2") == 0);
  EXPECT(MPI_Info_delete(shared_info, "c") == MPI_ERR_INFO_NOKEY);
  EXPECT(MPI_Info_set(shared_info, "", "c") == MPI_ERR_INFO_KEY);
  MPI_Info_free(&shared_info);
}

void integer_handles_are_stable_and_distinct() {
  constexpr int kCount = 20000;
  static MPI_Info infos[kCount];
  static int numbers[kCount];
  for (int index = 0; index < kCount; ++index) {
    MPI_Info_create(&infos[index]);
    numbers[index] = MPI_Info_toint(infos[index]);
  }
  for (int index = 0; index < kCount; ++index) {
    EXPECT(MPI_Info_fromint(numbers[index]) == infos[index]);
    EXPECT(MPI_Info_toint(infos[index]) == numbers[index]);
    MPI_Info_free(&infos[index]);
  }
  int count = 0;
  EXPECT(MPI_Info_get_nkeys(MPI_Info_fromint(numbers[0]), &count) == MPI_ERR_INFO);
  EXPECT(MPI_Comm_fromint(MPI_Comm_toint(world)) == world);
}

void pass_an_error_on() {
  MPI_Group all;
  MPI_Comm_group(world, &all);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
  const int outside = 7;
  MPI_Comm_call_errhandler(world, MPI_Group_incl(all, 1, &outside, &all));
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  if (argc > 1) {
    if (std::strcmp(argv[1], "pass_on") == 0) pass_an_error_on();
    MPI_Finalize();
    MPI_Barrier(world);
    return 0;
  }
  every_class_has_a_text();
  an_error_without_an_object_goes_to_self_once_that_has_a_handler();
  attributes_go_newest_first_and_once();
  a_copy_that_fails_on_one_rank_spares_the_others();
  keys_serve_one_kind_of_object();
  a_programs_codes_come_and_go_in_order();
  groups_in_any_order_translate_ranks();
  threads_share_an_info_object();
  integer_handles_are_stable_and_distinct();
  if (MPI_Finalize() == MPI_SUCCESS && rank == 0) std::puts("passed");
}
