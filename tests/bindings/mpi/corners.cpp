// corners NAME serialized|multiple FOLDER: calls from unusual places, and at the limits. Two ranks.
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "expect.hpp"

namespace {

const char* folder = "";

std::string text_of(int code) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  return text;
}

long heap_bytes() {
  const auto info = mallinfo2();
  return static_cast<long>(info.uordblks + info.hblkhd);
}

// Uses all that the libraries keep for a thread. Blocks that are allocated first take the place of
// any such memory that has been freed, and so show a write to it.
void use_thread_state() {
  std::vector<std::string> blocks;
  for (std::size_t bytes = 16; bytes < 1024; bytes += 8) blocks.emplace_back(bytes, 'x');
  std::vector<MPI_Request> requests(64, MPI_REQUEST_NULL);
  const int two[2] = {};
  int one = 0;
  int index = 0;
  MPI_Isend(two, 2, MPI_INT, rank, 0, world, &requests[5]);
  const int code = MPI_Recv(&one, 1, MPI_INT, rank, 0, world, MPI_STATUS_IGNORE);
  EXPECT(text_of(code).starts_with("MPI_Recv: a message of 8 bytes"));
  MPI_Waitany(64, requests.data(), &index, MPI_STATUS_IGNORE);
  EXPECT(index == 5);
  for (const std::string& block : blocks) EXPECT(block == std::string(block.size(), 'x'));
}

void finish() {
  MPI_Finalize();
  if (rank == 0) std::puts("passed");
}

struct AtDestruction {
  void (*action)() = nullptr;
  ~AtDestruction() {
    if (action != nullptr) action();
  }
} after_main;

void calls_after_main() {
  use_thread_state();
  std::atexit(use_thread_state);
  after_main.action = [] {
    use_thread_state();
    MPI_Barrier(world);
    finish();
  };
}

void threads_that_end() {
  pthread_key_t key;
  use_thread_state();  // so that the libraries' keys are older, and their destructors run first
  pthread_key_create(&key, [](void*) { use_thread_state(); });
  const auto run_threads = [&key] {
    for (int thread = 0; thread < 100; ++thread) {
      std::thread([&key] {
        thread_local const AtDestruction older_than_the_librarys{use_thread_state};
        use_thread_state();
        if (pthread_setspecific(key, &key) != 0) std::abort();
      }).join();
    }
    return heap_bytes();
  };
  // The control thread allocates too, now and then, but a leak would show in every round.
  bool is_steady = false;
  for (long before = run_threads(), round = 0; round < 5 && !is_steady; ++round) {
    const long after = run_threads();
    is_steady = after - std::exchange(before, after) < 1600;
  }
  EXPECT(is_steady);
}

MPI_Request pending = MPI_REQUEST_NULL;
MPI_Comm duplicate = MPI_COMM_NULL;
int operator_calls = 0;

void add_with_calls(void* left, void* right, int* count, MPI_Datatype* /*type*/) {
  ++operator_calls;
  int number = 0;
  void* memory = nullptr;
  EXPECT(MPI_Comm_size(MPI_COMM_SELF, &number) == MPI_SUCCESS && number == 1);
  EXPECT(MPI_Alloc_mem(64, MPI_INFO_NULL, &memory) == MPI_SUCCESS);
  EXPECT(MPI_Free_mem(memory) == MPI_SUCCESS);
  EXPECT(MPI_Reduce_local(left, right, *count, MPI_INT, MPI_SUM) == MPI_SUCCESS);

  const auto is_refused = [](int code) {
    return code == MPI_ERR_OTHER && text_of(code).find("only local calls") != std::string::npos;
  };
  EXPECT(is_refused(MPI_Barrier(world)));
  EXPECT(is_refused(MPI_Send(&number, 1, MPI_INT, rank, 1, world)));
  EXPECT(is_refused(MPI_Wait(&pending, MPI_STATUS_IGNORE)));
  EXPECT(is_refused(MPI_Request_free(&pending)));
  EXPECT(is_refused(MPI_Comm_free(&duplicate)));
  EXPECT(is_refused(MPI_Buffer_detach(&memory, &number)));
  EXPECT(is_refused(MPI_Finalize()));
}

void calls_in_an_operator() {
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(add_with_calls, 1, &op);
  MPI_Comm_dup(world, &duplicate);
  int received = -1;
  MPI_Irecv(&received, 1, MPI_INT, rank, 1, world, &pending);
  int sum = rank + 1;
  EXPECT(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, world) == MPI_SUCCESS && sum == 3);
  MPI_Allreduce(MPI_IN_PLACE, &operator_calls, 1, MPI_INT, MPI_SUM, duplicate);
  EXPECT(operator_calls > 0);
  MPI_Send(&sum, 1, MPI_INT, rank, 1, world);
  EXPECT(MPI_Wait(&pending, MPI_STATUS_IGNORE) == MPI_SUCCESS && received == 3);
  EXPECT(MPI_Comm_free(&duplicate) == MPI_SUCCESS);
}

// After the detach, the sender makes no call until the receiver has made a file.
void detach_after(int messages, int bytes) {
  const std::string flag = folder + std::string("/received-") + std::to_string(messages);
  std::vector<char> data(bytes, rank == 0 ? 'x' : ' ');
  if (rank == 1) {
    usleep(50'000);
    for (int message = 0; message < messages; ++message) {
      MPI_Recv(data.data(), bytes, MPI_CHAR, 0, 0, world, MPI_STATUS_IGNORE);
    }
    EXPECT(data.back() == 'x' && std::ofstream(flag).good());
    return;
  }
  int room_bytes = messages * (bytes + MPI_BSEND_OVERHEAD);
  std::vector<char> room(room_bytes);
  MPI_Buffer_attach(room.data(), room_bytes);
  for (int message = 0; message < messages; ++message) {
    MPI_Bsend(data.data(), bytes, MPI_CHAR, 1, 0, world);
  }
  void* address = nullptr;
  MPI_Buffer_detach(&address, &room_bytes);
  for (int tick = 0; tick < 6000 && !std::filesystem::exists(flag); ++tick) usleep(5000);
  EXPECT(std::filesystem::exists(flag));
}

void delivered_copies_are_freed() {
  constexpr int kBytes = 1 << 20;
  std::vector<char> data(kBytes);
  std::vector<char> room(kBytes + MPI_BSEND_OVERHEAD);
  MPI_Buffer_attach(room.data(), static_cast<int>(room.size()));
  const long before = heap_bytes();
  for (int message = 0; message < 12; ++message) {
    MPI_Bsend(data.data(), kBytes, MPI_CHAR, rank, 0, world);
    MPI_Recv(data.data(), kBytes, MPI_CHAR, rank, 0, world, MPI_STATUS_IGNORE);
  }
  EXPECT(heap_bytes() - before < 4L * kBytes);
}

void buffered_sends() {
  detach_after(1, 1'000'000);
  detach_after(6000, 8);
  delivered_copies_are_freed();
}

constexpr int kMostDepth = 100'000;

// Level n has the ints 0, 2, ... 2n.
void a_type_that_grows_at_each_level() {
  MPI_Datatype type = MPI_INT;
  for (int level = 1; level <= kMostDepth; ++level) {
    const int lengths[] = {1, 1};
    const MPI_Aint offsets[] = {0, MPI_Aint{8} * level};
    MPI_Datatype parts[] = {type, MPI_INT};
    EXPECT(MPI_Type_create_struct(2, lengths, offsets, parts, &type) == MPI_SUCCESS);
    if (level > 1) MPI_Type_free(&parts[0]);
  }
  MPI_Datatype too_deep = MPI_DATATYPE_NULL;
  const int code = MPI_Type_dup(type, &too_deep);
  EXPECT(code == MPI_ERR_TYPE && text_of(code).find("at most 100000 deep") != std::string::npos);

  MPI_Type_commit(&type);
  std::vector<int> spread(2 * kMostDepth + 1, -1);
  std::vector<int> packed(kMostDepth + 1);
  for (int index = 0; index <= kMostDepth; ++index) packed[index] = index;
  MPI_Status status;
  MPI_Sendrecv(packed.data(), kMostDepth, MPI_INT, rank, 0, spread.data(), 1, type, rank, 0, world,
               &status);
  int elements = 0;
  MPI_Get_elements(&status, type, &elements);
  EXPECT(elements == kMostDepth && spread.back() == -1);
  for (int index = 0; index < 2 * kMostDepth; ++index) {
    EXPECT(spread[index] == (index % 2 == 0 ? index / 2 : -1));
  }
  MPI_Sendrecv(spread.data(), 1, type, rank, 0, packed.data(), kMostDepth + 1, MPI_INT, rank, 0,
               world, &status);
  EXPECT(packed[7] == 7 && packed.back() == -1);
  MPI_Sendrecv(packed.data(), 1, MPI_INT, rank, 0, spread.data(), 1, type, rank, 0, world, &status);
  MPI_Get_elements(&status, type, &elements);
  EXPECT(elements == 1);
  MPI_Type_free(&type);
}

// A step for each level of each element would take hours.
void many_elements_of_a_much_wrapped_type() {
  constexpr int kCount = 200'000;
  MPI_Datatype type = every_other_int(2);
  for (int level = 2; level <= kMostDepth; ++level) {
    MPI_Datatype inner = type;
    EXPECT(MPI_Type_contiguous(1, inner, &type) == MPI_SUCCESS);
    MPI_Type_free(&inner);
  }
  MPI_Type_commit(&type);
  std::vector<int> spread(3 * std::size_t{kCount});
  std::vector<int> packed(2 * std::size_t{kCount});
  for (int index = 0; index < 3 * kCount; ++index) spread[index] = index;
  int position = 0;
  MPI_Pack(spread.data(), kCount, type, packed.data(), 8 * kCount, &position, world);
  for (int index = 0; index < 2 * kCount; ++index) {
    EXPECT(packed[index] == index / 2 * 3 + index % 2 * 2);
  }
  MPI_Type_free(&type);
}

void deep_types() {
  // On a small stack, where even a few bytes for each level would not fit.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{256} << 10);
  const auto check = [](void*) -> void* {
    rank == 0 ? a_type_that_grows_at_each_level() : many_elements_of_a_much_wrapped_type();
    return nullptr;
  };
  pthread_t thread;
  EXPECT(pthread_create(&thread, &attributes, check, nullptr) == 0);
  pthread_join(thread, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases{{"calls_after_main", calls_after_main},
                                                {"threads_that_end", threads_that_end},
                                                {"calls_in_an_operator", calls_in_an_operator},
                                                {"buffered_sends", buffered_sends},
                                                {"deep_types", deep_types}};
  if (argc != 4) return 2;
  folder = argv[3];
  int level = std::strcmp(argv[2], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
  MPI_Init_thread(&argc, &argv, level, &level);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  cases.at(argv[1])();
  if (after_main.action == nullptr) finish();
}
