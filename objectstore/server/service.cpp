#include "objectstore/server/service.hpp"

#include "objectstore/server/body_decoder.hpp"
#include "objectstore/server/content_check.hpp"
#include "objectstore/server/object_headers.hpp"
#include "objectstore/server/routes.hpp"
#include "objectstore/storage/multipart.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::size_t kMostXmlBytes = 4 * kMiB;

void check_head(const Request& request) {
  std::size_t bytes = request.target.size();
  for (const auto& [name, value] : request.headers) {
    bytes += name.size() + value.size() + 4;
    if (!is_header_value(value) || !is_header_value(name) ||
        name.find_first_of(" \t") != std::string::npos) {
      throw S3Error(kInvalidArgument, "the header {} is not plain text", quote(name));
    }
  }
  if (bytes > kMostHeadBytes) {
    throw S3Error(kHeadersTooLarge, "the URL and headers exceed " + format_bytes(kMostHeadBytes));
  }
}

// Gathers the body of an operation that takes it whole.
class BufferedHandler final : public RequestHandler {
 public:
  BufferedHandler(S3Call& call, const S3Route& route)
      : call_(call), route_(route), check_(headers_about_body(call), false) {
    check_size(parse_unsigned(call.header("content-length")).value_or(0));
  }

  void take_body(std::string_view piece) override {
    if (!route_.reads_body) {
      throw S3Error(kInvalidRequest, "this request takes no body, so its data would be lost");
    }
    check_size(call_.body.size() + piece.size());
    check_.update(piece);
    call_.body += piece;
  }

  Response finish(const Headers& trailers) override {
    check_.finish(trailers);
    return route_.buffered(call_);
  }

 private:
  // Where there is a key, checksum headers describe the object instead.
  static Headers headers_about_body(const S3Call& call) {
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

  S3Call& call_;
  S3Route route_;
  ContentCheck check_;
};

// Verifies the body against its signature, and passes it to the operation's handler.
class SignedHandler final : public RequestHandler {
 public:
  SignedHandler(S3Call call, Signature signature)
      : call_(std::move(call)), decoder_(std::move(signature), call_.request.headers) {
    const S3Route route = find_route(call_);
    inner_ = route.streamed != nullptr ? route.streamed(call_)
                                       : std::make_unique<BufferedHandler>(call_, route);
  }

  void take_body(std::string_view piece) override {
    decoder_.decode(piece, [this](std::string_view data) { inner_->take_body(data); });
  }

  Response finish(const Headers&) override { return inner_->finish(decoder_.finish()); }

 private:
  S3Call call_;
  BodyDecoder decoder_;
  std::unique_ptr<RequestHandler> inner_;
};

}  // namespace

std::uint64_t S3Call::count_parameter(std::string_view field, std::uint64_t if_absent) const {
  if (parameter(field).empty()) return if_absent;
  if (const auto count = parse_unsigned(parameter(field))) return *count;
  throw S3Error(kInvalidArgument, "{} cannot be {}", field, quote(parameter(field)));
}

Service::Service(ServiceSettings settings, const std::string& listen_address)
    : settings_(std::move(settings)),
      storage_(settings_.folder, settings_.read_only),
      addressing_(settings_.domains),
      rdma_(settings_.rdma, listen_address) {}

std::unique_ptr<RequestHandler> Service::begin(Request request,
                                               const std::function<void()>& on_authenticated) {
  check_head(request);
  Target target = parse_target(request.target);
  Signature signature = authenticate(request, target, settings_.credentials, std::time(nullptr));
  on_authenticated();

  ObjectName name = addressing_.name_in(request, target.path, storage_);
  return std::make_unique<SignedHandler>(
      S3Call{storage_, folders_, rdma_, settings_.md5_etags, std::move(request),
             std::move(target.query), std::move(name)},
      std::move(signature));
}

void Service::tidy() {
  folders_.drop_old();
  rdma_.drop_idle_sessions();
  const auto now = std::chrono::steady_clock::now();
  if (now < next_receipt_sweep_) return;
  next_receipt_sweep_ = now + std::chrono::hours(1);
  try {
    MultipartUpload::drop_old_receipts(storage_);
  } catch (const S3Error&) {
    // They are small, and the next sweep gets them.
  }
}

}  // namespace ringrun::detail::store
