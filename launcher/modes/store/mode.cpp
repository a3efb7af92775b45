#include "launcher/modes/common/mode.hpp"
#include "launcher/modes/store/shared.hpp"

int main(int argc, char** argv) {
  using namespace ringrun::detail;
  static constexpr Mode kModes[] = {
      {"store serve", "Serve a folder as S3, with an RDMA data path", store::run_serve},
      {"store get", "Read an object into a file, or many into a folder", store::run_get},
      {"store put", "Write a file as an object, or a folder as many", store::run_put},
      {"store ls", "List buckets or objects", store::run_ls},
      {"store rm", "Delete an object, or a folder of them", store::run_rm},
      {"store bench", "Measure the HTTP and RDMA paths beside a POSIX read", store::run_bench},
      {"store bench-worker", "", store::run_bench_worker},
  };
  const int status = run_side_program(kModes, argc, argv);
  if (status != 0) store::reraise_interruption();
  return status;
}
