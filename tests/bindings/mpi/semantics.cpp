// semantics [threads]: what the standard promises, on any number of ranks. MPICH passes it too.
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "expect.hpp"

namespace {

bool cleaned_up = false;

int clean_up(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  int finalized = 1;
  MPI_Finalized(&finalized);
  cleaned_up = finalized == 0;
  return MPI_Barrier(MPI_COMM_WORLD);
}

void check_environment(int level) {
  int flag = 0;
  MPI_Query_thread(&flag);
  EXPECT(flag == level);
  MPI_Is_thread_main(&flag);
  EXPECT(flag == 1);
  char name[MPI_MAX_PROCESSOR_NAME];
  int length = 0;
  MPI_Get_processor_name(name, &length);
  EXPECT(length > 0 && length == static_cast<int>(std::strlen(name)));
  const double before = MPI_Wtime();
  EXPECT(MPI_Wtick() > 0 && MPI_Wtime() >= before);

  constexpr int kCount = 100000;
  double* memory = nullptr;
  MPI_Alloc_mem(2 * kCount * sizeof(double), MPI_INFO_NULL, &memory);
  for (int index = 0; index < kCount; ++index) memory[index] = index;
  MPI_Allreduce(memory, memory + kCount, kCount, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  for (int index = 0; index < kCount; ++index) EXPECT(memory[kCount + index] == index * size);
  MPI_Free_mem(memory);
  MPI_Alloc_mem(0, MPI_INFO_NULL, &memory);
  MPI_Free_mem(memory);

  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_minimum_memory_alignment", "2097152");
  for (const MPI_Aint bytes : {8, 3000000}) {
    MPI_Alloc_mem(bytes, info, &memory);
    EXPECT(reinterpret_cast<std::uintptr_t>(memory) % 2097152 == 0);
    MPI_Free_mem(memory);
  }
  MPI_Info_free(&info);
}

}  // namespace

int main(int argc, char** argv) {
  int flag = 1;
  MPI_Initialized(&flag);
  EXPECT(flag == 0);
  const int level = argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
  MPI_Init_thread(&argc, &argv, level, &flag);
  EXPECT(flag == level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  check_environment(level);
  check_messages();
  check_datatypes();
  check_communicators();
  check_errors();
  if (level == MPI_THREAD_MULTIPLE) check_threads();

  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_free_keyval(&key);
  MPI_Finalize();
  MPI_Finalized(&flag);
  if (rank == 0) std::puts("passed");
  return flag == 1 && cleaned_up ? 0 : 1;
}
