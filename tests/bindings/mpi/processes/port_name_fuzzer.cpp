// Port names, the cards that come through a port, and orders to spawn.
#include <cstdlib>

#include "base/text.hpp"
#include "runtime/control/services/spawn_order.hpp"
#include "runtime/worlds/card.hpp"

namespace {

using namespace ringrun::detail;

// What is accepted can be written, and reads back the same.
template <typename Read, typename Write>
void check_round_trip(std::string_view input, Read read, Write write) {
  decltype(write(read(input))) written;
  try {
    written = write(read(input));
  } catch (const Error&) {
    return;
  }
  if (write(read(written)) != written) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  check_round_trip(input, Contact::from_port_name,
                   [](const Contact& port) { return port.to_port_name(); });
  const control::JobKey seal;
  check_round_trip(
      input, [&seal](std::string_view text) { return read_cards(text, seal); },
      [&seal](const std::vector<Card>& cards) { return write_cards(cards, &seal); });
  const std::vector<std::string_view> lines = split(input, '\n');
  try {
    const auto words = control::SpawnOrder::from_words({lines.begin(), lines.end()}).to_words();
    if (words.size() != lines.size()) std::abort();
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
