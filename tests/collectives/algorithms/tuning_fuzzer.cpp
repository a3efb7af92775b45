// A table is refused, or is the same once written and read again.
#include <cstdint>
#include <cstdlib>

#include "base/error.hpp"
#include "collectives/algorithms/tuning.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringrun::detail;
  TuningTable table;
  try {
    table = parse_tuning({reinterpret_cast<const char*>(data), size}, "fuzzed");
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_argument) std::abort();
    return 0;
  }
  if (parse_tuning(format_tuning(table), "written") != table) std::abort();
  return 0;
}
