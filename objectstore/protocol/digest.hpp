// Hashes and checksums. A digest is a string of raw bytes until it is put into hex or base64.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "objectstore/protocol/crc.hpp"

struct evp_md_ctx_st;

namespace ringrun::detail::store {

enum class HashAlgorithm { md5, sha1, sha256, crc32, crc32c, crc64nvme };

class Digest {
 public:
  explicit Digest(HashAlgorithm algorithm);
  void update(std::string_view data);
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> hash_;
  const Crc* crc_;
  std::uint64_t crc_value_ = 0;
};

std::string digest_of(HashAlgorithm algorithm, std::string_view data);
std::string hmac_sha256(std::string_view key, std::string_view data);
bool equal_in_constant_time(std::string_view a, std::string_view b);
std::string random_hex(std::size_t bytes);

// What S3 calls a checksum: any of these, sent in base64.
struct ChecksumKind {
  HashAlgorithm algorithm;
  std::string_view name;
  std::string_view header;
  std::size_t bytes;
};
inline constexpr std::array<ChecksumKind, 5> kChecksumKinds{{
    {HashAlgorithm::crc32c, "CRC32C", "x-amz-checksum-crc32c", 4},
    {HashAlgorithm::crc32, "CRC32", "x-amz-checksum-crc32", 4},
    {HashAlgorithm::crc64nvme, "CRC64NVME", "x-amz-checksum-crc64nvme", 8},
    {HashAlgorithm::sha1, "SHA1", "x-amz-checksum-sha1", 20},
    {HashAlgorithm::sha256, "SHA256", "x-amz-checksum-sha256", 32},
}};
inline constexpr const ChecksumKind& kCrc32c = kChecksumKinds[0];
// By name or header, in either case. Null if there is none.
const ChecksumKind* find_checksum_kind(std::string_view name);

bool is_crc(HashAlgorithm algorithm);
std::string combine_crcs(HashAlgorithm algorithm, std::string_view first, std::string_view second,
                         std::uint64_t second_bytes);

std::string hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);
std::string base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

}  // namespace ringrun::detail::store
