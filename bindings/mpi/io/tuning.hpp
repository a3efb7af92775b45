// What a file's hints control.
#pragma once

#include <array>
#include <cstdint>

#include "bindings/mpi/core/info.hpp"

namespace ringrun::detail::mpi::io {

enum Choice : std::int64_t { kDisabled, kAutomatic, kEnabled };

// Ranks whose hints differ agree on the greatest value of each field.
struct Tuning {
  std::int64_t window_bytes = 0;  // what an aggregator holds at a time
  std::int64_t stripe_bytes = 0;  // windows are multiples of it, if they can be
  std::int64_t aggregators = 0;
  std::int64_t aggregate_reads = kAutomatic;
  std::int64_t aggregate_writes = kAutomatic;
  std::int64_t sieve_reads = kAutomatic;
  std::int64_t map_writes = kAutomatic;
  std::int64_t sync_on_close = kEnabled;

  std::array<std::int64_t*, 8> fields() {
    return {&window_bytes,     &stripe_bytes, &aggregators, &aggregate_reads,
            &aggregate_writes, &sieve_reads,  &map_writes,  &sync_on_close};
  }
};

struct GroupShape {
  int ranks = 1;
  int hosts = 1;
};

Tuning default_tuning(GroupShape group, MPI_Count preferred_block_bytes);
// Unknown hints and bad values are ignored.
void apply_hints(const Hints& hints, GroupShape group, Tuning& tuning);
Hints hints_in_use(const Tuning& tuning);

// The lines "key value" of the file that ROMIO_HINTS names, overridden by `given`.
Hints with_site_hints(const Hints& given);
// What the hint file_perm asks for, before the umask.
unsigned permissions_in(const Hints& hints);

}  // namespace ringrun::detail::mpi::io
