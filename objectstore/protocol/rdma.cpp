#include "objectstore/protocol/rdma.hpp"

#include <fmt/format.h>

#include "objectstore/protocol/s3_error.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::size_t kLeastForeignTokenBytes = 81;  // cuObject's; hipObject's has 88

bool is_hex_field(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

}  // namespace

bool is_rdma_session_id(std::string_view text) { return is_hex_field(text, 32); }

std::string format_rdma_token(const RdmaToken& token) {
  return fmt::format("rc:{}:{:016x}:{:08x}:{:08x}", token.session, token.address, token.bytes,
                     token.key);
}

std::optional<RdmaToken> parse_rdma_token(std::string_view text) {
  if (text.size() >= kLeastForeignTokenBytes &&
      text.find_first_not_of("0123456789abcdefABCDEF:") == text.npos) {
    return {};
  }
  const std::vector<std::string_view> fields = split(text, ':');
  if (fields.size() == 5 && fields[0] == "rc" && is_rdma_session_id(fields[1]) &&
      is_hex_field(fields[2], 16) && is_hex_field(fields[3], 8) && is_hex_field(fields[4], 8)) {
    const auto number = [&fields](int at) { return parse_unsigned(fields[at], 16).value_or(0); };
    RdmaToken token{std::string(fields[1]), number(2), static_cast<std::uint32_t>(number(3)),
                    static_cast<std::uint32_t>(number(4))};
    if (token.address <= UINT64_MAX - token.bytes) return token;
  }
  throw S3Error(kInvalidArgument,
                "the RDMA token is malformed; its form is {} (address, size, key)",
                format_rdma_token({"SESSION"}));
}

}  // namespace ringrun::detail::store
