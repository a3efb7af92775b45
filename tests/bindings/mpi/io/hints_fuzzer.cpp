// Whatever a file of hints holds, the tuning that it gives is one that a collective call can use.
#include <sys/mman.h>

#include <cstdlib>

#include "base/descriptor.hpp"
#include "bindings/mpi/io/tuning.hpp"

using namespace ringrun::detail;
using namespace ringrun::detail::mpi::io;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t bytes) {
  const Descriptor file(::memfd_create("hints", 0));
  if (::write(file.get(), data, bytes) != static_cast<ssize_t>(bytes)) std::abort();
  ::setenv("ROMIO_HINTS", ("/proc/self/fd/" + std::to_string(file.get())).c_str(), 1);
  const mpi::Hints hints = with_site_hints({});

  constexpr GroupShape kGroup{.ranks = 12, .hosts = 3};
  Tuning tuning = default_tuning(kGroup, 4096);
  apply_hints(hints, kGroup, tuning);
  const bool is_usable = tuning.aggregators >= 1 && tuning.aggregators <= kGroup.ranks &&
                         tuning.window_bytes >= 1 && tuning.window_bytes <= 1 << 30 &&
                         tuning.stripe_bytes >= 1 && permissions_in(hints) <= 0777;
  if (!is_usable || hints_in_use(tuning).in_order.empty()) std::abort();
  return 0;
}
