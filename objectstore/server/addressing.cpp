#include "objectstore/server/addressing.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/names.hpp"

namespace ringrun::detail::store {
namespace {

// Host names are case-insensitive, and may end in a dot.
std::string plain_host_name(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  return lower_case(name);
}

bool is_numeric_host(const std::string& host) {
  in_addr address{};
  return host.starts_with('[') || ::inet_pton(AF_INET, host.c_str(), &address) == 1;
}

}  // namespace

bool is_host_name(std::string_view text) { return is_bucket_name(text); }

Addressing::Addressing(std::vector<std::string> domains) : domains_(std::move(domains)) {
  std::array<char, HOST_NAME_MAX + 1> buffer{};
  ::gethostname(buffer.data(), buffer.size() - 1);
  const std::string own = buffer.data();
  domains_.insert(domains_.end(), {"localhost", own, own.substr(0, own.find('.'))});
  for (std::string& domain : domains_) domain = plain_host_name(domain);
}

std::string Addressing::bucket_in_host(const Request& request, const Storage& storage) const {
  const std::string_view field = field_or_empty(request.headers, "host");
  const std::string host = plain_host_name(field.substr(0, field.find(':')));
  if (is_numeric_host(host) || request.headers.contains(kPathStyleHeader)) return {};

  // The longest of the server's names wins.
  for (std::size_t start = 0;; ++start) {
    const std::string_view domain = std::string_view(host).substr(start);
    if (domain == request.local_address || std::count(domains_.begin(), domains_.end(), domain)) {
      return start == 0 ? "" : host.substr(0, start - 1);
    }
    start = host.find('.', start);
    if (start == std::string::npos) break;
  }
  // The host is an alias or a proxy. If its name starts with a bucket's, the request is ambiguous,
  // and a wrong guess would write to the wrong key.
  for (std::size_t dot = host.find('.'); dot != std::string::npos; dot = host.find('.', dot + 1)) {
    if (!storage.has_bucket(host.substr(0, dot))) continue;
    throw S3Error(kInvalidRequest,
                  "the Host {} may or may not name the bucket {}; start the server "
                  "with --domain {} if it does, or with --domain {} if not",
                  quote(host), quote(host.substr(0, dot)), host.substr(dot + 1), host);
  }
  return {};
}

ObjectName Addressing::name_in(const Request& request, const std::string& path,
                               const Storage& storage) const {
  if (std::string bucket = bucket_in_host(request, storage); !bucket.empty()) {
    return {std::move(bucket), path.substr(1)};
  }
  const std::size_t slash = path.find('/', 1);
  return {path.substr(1, slash - 1), slash == std::string::npos ? "" : path.substr(slash + 1)};
}

}  // namespace ringrun::detail::store
