// The wire format of the RDMA path. docs/store.md describes the exchange.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ringrun::detail::store {

// No bucket starts with a dot, so these are no object's paths. The number is the version.
inline constexpr const char* kRdmaStatusPath = "/.ringrun-rdma-1/status";
inline constexpr const char* kRdmaConnectPath = "/.ringrun-rdma-1/connect";
inline constexpr const char* kRdmaDisconnectPath = "/.ringrun-rdma-1/disconnect";

inline constexpr const char* kRdmaAddressHeader = "x-amz-rdma-address";
inline constexpr const char* kRdmaSessionHeader = "x-amz-rdma-session";
inline constexpr const char* kRdmaTokenHeader = "x-amz-rdma-token";
inline constexpr const char* kRdmaReplyHeader = "x-amz-rdma-reply";
inline constexpr const char* kRdmaBytesHeader = "x-amz-rdma-bytes-transferred";
inline constexpr const char* kRdmaDeclined = "501";

// A window of the client's memory, and the session whose queue pair reaches it.
struct RdmaToken {
  std::string session;  // 32 hex digits
  std::uint64_t address = 0;
  std::uint32_t bytes = 0;
  std::uint32_t key = 0;
};

std::string format_rdma_token(const RdmaToken& token);
// Nothing for another product's token, such as cuObject's. Throws S3Error for a malformed one.
std::optional<RdmaToken> parse_rdma_token(std::string_view text);
bool is_rdma_session_id(std::string_view text);

}  // namespace ringrun::detail::store
