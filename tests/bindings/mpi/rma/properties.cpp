// What a window says of itself, and what it costs.
#include <cstdint>
#include <fstream>
#include <string>

#include "tests/bindings/mpi/rma/cases.hpp"

namespace {

template <typename Value>
Value attribute_of(MPI_Win window, int key) {
  Value value{};
  int is_set = 0;
  MPI_Win_get_attr(window, key, &value, &is_set);
  EXPECT(is_set == 1);
  return value;
}

std::string hint_of(MPI_Win window, const char* key) {
  MPI_Info info = MPI_INFO_NULL;
  char value[100] = "";
  int length = sizeof value;
  int is_set = 0;
  MPI_Win_get_info(window, &info);
  MPI_Info_get_string(info, key, &length, value, &is_set);
  MPI_Info_free(&info);
  return value;
}

MPI_Info info_with(const char* key, const char* value) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  return info;
}

int note_deletion(MPI_Win /*window*/, int /*key*/, void* value, void* /*state*/) {
  ++*static_cast<int*>(value);
  return MPI_SUCCESS;
}

void check_descriptions(Flavor flavor) {
  int deletions = 0;
  int key = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, &key, nullptr);
  {
    const IntWindow window(flavor, 3 + rank);
    const bool is_dynamic = flavor == Flavor::dynamic;
    const int flavors[]{MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                        MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC};
    EXPECT(*attribute_of<int*>(window, MPI_WIN_CREATE_FLAVOR) == flavors[static_cast<int>(flavor)]);
    EXPECT(attribute_of<int*>(window, MPI_WIN_BASE) == (is_dynamic ? nullptr : window.ints()));
    EXPECT(*attribute_of<MPI_Aint*>(window, MPI_WIN_SIZE) == (is_dynamic ? 0 : 4 * (3 + rank)));
    EXPECT(*attribute_of<int*>(window, MPI_WIN_DISP_UNIT) == (is_dynamic ? 1 : 4));
    EXPECT(*attribute_of<int*>(window, MPI_WIN_MODEL) == MPI_WIN_UNIFIED);
    MPI_Win_set_attr(window, key, &deletions);
    EXPECT(attribute_of<int*>(window, key) == &deletions);

    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    MPI_Win_set_name(window, "grid");
    MPI_Win_get_name(window, name, &length);
    EXPECT(std::string(name, length) == "grid");

    EXPECT(hint_of(window, "no_locks") == "false");
    MPI_Info info = info_with("no_locks", "true");
    MPI_Info_set(info, "unheard_of", "1");
    MPI_Win_set_info(window, info);
    MPI_Info_free(&info);
    EXPECT(hint_of(window, "no_locks") == "true" && hint_of(window, "unheard_of").empty());
  }
  EXPECT(deletions == 1);
  MPI_Win_free_keyval(&key);
}

// The ranks are in reverse, and the first has no memory.
void check_sharing(const char* is_noncontiguous) {
  MPI_Comm host = MPI_COMM_NULL;
  int member = 0;
  int members = 0;
  MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &member);
  MPI_Comm_size(host, &members);
  MPI_Info info = info_with("alloc_shared_noncontig", is_noncontiguous);
  MPI_Win window = MPI_WIN_NULL;
  char* own = nullptr;
  MPI_Win_allocate_shared(member, 1 + member, info, host, &own, &window);
  std::fill_n(own, member, static_cast<char>(member));
  MPI_Win_fence(0, window);
  MPI_Aint bytes = 0;
  int unit = 0;
  char* next = nullptr;
  MPI_Win_shared_query(window, MPI_PROC_NULL, &bytes, &unit, &next);
  EXPECT(bytes == (members > 1 ? 1 : 0));
  for (int other = 1; other < members; ++other) {
    char* part = nullptr;
    MPI_Win_shared_query(window, other, &bytes, &unit, &part);
    EXPECT(bytes == other && unit == 1 + other && part[other - 1] == other);
    EXPECT(part == next || (other > 1 && hint_of(window, "alloc_shared_noncontig") == "true"));
    next = part + bytes;
  }
  MPI_Win_free(&window);
  MPI_Info_free(&info);
  MPI_Comm_free(&host);
}

// A group names processes, whatever their ranks in the window.
void check_reversed_ranks() {
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(world, 0, -rank, &reversed);
  MPI_Info info = info_with("mpi_minimum_memory_alignment", "65536");
  MPI_Win window = MPI_WIN_NULL;
  int* received = nullptr;
  MPI_Win_allocate(sizeof(int), 1, info, reversed, &received, &window);
  EXPECT(reinterpret_cast<std::uintptr_t>(received) % 65536 == 0);
  MPI_Group members = MPI_GROUP_NULL, origin = MPI_GROUP_NULL, target = MPI_GROUP_NULL;
  const int origin_rank = size - 1 - previous_rank();
  const int target_rank = size - 1 - next_rank();
  MPI_Win_get_group(window, &members);
  MPI_Group_incl(members, 1, &origin_rank, &origin);
  MPI_Group_incl(members, 1, &target_rank, &target);
  for (const int assertion : {0, int{MPI_MODE_NOCHECK}, 0}) {
    *received = -1;
    MPI_Win_post(origin, assertion, window);
    if (assertion != 0) MPI_Barrier(world);
    MPI_Win_start(target, assertion, window);
    MPI_Put(&rank, 1, MPI_INT, target_rank, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    EXPECT(*received == previous_rank());
  }
  for (MPI_Group* group : {&members, &origin, &target}) MPI_Group_free(group);
  MPI_Win_free(&window);
  MPI_Info_free(&info);
  MPI_Comm_free(&reversed);
}

long process_status(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field + ":") {
  }
  long value = 0;
  status >> value;
  return value;
}

long count_mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

void make_and_free_windows(const std::vector<Flavor>& flavors, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    for (const Flavor flavor : flavors) {
      const IntWindow window(flavor, round % 2 == 0 ? 300'000 : 10);
      const int target = next_rank();
      MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
      MPI_Put(&rank, 1, MPI_INT, target, window.at(target, 0), 1, MPI_INT, window);
      MPI_Win_unlock(target, window);
    }
  }
}

// 16 MiB of data go each way, and are never packed whole.
void check_strided_memory() {
  constexpr int kBlocks = 1 << 16;
  constexpr int kBlockInts = 64;
  constexpr int kInts = kBlocks * (kBlockInts + 1);
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(kBlocks, kBlockInts, kBlockInts + 1, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  const IntWindow window(Flavor::create, kInts);
  const std::vector<int> ones(kInts, 1);
  std::vector<int> found(kInts);
  const long peak_kib = process_status("VmHWM");
  MPI_Win_fence(0, window);
  MPI_Put(ones.data(), 1, strided, next_rank(), 0, 1, strided, window);
  MPI_Win_fence(0, window);
  MPI_Get_accumulate(ones.data(), 1, strided, found.data(), 1, strided, next_rank(), 0, 1, strided,
                     MPI_SUM, window);
  MPI_Win_fence(0, window);
  EXPECT(process_status("VmHWM") - peak_kib < 8 << 10);
  EXPECT(found[kInts - 2] == 1 && window.ints()[kInts - 2] == 2 && window.ints()[kInts - 1] == 0);
  MPI_Type_free(&strided);
}

}  // namespace

void check_properties() {
  for (const Flavor flavor : all_flavors()) check_descriptions(flavor);
  check_sharing("false");
  check_sharing("true");
  check_reversed_ranks();
}

void check_that_no_thread_starts() {
  const long threads = process_status("Threads");
  const IntWindow allocated(Flavor::allocate, 1);
  const IntWindow created(Flavor::create_on_alloc_mem, 1);
  const IntWindow shared(Flavor::shared, 1);
  EXPECT(process_status("Threads") == threads);
}

void check_resources() {
  const std::vector<Flavor> flavors = all_flavors();
  make_and_free_windows(flavors, 4);
  const long mappings = count_mappings();
  const long resident_kib = process_status("VmRSS");
  make_and_free_windows(flavors, 30);
  EXPECT(count_mappings() < mappings + 20 && process_status("VmRSS") < resident_kib + (4 << 10));
  check_strided_memory();
}
