#include "runtime/bootstrap/job_key.hpp"

#include <fmt/format.h>
#include <sys/random.h>

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/bootstrap/openssl.hpp"

namespace ringrun::detail::control {

void fill_random(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t got = ::getrandom(bytes.data(), bytes.size(), 0);
    if (got < 0 && errno != EINTR) throw_system_error("get random bytes");
    if (got > 0) bytes = bytes.subspan(got);
  }
}

bool same_proof(const Proof& expected, std::string_view given) {
  if (given.size() != expected.size()) return false;
  // Not OpenSSL's, which a job on one host never loads. `volatile` rules out an early exit.
  volatile unsigned difference = 0;
  for (std::size_t at = 0; at < given.size(); ++at)
    difference = difference | std::to_integer<unsigned>(expected[at] ^ std::byte(given[at]));
  return difference == 0;
}

JobKey JobKey::random() {
  JobKey key;
  while (key.job == 0) fill_random(std::as_writable_bytes(std::span(&key.job, 1)));
  fill_random(key.secret);
  return key;
}

JobKey JobKey::derived_from(std::string_view key_material) {
  // HKDF's extract step with no salt. Trimmed, as editors differ on how a file ends.
  return {.job = 0, .secret = JobKey{}.sign(trim(key_material))};
}

std::string JobKey::to_text() const { return fmt::format("{:016x}{}", job, to_hex(secret)); }

JobKey JobKey::from_text(std::string_view text) {
  const auto take = [&text](auto& number) {
    const std::string_view digits = text.substr(0, 2 * sizeof number);
    text.remove_prefix(digits.size());
    const char* end = digits.data() + digits.size();
    return digits.size() == 2 * sizeof number &&
           std::from_chars(digits.data(), end, number, 16).ptr == end;
  };
  JobKey key;
  bool valid = take(key.job);
  for (std::byte& part : key.secret) {
    std::uint8_t value = 0;
    valid = take(value) && valid;
    part = std::byte{value};
  }
  if (!valid || !text.empty()) {
    throw Error(Fault::invalid_argument, "the job's key is not 80 hexadecimal digits",
                "use the same release of ringrun everywhere");
  }
  return key;
}

Proof JobKey::sign(std::string_view message) const {
  Proof proof{};
  if (openssl().HMAC(openssl().EVP_sha256(), secret.data(), secret.size(),
                     reinterpret_cast<const unsigned char*>(message.data()), message.size(),
                     reinterpret_cast<unsigned char*>(proof.data()), nullptr) == nullptr) {
    throw Error(Fault::system, "OpenSSL cannot compute HMAC-SHA-256", "check its configuration");
  }
  return proof;
}

}  // namespace ringrun::detail::control
