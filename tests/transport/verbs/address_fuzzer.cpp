#include <cstdlib>

#include "base/error.hpp"
#include "transport/verbs/offer.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringrun::detail;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  QueuePairAddress address;
  try {
    address = text.starts_with("window=") ? LinkOffer::parse(text).rails.back().address
                                          : QueuePairAddress::parse(text);
  } catch (const Error&) {
    return 0;
  }
  // Whatever is accepted can be written, read again and connected to itself as a full member.
  for (Partition& partition : address.partitions) partition.key |= 0x8000;
  const QueuePairAddress again = QueuePairAddress::parse(address.text());
  const Path path = agree_on_path(address, again);
  if (again.text() != address.text() || path.mtu_bytes != address.mtu_bytes) std::abort();
  return 0;
}
