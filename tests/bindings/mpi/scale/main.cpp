// mpi_scale CASE ARGUMENT
#include <map>
#include <vector>

#include "cases.hpp"

namespace {

auto& all_cases() {
  static std::map<std::string_view, void (*)(const std::string&)> cases;
  return cases;
}

}  // namespace

Case::Case(std::string_view name, void (*run)(const std::string&)) { all_cases()[name] = run; }

void all_to_all(int block_bytes, MPI_Comm comm) {
  const std::vector<char> out(std::size_t(block_bytes) * size, char(rank));
  std::vector<char> in(out.size());
  MPI_Alltoall(out.data(), block_bytes, MPI_CHAR, in.data(), block_bytes, MPI_CHAR, comm);
  for (int peer = 0; peer < size; ++peer) EXPECT(in[std::size_t(peer) * block_bytes] == char(peer));
}

int main(int argc, char** argv) {
  if (argc != 3 || !all_cases().contains(argv[1])) return 2;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  all_cases()[argv[1]](argv[2]);
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (is_finalized == 0) MPI_Finalize();
}
