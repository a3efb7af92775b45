// A file is refused or judged, and one that is right is still right when written again.
#include <cstdlib>

#include "base/error.hpp"
#include "collectives/msccl/xml.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringrun::detail;
  CheckedXml checked;
  try {
    checked = read_msccl({data, data + size}, "fuzzed");
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_argument) std::abort();
    return 0;
  }
  if (!checked.verification.valid()) return 0;
  std::string text;
  write_msccl(to_thread_blocks(checked.schedule), [&](std::string_view piece) { text += piece; });
  if (!read_msccl(text, "written").verification.valid()) std::abort();
  return 0;
}
