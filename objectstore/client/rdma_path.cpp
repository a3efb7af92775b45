#include "objectstore/client/rdma_path.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "objectstore/protocol/rdma.hpp"
#include "objectstore/protocol/s3_error.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::size_t kMostWindowBytes = 2 * kGiB;
constexpr std::size_t kLeastWindowBytes = 16 * kKiB;
// HTTP is silent while RDMA works, so a large window is allowed longer.
constexpr double kSlowestBytesPerSecond = 4 * kMiB;
constexpr std::chrono::seconds kPauseAfterFailure{60};
constexpr std::chrono::seconds kLastWriteTimeout{5};
constexpr double kDisconnectSeconds = 2;

// RDMA is out of reach for the reason given, but HTTP is not.
struct Unavailable : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace

struct RdmaPath::Session {
  Session(const VerbsSettings& settings, const std::string& local_address, VerbsApi& api)
      : device(settings, local_address, api),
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

// The server did not act on the token. A new session may fare better.
struct RdmaPath::Declined : std::runtime_error {
  using runtime_error::runtime_error;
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
    try {
      connect();
    } catch (const Unavailable& problem) {
      give_up(problem.what());
    }
  }
  return session_ != nullptr;
}

void RdmaPath::connect() {
  const auto on_device = [](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      throw Unavailable(error.what());
    }
  };
  const auto ask = [this](const HttpCall& call) {
    Reply reply = connection_.send(call);
    if (reply.status == 200 && reply.header(kRdmaReplyHeader) == "200") return reply;
    const bool is_foreign = call.method == "GET" && reply.header(kRdmaReplyHeader).empty();
    throw Unavailable(is_foreign && reply.status != 403 ? "the server does not offer RDMA"
                                                        : explain(reply));
  };
  on_device([this] {
    if (!find_rdma(settings_.verbs, api_)) throw Unavailable("this host has no RDMA device");
  });
  // Asking first also shows which of this host's addresses leads to the server.
  ask({"GET", kRdmaStatusPath});
  std::unique_ptr<Session> session;
  on_device([&] {
    session = std::make_unique<Session>(settings_.verbs, connection_.local_address(), api_);
  });
  const Reply reply = ask({.method = "POST",
                           .path = kRdmaConnectPath,
                           .headers = {{kRdmaAddressHeader, session->pair.address()}},
                           .may_repeat = false});
  session->id = reply.header(kRdmaSessionHeader);
  if (!is_rdma_session_id(session->id)) throw Unavailable("the server named no RDMA session");
  session_ = std::move(session);
  on_device([&] { session_->pair.connect(reply.header(kRdmaAddressHeader)); });

  // A part of the limit is left for the queues, and for the job's own RDMA.
  const std::size_t pinnable = api_.locked_limit_bytes().value_or(SIZE_MAX) / 4 * 3;
  window_bytes_ = std::clamp(pinnable, kLeastWindowBytes, kMostWindowBytes);
}

std::optional<Reply> RdmaPath::send(HttpCall call, std::span<const char> window) {
  call.may_repeat = false;
  call.timeout_seconds = connection_.settings().timeout_seconds +
                         static_cast<double>(window.size()) / kSlowestBytesPerSecond;
  call.headers[std::string(kPayloadHashHeader)] = kUnsignedPayload;
  call.take_body = [](const Reply&, std::string_view) {
    throw Declined("the server did not act on the RDMA token");
  };
  // The first session may have expired, or be from before the server was restarted.
  for (bool is_last = false; is_available(); is_last = true) {
    try {
      Reply reply = send_once(call, window);
      if (reply.status != kRdmaFailed.status) return reply;
      give_up(explain(reply));
    } catch (const Declined& problem) {
      disconnect();
      if (is_last) give_up(problem.what());
    } catch (const Unavailable& problem) {
      fall_back(problem.what());
      break;
    }
  }
  return {};
}

Reply RdmaPath::send_once(HttpCall& call, std::span<const char> window) {
  const bool is_put = call.method == "PUT";
  MemoryRegion region;
  RdmaToken token{session_->id};
  if (!window.empty()) {
    try {
      region = MemoryRegion(session_->device, window.data(), window.size(),
                            is_put ? Access::remote_read : Access::remote_write);
    } catch (const Error& error) {
      if (error.fault() == Fault::out_of_memory && window.size() > kLeastWindowBytes) {
        window_bytes_ = std::max(window.size() / 2, kLeastWindowBytes);
        if (!is_put) throw WindowTooLarge();  // a PUT cannot be cut up any more
      }
      throw Unavailable(error.what());
    }
    token = {session_->id, region.address(), static_cast<std::uint32_t>(window.size()),
             region.remote_key()};
  }
  call.headers[kRdmaTokenHeader] = format_rdma_token(token);

  Reply reply;
  try {
    reply = connection_.send(call);
  } catch (const Declined&) {
    throw;
  } catch (...) {
    // The server may still be at work. Its access ends with the queue pair.
    session_->pair.close();
    region = {};
    session_.reset();
    throw;
  }
  if (reply.status == kNotImplemented.status) throw Declined(explain(reply));
  if (!reply.succeeded()) return reply;
  // A server that ignores the token sees an empty PUT, and answers 200 to that.
  const auto moved = parse_unsigned(reply.header(kRdmaBytesHeader));
  if (reply.header(kRdmaReplyHeader) != std::to_string(reply.status) || !moved ||
      (is_put ? *moved != window.size() : *moved > window.size())) {
    throw Declined("the server did not confirm the RDMA transfer");
  }
  if (!is_put && *moved > 0 && !session_->await_last_write()) {
    throw Declined("the server confirmed an RDMA transfer that did not arrive");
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
