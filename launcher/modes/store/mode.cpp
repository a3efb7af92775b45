// The store's modes are in store/, and are built into a program of their own.
#include "launcher/modes/common/side_program.hpp"

namespace ringrun::detail {

int run_store_serve(CommandLine& command) { hand_over("ringrun-store", "store serve", command); }
int run_store_get(CommandLine& command) { hand_over("ringrun-store", "store get", command); }
int run_store_put(CommandLine& command) { hand_over("ringrun-store", "store put", command); }
int run_store_ls(CommandLine& command) { hand_over("ringrun-store", "store ls", command); }
int run_store_bench(CommandLine& command) { hand_over("ringrun-store", "store bench", command); }
int run_store_bench_worker(CommandLine& command) {
  hand_over("ringrun-store", "store bench-worker", command);
}

}  // namespace ringrun::detail
