#include "objectstore/client/client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "objectstore/protocol/rdma.hpp"
#include "objectstore/protocol/xml.hpp"

namespace ringrun::detail::store {
namespace {

pugi::xml_node root_of(pugi::xml_document& document, const Reply& reply, const char* name) {
  if (const pugi::xml_node root = parse_xml(document, reply.body, name)) return root;
  throw Error(Fault::system, fmt::format("the server's answer is not a {}", name),
              "check that the endpoint is an S3 server");
}

std::vector<ListEntry> entries_of(const pugi::xml_node page) {
  const bool is_encoded = std::string_view(page.child_value("EncodingType")) == "url";
  const auto key_of = [is_encoded](const char* text) {
    return is_encoded ? form_decode(text).value_or(text) : text;
  };
  std::vector<ListEntry> entries;
  for (const pugi::xml_node node : page.children("Contents")) {
    entries.push_back({key_of(node.child_value("Key")), false,
                       node.child("Size").text().as_ullong(), node.child_value("LastModified"),
                       node.child_value("ETag")});
  }
  for (const pugi::xml_node node : page.children("CommonPrefixes")) {
    entries.push_back({key_of(node.child_value("Prefix")), true});
  }
  std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.key < b.key; });
  return entries;
}

}  // namespace

ObjectName parse_s3_url(std::string_view url) {
  constexpr std::string_view kScheme = "s3://";
  const std::string_view rest = url.starts_with(kScheme) ? url.substr(kScheme.size()) : "";
  const std::string_view bucket = rest.substr(0, rest.find('/'));
  if (bucket.empty()) {
    throw Error(Fault::invalid_argument, quote(url) + " is not a place in a store",
                "give s3://BUCKET/KEY");
  }
  return {std::string(bucket), std::string(rest.substr(std::min(bucket.size() + 1, rest.size())))};
}

Client::Client(ClientSettings settings)
    : settings_(std::move(settings)),
      connection_(settings_.connection),
      rdma_(connection_, settings_.rdma) {}

void Client::check_name(const ObjectName& name) {
  if (name.bucket.empty() || name.bucket.find('/') != std::string::npos || name.key.empty()) {
    throw Error(Fault::invalid_argument, quote(name.url()) + " does not name an object",
                "give a bucket, without a slash, and a key");
  }
}

void Client::check_bucket(const std::string& bucket) {
  if (bucket.empty() || bucket.find('/') != std::string::npos) {
    throw Error(Fault::invalid_argument, quote(bucket) + " does not name a bucket",
                "give a name without a slash");
  }
}

void Client::report_progress(std::uint64_t done, std::uint64_t total) const {
  if (settings_.on_progress) settings_.on_progress(done, total);
}

std::uint64_t Client::size_of(const ObjectName& name) {
  check_name(name);
  const Reply reply = connection_.send_or_throw({"HEAD", name.path()}, "find " + quote(name.url()));
  if (const auto bytes = parse_unsigned(reply.header("content-length"))) return *bytes;
  throw Error(Fault::system, "the server does not state the size of " + quote(name.url()));
}

void Client::remove(const ObjectName& name) {
  check_name(name);
  connection_.send_or_throw({"DELETE", name.path()}, "delete " + quote(name.url()));
}

void Client::remove_existing(const ObjectName& name) {
  check_name(name);
  const Reply head = connection_.send({"HEAD", name.path()});
  if (head.status == 404) throw ReplyError("delete " + quote(name.url()), head);
  remove(name);
}

bool Client::has_bucket(const std::string& bucket) {
  check_bucket(bucket);
  return connection_.send({"HEAD", '/' + bucket}).succeeded();
}

void Client::create_bucket(const std::string& bucket) {
  if (has_bucket(bucket)) return;
  connection_.send_or_throw({"PUT", '/' + bucket}, "create the bucket " + quote(bucket));
}

std::vector<ListEntry> Client::list_buckets() {
  const Reply reply = connection_.send_or_throw({"GET", "/"}, "list the buckets");
  pugi::xml_document document;
  std::vector<ListEntry> buckets;
  for (const auto node : root_of(document, reply, "ListAllMyBucketsResult").child("Buckets")) {
    buckets.push_back({node.child_value("Name"), true, 0, node.child_value("CreationDate")});
  }
  return buckets;
}

void Client::list(const ObjectName& prefix, bool recursive,
                  const std::function<void(const ListEntry&)>& visit) {
  check_bucket(prefix.bucket);
  HttpCall call{"GET",
                '/' + prefix.bucket,
                {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", prefix.key}}};
  if (!recursive) call.query["delimiter"] = "/";
  for (;;) {
    const Reply reply = connection_.send_or_throw(call, "list " + quote(prefix.url()));
    pugi::xml_document document;
    const pugi::xml_node page = root_of(document, reply, "ListBucketResult");
    for (const ListEntry& entry : entries_of(page)) visit(entry);
    if (!page.child("IsTruncated").text().as_bool()) return;
    const std::string token = page.child_value("NextContinuationToken");
    if (token == std::exchange(call.query["continuation-token"], token) || token.empty()) {
      throw Error(Fault::system, "the server's listing does not advance");
    }
  }
}

std::vector<ListEntry> Client::objects_under(const ObjectName& prefix) {
  std::vector<ListEntry> objects;
  list(prefix, true, [&](const ListEntry& entry) {
    if (entry.is_prefix || !entry.key.starts_with(prefix.key) ||
        entry.key.find('\0') != std::string::npos) {
      throw Error(Fault::system,
                  fmt::format("the server's listing of {} has {}, which is no object in it",
                              quote(prefix.url()), quote(entry.key)),
                  "check that the endpoint is an S3 server");
    }
    objects.push_back(entry);
  });
  return objects;
}

std::optional<double> Client::server_cpu_seconds() {
  const Reply reply = connection_.send(
      {.method = "GET", .path = kRdmaStatusPath, .headers = {{kCpuTimeHeader, "1"}}});
  const auto microseconds = parse_unsigned(reply.header(kCpuTimeHeader));
  if (!microseconds) return {};
  return static_cast<double>(*microseconds) / 1e6;
}

}  // namespace ringrun::detail::store
