#include "objectstore/server/service.hpp"

#include "objectstore/server/body_decoder.hpp"
#include "objectstore/server/content_check.hpp"
#include "objectstore/server/object_headers.hpp"
#include "objectstore/server/routes.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::size_t kMostXmlBytes = 4 * kMiB;

void check_head(const Request& request) {
  std::size_t bytes = request.target.size();
  for (const auto& [name, value] : request.headers) {
    bytes += name.size() + value.size() + 4;
    if (!is_header_value(value) || !is_header_value(name) ||
        name.find_first_of(" \t") != std::string::npos) {
      throw S3Error(kInvalidArgument, "the header " + quote(name) + " is not plain text");
    }
  }
  if (bytes > kMostHeadBytes) {
    throw S3Error(kHeadersTooLarge, "the URL and headers exceed " + format_bytes(kMostHeadBytes));
  }
}

// Gathers the body of an operation that takes it whole.
class WholeBody final : public Operation {
 public:
  WholeBody(Call& call, WholeOperation* operation)
      : call_(call), operation_(operation), check_(headers_about_body(call), false) {
    check_size(parse_unsigned(call.header("content-length")).value_or(0));
  }

  void take_body(std::string_view piece) override {
    check_size(call_.body.size() + piece.size());
    check_.update(piece);
    call_.body += piece;
  }

  Response finish(const Headers& trailers) override {
    check_.finish(trailers);
    return operation_(call_);
  }

 private:
  // Where there is a key, checksum headers describe the object instead.
  static Headers headers_about_body(const Call& call) {
    Headers headers = call.request.headers;
    if (!call.name.key.empty()) {
      std::erase_if(headers, [](const auto& field) { return field.first != "content-md5"; });
    }
    return headers;
  }

  static void check_size(std::uint64_t bytes) {
    if (bytes <= kMostXmlBytes) return;
    throw S3Error(kEntityTooLarge, "this request's body is at most " + format_bytes(kMostXmlBytes));
  }

  Call& call_;
  WholeOperation* operation_;
  ContentCheck check_;
};

// An operation behind the checks that its signature calls for.
class SignedOperation final : public Operation {
 public:
  SignedOperation(Call call, Signature signature)
      : call_(std::move(call)), decoder_(std::move(signature), call_.request.headers) {
    const Route route = find_route(call_);
    inner_ = route.streamed != nullptr ? route.streamed(call_)
                                       : std::make_unique<WholeBody>(call_, route.whole);
  }

  void take_body(std::string_view piece) override {
    decoder_.decode(piece, [this](std::string_view data) { inner_->take_body(data); });
  }

  Response finish(const Headers&) override { return inner_->finish(decoder_.finish()); }

 private:
  Call call_;
  BodyDecoder decoder_;
  std::unique_ptr<Operation> inner_;
};

}  // namespace

std::uint64_t Call::count_parameter(std::string_view field, std::uint64_t if_absent) const {
  if (parameter(field).empty()) return if_absent;
  if (const auto count = parse_unsigned(parameter(field))) return *count;
  throw S3Error(kInvalidArgument, std::string(field) + " cannot be " + quote(parameter(field)));
}

Service::Service(ServiceSettings settings, const std::string& listen_address)
    : settings_(std::move(settings)),
      storage_(settings_.folder, settings_.read_only),
      rdma_(settings_.rdma, listen_address) {}

std::unique_ptr<Operation> Service::begin(Request request,
                                          const std::function<void()>& on_trusted) {
  check_head(request);
  Target target = parse_target(request.target);
  Signature signature = authenticate(request, target, settings_.credentials, std::time(nullptr));
  on_trusted();

  const std::size_t slash = target.path.find('/', 1);
  ObjectName name{target.path.substr(1, slash - 1),
                  slash == std::string::npos ? "" : target.path.substr(slash + 1)};
  return std::make_unique<SignedOperation>(
      Call{storage_, folders_, rdma_, settings_.md5_etags, std::move(request),
           std::move(target.query), std::move(name)},
      std::move(signature));
}

void Service::tidy() {
  folders_.drop_old();
  rdma_.drop_idle_sessions();
}

}  // namespace ringrun::detail::store
