#include "runtime/control/wire/preamble.hpp"

#include <cstring>

#include "base/error.hpp"
#include "runtime/control/wire/byte_order.hpp"

namespace ringrun::detail::control {

std::string Preamble::encode() const {
  std::string bytes(kPreambleMagic);
  append_number(bytes, version);
  append_number(bytes, static_cast<std::uint8_t>(sender.role));
  append_number(bytes, static_cast<std::uint8_t>(tls));
  append_number(bytes, sender.index);
  append_number(bytes, job);
  bytes.append(reinterpret_cast<const char*>(nonce.data()), nonce.size());
  return bytes;
}

std::optional<Preamble> Preamble::decode(std::string_view bytes) {
  if (!kPreambleMagic.starts_with(bytes.substr(0, kPreambleMagic.size()))) {
    throw Error(Fault::system, "what answers there is not ringrun");
  }
  if (bytes.size() < kPreambleBytes) return std::nullopt;
  bytes.remove_prefix(kPreambleMagic.size());
  Preamble preamble;
  preamble.version = take_number<std::uint16_t>(bytes);
  preamble.sender.role = static_cast<Role>(take_number<std::uint8_t>(bytes));
  preamble.tls = (take_number<std::uint8_t>(bytes) & 1) != 0;
  preamble.sender.index = take_number<std::uint32_t>(bytes);
  preamble.job = take_number<std::uint64_t>(bytes);
  std::memcpy(preamble.nonce.data(), bytes.data(), preamble.nonce.size());
  return preamble;
}

}  // namespace ringrun::detail::control
