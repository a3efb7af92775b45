// The last rank leaves without finalizing, and the others go on with the C++ API.
#include <cstdio>
#include <cstdlib>
#include <ringrun/ringrun.hpp>

template <typename Call>
void print_error_of(Call call) {
  try {
    call();
  } catch (const ringrun::Error& error) {
    std::printf("code %d, culprit %d, recoverable %d\n", static_cast<int>(error.code()),
                error.culprit(), error.is_recoverable() ? 1 : 0);
  }
}

int main() {
  ringrun::Runtime runtime;
  const ringrun::Communicator& world = runtime.world();
  if (world.rank() == world.size() - 1) std::_Exit(0);
  print_error_of([&] { world.barrier(); });
  const int flags = world.agree(~(1 << world.rank()));
  world.revoke();
  print_error_of([&] { world.barrier(); });
  const ringrun::Communicator survivors = world.shrink();
  survivors.barrier();
  std::printf("%d survivors agreed on %d\n", survivors.size(), ~flags);
}
