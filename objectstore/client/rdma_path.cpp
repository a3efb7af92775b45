#include "objectstore/client/rdma_path.hpp"

#include <algorithm>

#include "base/mapping.hpp"
#include "objectstore/protocol/rdma.hpp"
#include "objectstore/protocol/s3_error.hpp"
#include "transport/verbs/sysfs.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::size_t kMostWindowBytes = 2 * kGiB;
constexpr std::size_t kLeastWindowBytes = 16 * kKiB;
// HTTP is silent while RDMA works, so a large window is allowed longer.
constexpr double kSlowestBytesPerSecond = 4 * kMiB;
constexpr std::chrono::seconds kPauseAfterFailure{60};
constexpr std::chrono::seconds kLastWriteTimeout{5};
constexpr double kDisconnectSeconds = 2;
// Less than this is quicker to copy from a GPU than to register there.
constexpr std::size_t kLeastInPlaceBytes = 128 * kKiB;

// Aborts a request whose reply has the data in its body, which may be far larger than the window.
struct UnexpectedBody {};

}  // namespace

struct RdmaPath::Session {
  Session(const RdmaPort& port, const VerbsSettings& settings, const std::string& local_address,
          VerbsApi& api)
      : device(port, settings, api),
        completions(device, 2),
        pair(device, completions, {.send_depth = 1}, local_address) {
    pair.post_receive(0, {});
  }

  // A GET's last write has an immediate. Its completion means that all the data can be read.
  bool await_last_write() {
    ibv_wc completion{};
    if (completions.wait({&completion, 1}, kLastWriteTimeout).empty() ||
        completion.status != IBV_WC_SUCCESS) {
      return false;
    }
    pair.post_receive(0, {});
    return true;
  }

  Device device;
  CompletionQueue completions;
  QueuePair pair;
  std::string id;
};

RdmaPath::RdmaPath(HttpConnection& connection, RdmaPathSettings settings)
    : connection_(connection),
      settings_(std::move(settings)),
      api_(settings_.api != nullptr ? *settings_.api : system_verbs()) {}

RdmaPath::~RdmaPath() { disconnect(); }

bool RdmaPath::is_available() {
  if (settings_.choice == PathChoice::http) {
    http_reason_ = "HTTP was asked for";
  } else if (!session_ && std::chrono::steady_clock::now() >= next_try_) {
    if (const auto problem = connect()) give_up(*problem);
  }
  return session_ != nullptr;
}

std::optional<std::string> RdmaPath::connect() {
  // A device's error only rules out RDMA. One of HTTP ends the caller's request.
  std::optional<std::string> problem;
  const auto on_device = [&problem](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      problem = error.what();
    }
    return !problem;
  };
  Reply reply;
  const auto ask = [&](const HttpCall& call) {
    reply = connection_.send(call);
    if (reply.status == 200 && reply.header(kRdmaReplyHeader) == "200") return true;
    const bool is_foreign = call.method == "GET" && reply.header(kRdmaReplyHeader).empty();
    problem = is_foreign && reply.status != 403 ? "the server does not offer RDMA" : explain(reply);
    return false;
  };
  std::unique_ptr<Session> session;
  std::vector<RdmaPort> ports;
  RdmaPort usual_port;
  const auto find_device = [&] {
    ports = survey_rdma_ports(api_);
    if (ports.empty() && settings_.verbs.device.empty()) {
      const std::string reasons = explain_unsupported_devices(api_);
      problem = reasons.empty() ? "this host has no RDMA device" : reasons;
    } else {
      usual_port = choose_port(ports, settings_.verbs);
    }
  };
  const auto connect_from = [&](const RdmaPort& port) {
    problem.reset();
    return on_device([&] {
             session = std::make_unique<Session>(port, settings_.verbs, connection_.local_address(),
                                                 api_);
           }) &&
           ask({.method = "POST",
                .path = kRdmaConnectPath,
                .headers = {{kRdmaAddressHeader, session->pair.address()}},
                .may_repeat = false});
  };
  // The status request also shows which of this host's addresses leads to the server. The port with
  // that address comes first, but the server may have none of its kind.
  if (!on_device(find_device) || !ask({"GET", kRdmaStatusPath})) return problem;
  const RdmaPort near_port = choose_port(ports, settings_.verbs, connection_.local_address());
  if (!connect_from(near_port) &&
      (near_port.name() == usual_port.name() || !connect_from(usual_port))) {
    return problem;
  }
  session->id = reply.header(kRdmaSessionHeader);
  if (!is_rdma_session_id(session->id)) return "the server named no RDMA session";
  session_ = std::move(session);
  on_device([&] { session_->pair.connect(reply.header(kRdmaAddressHeader)); });

  // A part of the limit is left for the queues, and for the job's own RDMA.
  const std::size_t pinnable = api_.locked_limit_bytes().value_or(SIZE_MAX) / 4 * 3;
  window_bytes_ = std::clamp(pinnable, kLeastWindowBytes, kMostWindowBytes);
  return problem;
}

bool RdmaPath::needs_staging(const gpu::Allocation& allocation, std::span<const char> buffer) {
  if (!allocation || !is_available()) return false;
  const std::size_t offset_bytes = cu::address_of(buffer.data()) - cu::address_of(allocation.base);
  return buffer.size() < kLeastInPlaceBytes || buffer.size() > allocation.bytes - offset_bytes ||
         !MemoryRegion::on_gpu(session_->device, allocation, buffer.data(), 1, Access::source);
}

// Where pinning takes pages from a forked child, a window that shares one with other data is
// copied.
std::optional<Reply> RdmaPath::send(HttpCall call, std::span<const char> window,
                                    const gpu::Allocation& allocation) {
  const auto start = reinterpret_cast<std::uintptr_t>(window.data());
  if (allocation || window.empty() || (start | window.size()) % page_bytes() == 0 ||
      !api_.hides_pinned_pages_from_children()) {
    return send_in_place(std::move(call), window, allocation);
  }
  const bool is_put = call.method == "PUT";
  const Mapping pages = Mapping::anonymous(window.size());
  auto* const copy = reinterpret_cast<char*>(pages.data());
  if (is_put) std::ranges::copy(window, copy);
  std::optional<Reply> reply = send_in_place(std::move(call), {copy, window.size()}, {});
  if (!is_put && reply && reply->succeeded()) {
    std::copy_n(copy, parse_unsigned(reply->header(kRdmaBytesHeader)).value_or(0),
                const_cast<char*>(window.data()));
  }
  return reply;
}

std::optional<Reply> RdmaPath::send_in_place(HttpCall call, std::span<const char> window,
                                             const gpu::Allocation& allocation) {
  call.may_repeat = false;
  call.timeout_seconds = connection_.settings().timeout_seconds +
                         static_cast<double>(window.size()) / kSlowestBytesPerSecond;
  call.headers[std::string(kPayloadHashHeader)] = kUnsignedPayload;
  call.take_body = [](const Reply&, std::string_view) { throw UnexpectedBody(); };
  // The first session may have expired, or be from before the server was restarted.
  for (bool is_last = false; is_available(); is_last = true) {
    std::optional<MemoryRegion> region = pin(window, allocation, call.method == "PUT");
    if (!region) break;
    RdmaToken token{session_->id, 0, static_cast<std::uint32_t>(window.size())};
    if (!window.empty())
      token = {token.session, region->address(), token.bytes, region->remote_key()};
    call.headers[kRdmaTokenHeader] = format_rdma_token(token);
    auto outcome = send_once(call, std::move(*region), window.size());
    if (Reply* reply = std::get_if<Reply>(&outcome)) {
      if (reply->status != kRdmaFailed.status) return std::move(*reply);
      give_up(explain(*reply));
    } else {
      disconnect();
      if (is_last) give_up(std::get<Declined>(outcome).reason);
    }
  }
  return {};
}

std::optional<MemoryRegion> RdmaPath::pin(std::span<const char> window,
                                          const gpu::Allocation& allocation, bool is_put) {
  if (window.empty()) return MemoryRegion();
  const Access access = is_put ? Access::remote_read : Access::remote_write;
  try {
    if (!allocation) return MemoryRegion(session_->device, window.data(), window.size(), access);
    MemoryRegion region =
        MemoryRegion::on_gpu(session_->device, allocation, window.data(), window.size(), access);
    if (region) return region;
    throw Error(Fault::out_of_memory,
                fmt::format("cannot register {} on {}", format_bytes(window.size()),
                            allocation.context->name()));
  } catch (const Error& error) {
    const bool shrinks = error.fault() == Fault::out_of_memory && window.size() > kLeastWindowBytes;
    if (shrinks) window_bytes_ = std::max(window.size() / 2, kLeastWindowBytes);
    if (!shrinks || is_put) fall_back(error.what());  // a PUT's size is already fixed
    return {};
  }
}

std::variant<Reply, RdmaPath::Declined> RdmaPath::send_once(const HttpCall& call,
                                                            MemoryRegion region,
                                                            std::size_t bytes) {
  const bool is_put = call.method == "PUT";
  Reply reply;
  try {
    reply = connection_.send(call);
  } catch (const UnexpectedBody&) {
    return Declined{"the server did not act on the RDMA token"};
  } catch (...) {
    // The server may still be at work. Its access ends with the queue pair.
    session_->pair.close();
    region = {};
    session_.reset();
    throw;
  }
  if (reply.status == kNotImplemented.status) return Declined{explain(reply)};
  if (!reply.succeeded()) return reply;
  // A server that ignores the token sees an empty PUT, and answers 200 to that.
  const auto moved = parse_unsigned(reply.header(kRdmaBytesHeader));
  if (reply.header(kRdmaReplyHeader) != std::to_string(reply.status) || !moved ||
      (is_put ? *moved != bytes : *moved > bytes)) {
    return Declined{"the server did not confirm the RDMA transfer"};
  }
  if (!is_put && *moved > 0 && !session_->await_last_write()) {
    return Declined{"the server confirmed an RDMA transfer that did not arrive"};
  }
  return reply;
}

void RdmaPath::disconnect() noexcept {
  const std::unique_ptr<Session> session = std::move(session_);
  if (!session) return;
  try {
    connection_.send({.method = "POST",
                      .path = kRdmaDisconnectPath,
                      .headers = {{kRdmaSessionHeader, session->id}},
                      .timeout_seconds = kDisconnectSeconds,
                      .may_repeat = false});
  } catch (const std::exception&) {
    // The server drops idle sessions by itself.
  }
}

void RdmaPath::fall_back(const std::string& reason) {
  if (settings_.choice == PathChoice::rdma) {
    throw Error(Fault::unsupported, "RDMA was asked for, and cannot be used: " + reason);
  }
  http_reason_ = reason;
}

void RdmaPath::give_up(const std::string& reason) {
  disconnect();
  fall_back(reason);
  next_try_ = std::chrono::steady_clock::now() + kPauseAfterFailure;
}

}  // namespace ringrun::detail::store
