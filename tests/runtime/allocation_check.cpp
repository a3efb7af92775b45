// Fails if small calls allocate once their plans are made. It replaces malloc to count.
#include <cstdio>
#include <ringrun/ringrun.hpp>

namespace {
thread_local long allocations = 0;  // the control thread's are none of the caller's business
}

#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* memory, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept { return ++allocations, __libc_malloc(bytes); }
void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return ++allocations, __libc_calloc(count, bytes);
}
void* realloc(void* memory, std::size_t bytes) noexcept {
  return ++allocations, __libc_realloc(memory, bytes);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return ++allocations, __libc_memalign(alignment, bytes);
}
}
#pragma GCC visibility pop

int main() {
  ringrun::Runtime runtime;
  const ringrun::Communicator world = runtime.world();
  const long before_duplicate = allocations;
  const ringrun::Communicator copy = world.duplicate();
  if (allocations == before_duplicate) {
    std::fputs("the library's allocations are not being counted\n", stderr);
    return 1;
  }

  const std::size_t ranks = world.size();
  std::vector<double> input(128 * ranks);
  std::vector<double> output(128 * ranks);
  bool is_clean = true;
  const auto check = [&](const char* name, const auto& call) {
    // The barrier keeps a rank from running ahead, which would make its peers queue its data.
    const auto repeat = [&](int times) {
      for (int time = 0; time < times; ++time) {
        call();
        world.barrier();
      }
    };
    repeat(200);
    const long before = allocations;
    repeat(300);
    if (allocations == before) return;
    std::fprintf(stderr, "300 calls of %s allocated %ld times\n", name, allocations - before);
    is_clean = false;
  };
  for (const std::size_t count : {1, 128}) {
    const auto in = std::span(input).first(count);
    const auto out = std::span(output).first(count);
    const auto all_in = std::span(input).first(count * ranks);
    const auto all_out = std::span(output).first(count * ranks);
    check("all_reduce", [&] { world.all_reduce(in, out, ringrun::Op::sum); });
    check("all_reduce in place", [&] { copy.all_reduce(out, ringrun::Op::max); });
    check("started all_reduce",
          [&] { world.start().all_reduce(in, out, ringrun::Op::sum).wait(); });
    check("reduce", [&] { world.reduce(in, out, ringrun::Op::sum, 0); });
    check("reduce_scatter", [&] { world.reduce_scatter(all_in, out, ringrun::Op::sum); });
    check("broadcast", [&] { world.broadcast(out, 0); });
    check("all_gather", [&] { world.all_gather(in, all_out); });
    check("all_to_all", [&] { world.all_to_all(all_in, all_out); });
    check("send and recv", [&] {
      ringrun::Request receiving = world.start().recv(out);
      world.barrier();
      world.send(in, (world.rank() + 1) % world.size());
      receiving.wait();
    });
  }
  return is_clean ? 0 : 1;
}
