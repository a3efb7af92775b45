// ringcxx all_reduce.cpp -o all_reduce && ringrun -np 4 ./all_reduce
// NOLINTBEGIN(bugprone-integer-division): n (n - 1) is even.
#include <ringrun/ringrun.hpp>
#include <vector>

int main() {
  ringrun::Runtime runtime;  // joins the job; with no launcher, a job of one
  auto world = runtime.world();
  std::vector<double> gradient(65536, world.rank());
  world.all_reduce(std::span{gradient}, ringrun::Op::sum);  // in place; throws ringrun::Error
  return gradient[0] == world.size() * (world.size() - 1) / 2 ? 0 : 1;
}
// NOLINTEND(bugprone-integer-division)
