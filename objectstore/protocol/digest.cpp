#include "objectstore/protocol/digest.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "objectstore/protocol/http.hpp"

namespace ringrun::detail::store {
namespace {

// A program's static destructors may use the store, so OpenSSL must not clean up at exit. Its first
// caller decides that, and so this runs when the library is loaded.
[[gnu::constructor]] void keep_openssl_at_exit() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* writable_octets(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

void check_openssl(bool succeeded, const char* action) {
  if (!succeeded) {
    throw Error(Fault::system, fmt::format("OpenSSL cannot {}", action), "check its configuration");
  }
}

const Crc* crc_of(HashAlgorithm algorithm) {
  switch (algorithm) {
    case HashAlgorithm::crc32: return &kIeeeCrc32;
    case HashAlgorithm::crc32c: return &kCastagnoliCrc32;
    case HashAlgorithm::crc64nvme: return &kNvmeCrc64;
    default: return nullptr;
  }
}

std::string to_big_endian(std::uint64_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

std::uint64_t from_big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

}  // namespace

Digest::Digest(HashAlgorithm algorithm) : hash_(nullptr, EVP_MD_CTX_free), crc_(crc_of(algorithm)) {
  if (crc_ != nullptr) return;
  const EVP_MD* kind = algorithm == HashAlgorithm::md5    ? EVP_md5()
                       : algorithm == HashAlgorithm::sha1 ? EVP_sha1()
                                                          : EVP_sha256();
  hash_.reset(EVP_MD_CTX_new());
  check_openssl(hash_ && EVP_DigestInit_ex(hash_.get(), kind, nullptr) == 1, "start a hash");
}

void Digest::update(std::string_view data) {
  if (crc_ != nullptr) {
    crc_value_ = crc_->extend(crc_value_, data);
  } else {
    check_openssl(EVP_DigestUpdate(hash_.get(), data.data(), data.size()) == 1, "hash");
  }
}

std::string Digest::finish() {
  if (crc_ != nullptr) return to_big_endian(crc_value_, crc_->bytes);
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  unsigned bytes = 0;
  check_openssl(EVP_DigestFinal_ex(hash_.get(), writable_octets(digest), &bytes) == 1, "hash");
  digest.resize(bytes);
  return digest;
}

std::string digest_of(HashAlgorithm algorithm, std::string_view data) {
  Digest digest(algorithm);
  digest.update(data);
  return digest.finish();
}

std::string hmac_sha256(std::string_view key, std::string_view data) {
  std::string code(32, '\0');
  check_openssl(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets(data),
                     data.size(), writable_octets(code), nullptr) != nullptr,
                "sign");
  return code;
}

bool equal_in_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  check_openssl(RAND_bytes(writable_octets(random), static_cast<int>(bytes)) == 1,
                "draw random bytes");
  return hex(random);
}

const ChecksumKind* find_checksum_kind(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const ChecksumKind& kind : kChecksumKinds) {
    if (lower == kind.header || lower == lower_case(kind.name)) return &kind;
  }
  return nullptr;
}

bool is_crc(HashAlgorithm algorithm) { return crc_of(algorithm) != nullptr; }

std::string combine_crcs(HashAlgorithm algorithm, std::string_view first, std::string_view second,
                         std::uint64_t second_bytes) {
  const Crc& crc = *crc_of(algorithm);
  return to_big_endian(crc.combine(from_big_endian(first), from_big_endian(second), second_bytes),
                       crc.bytes);
}

std::string hex(std::string_view bytes) { return to_hex(std::as_bytes(std::span(bytes))); }

std::optional<std::string> from_hex(std::string_view text) {
  if (text.size() % 2 != 0) return {};
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(2)) {
    const auto value = parse_unsigned(text.substr(0, 2), 16);
    if (!value) return {};
    bytes += static_cast<char>(*value);
  }
  return bytes;
}

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(
      EVP_EncodeBlock(writable_octets(text), octets(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int decoded =
      EVP_DecodeBlock(writable_octets(bytes), octets(text), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (decoded < padding) return {};
  bytes.resize(decoded - padding);
  if (base64(bytes) != text) return {};  // OpenSSL forgives blanks and stray padding
  return bytes;
}

}  // namespace ringrun::detail::store
