// What proves that a process belongs to a job, or may use a standing daemon.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ringrun::detail::control {

inline constexpr std::size_t kSecretBytes = 32;
using Proof = std::array<std::byte, kSecretBytes>;

void fill_random(std::span<std::byte> bytes);

inline std::string_view text_of(const Proof& proof) {
  return {reinterpret_cast<const char*>(proof.data()), proof.size()};
}

// Compares in constant time.
bool same_proof(const Proof& expected, std::string_view given);

struct JobKey {
  std::uint64_t job = 0;  // public: it tells jobs apart. 0 for a standing daemon's key
  std::array<std::byte, kSecretBytes> secret{};

  static JobKey random();
  // A standing daemon's key, from the contents of its key file.
  static JobKey derived_from(std::string_view key_material);

  // 80 hexadecimal digits. They include the secret, so they never go into arguments or logs.
  std::string to_text() const;
  static JobKey from_text(std::string_view text);

  Proof sign(std::string_view message) const;  // HMAC-SHA-256
};

}  // namespace ringrun::detail::control
