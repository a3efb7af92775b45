// Each rank loads its shard of a data set straight into its own memory, and saves a checkpoint.
//
// The data set is the object BUCKET/samples.f32, an array of floats. The "model" is their mean, and
// a rank's checkpoint is its shard with that taken off. The keys and the endpoint come from
// AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL.
//
// ringcxx -O2 checkpoint.cpp -lringrun_store -o checkpoint && ringrun -np 4 ./checkpoint BUCKET
#include <ringrun/store.h>

#include <cstdio>
#include <memory>
#include <numeric>
#include <ringrun/ringrun.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

void check(ringrun_store_status status) {
  if (status != RINGRUN_STORE_OK) throw std::runtime_error(ringrun_store_error_message());
}

void run(const char* bucket) {
  ringrun::Runtime runtime;
  auto world = runtime.world();
  ringrun_store* store = nullptr;
  check(ringrun_store_open(nullptr, nullptr, nullptr, 0, &store));
  const std::unique_ptr<ringrun_store, void (*)(ringrun_store*)> owner(store, ringrun_store_close);

  std::uint64_t bytes = 0;
  check(ringrun_store_size(store, bucket, "samples.f32", &bytes));
  const std::uint64_t samples = bytes / sizeof(float);
  const std::uint64_t first = samples * world.rank() / world.size();
  std::vector<float> shard(samples * (world.rank() + 1) / world.size() - first);
  check(ringrun_store_get_range(store, bucket, "samples.f32", first * sizeof(float), shard.data(),
                                shard.size() * sizeof(float), nullptr));
  std::printf("rank %d loaded %zu samples over %s\n", world.rank(), shard.size(),
              ringrun_store_data_path(store));

  double sum = std::accumulate(shard.begin(), shard.end(), 0.0);
  world.all_reduce(std::span{&sum, 1}, ringrun::Op::sum);
  const double mean = sum / static_cast<double>(samples);
  for (float& sample : shard) sample -= static_cast<float>(mean);

  const std::string key = "checkpoint/rank-" + std::to_string(world.rank());
  check(ringrun_store_put(store, bucket, key.c_str(), shard.data(), shard.size() * sizeof(float)));

  // Each put is durable once it returns. So whoever finds the manifest finds all the shards too.
  world.barrier();
  if (world.rank() != 0) return;
  const std::string manifest =
      "ranks " + std::to_string(world.size()) + "\nmean " + std::to_string(mean) + "\n";
  check(ringrun_store_put(store, bucket, "checkpoint/manifest", manifest.data(), manifest.size()));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error("usage: checkpoint BUCKET");
    run(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
