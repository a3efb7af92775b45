#include "objectstore/client/connection.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <random>
#include <thread>
#include <utility>

#include "base/text.hpp"
#include "objectstore/protocol/digest.hpp"
#include "objectstore/protocol/xml.hpp"

namespace ringrun::detail::store {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMostReplyBytes = 16 * kMiB;
constexpr std::size_t kMostReplyHeaders = 1000;
constexpr long kSocketBufferBytes = 256 * kKiB;
constexpr double kConnectSeconds = 10;
constexpr int kAttempts = 5;
constexpr std::chrono::milliseconds kFirstPause{100};
// A busy server is alive, so the client retries for this many times its timeout.
constexpr int kBusyTimeouts = 10;

// The server had no connection to spare, and has not looked at the request.
bool says_busy(const Reply& reply) {
  return reply.status == 503 && reply.headers.contains(kBusyHeader);
}

// At random, so that the ranks of a job do not all come back at once.
void pause_while_busy() {
  std::random_device random;
  std::this_thread::sleep_for(kFirstPause + std::chrono::milliseconds(random() % 900));
}

std::string first_variable(std::initializer_list<const char*> names, const char* otherwise) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return std::string(trim(value));
  }
  return otherwise;
}

bool is_one_word(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(),
                                      [](char c) { return c > ' ' && c < 0x7f && c != ','; });
}

// Text from a server may be printed on a terminal.
std::string without_controls(std::string_view text) {
  std::string result(text.substr(0, 1000));
  std::replace_if(
      result.begin(), result.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return result;
}

}  // namespace

std::string endpoint_from_environment() {
  return first_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "http://127.0.0.1:9000");
}

std::string region_from_environment() {
  return first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1");
}

std::string explain(const Reply& reply) {
  pugi::xml_document document;
  if (const pugi::xml_node error = parse_xml(document, reply.body, "Error")) {
    return without_controls(
        fmt::format("{}: {}", error.child_value("Code"), error.child_value("Message")));
  }
  const char* meaning = reply.status == 404   ? " (no such bucket or key)"
                        : reply.status == 403 ? " (access denied; check the keys)"
                                              : "";
  return fmt::format("the server answered with HTTP status {}{}", reply.status, meaning);
}

ReplyError::ReplyError(const std::string& action, const Reply& reply)
    : Error(Fault::system, fmt::format("cannot {}: {}", action, explain(reply))),
      status_(reply.status) {}

// One attempt at a request, with libcurl's callbacks.
struct HttpConnection::Attempt {
  const HttpCall& call;
  double timeout_seconds;
  Reply reply;
  std::size_t sent_bytes = 0;
  std::uint64_t moved_bytes = 0;
  Clock::time_point last_progress = Clock::now();
  bool has_delivered_data = false;
  bool timed_out = false;
  std::exception_ptr thrown;
  std::array<char, CURL_ERROR_SIZE> problem{};

  template <typename Step>
  bool guarded(Step step) noexcept {
    try {
      step();
    } catch (...) {
      thrown = std::current_exception();
    }
    return !thrown;
  }

  static std::size_t on_header(char* data, std::size_t, std::size_t bytes, void* self) {
    auto& attempt = *static_cast<Attempt*>(self);
    const std::string_view line(data, bytes);
    const bool ok = attempt.guarded([&] {
      if (line.starts_with("HTTP/")) {  // a "100 Continue" may come first
        const auto status = parse_unsigned(line.substr(line.find(' ') + 1, 3));
        attempt.reply = {static_cast<int>(status.value_or(0))};
      } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
        add_header(attempt.reply.headers, line.substr(0, colon), line.substr(colon + 1));
      }
    });
    return ok && attempt.reply.headers.size() <= kMostReplyHeaders ? bytes : 0;
  }

  static std::size_t on_data(char* data, std::size_t, std::size_t bytes, void* self) {
    auto& attempt = *static_cast<Attempt*>(self);
    const bool ok = attempt.guarded([&] {
      if (attempt.reply.succeeded() && attempt.call.take_body) {
        attempt.has_delivered_data = true;
        attempt.call.take_body(attempt.reply, {data, bytes});
      } else {
        attempt.reply.body.append(data, bytes);
      }
    });
    return ok && attempt.reply.body.size() <= kMostReplyBytes ? bytes : 0;
  }

  static std::size_t on_upload(char* room, std::size_t, std::size_t bytes, void* self) {
    auto& attempt = *static_cast<Attempt*>(self);
    const HttpCall& call = attempt.call;
    bytes = std::min(bytes, call.body.size() - attempt.sent_bytes);
    const bool ok = attempt.guarded([&] {
      if (call.read_body) return call.read_body(attempt.sent_bytes, {room, bytes});
      call.body.copy(room, bytes, attempt.sent_bytes);
    });
    attempt.sent_bytes += bytes;
    return ok ? bytes : CURL_READFUNC_ABORT;
  }

  static int on_rewind(void* self, curl_off_t offset, int) {
    static_cast<Attempt*>(self)->sent_bytes = offset;
    return CURL_SEEKFUNC_OK;
  }

  static int on_progress(void* self, curl_off_t, curl_off_t received, curl_off_t, curl_off_t sent) {
    auto& attempt = *static_cast<Attempt*>(self);
    const std::uint64_t moved = received + sent;
    if (std::exchange(attempt.moved_bytes, moved) != moved) attempt.last_progress = Clock::now();
    const std::chrono::duration<double> silence = Clock::now() - attempt.last_progress;
    attempt.timed_out = silence.count() > attempt.timeout_seconds;
    const bool ok = attempt.guarded([&] {
      if (attempt.call.on_progress) attempt.call.on_progress(moved);
    });
    return ok && !attempt.timed_out ? 0 : 1;
  }
};

HttpConnection::HttpConnection(ConnectionSettings settings)
    : settings_(std::move(settings)), curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw Error(Fault::system, "cannot start libcurl");
  origin_ = settings_.endpoint;
  if (origin_.find("://") == std::string::npos) origin_.insert(0, "http://");
  host_ = origin_.substr(origin_.find("://") + 3);
  if (host_.ends_with('/')) {
    host_.pop_back();
    origin_.pop_back();
  }
  if (!(origin_.starts_with("http://") || origin_.starts_with("https://")) || !is_one_word(host_) ||
      host_.find_first_of("/?#@") != std::string::npos) {
    throw Error(Fault::invalid_argument, "the endpoint cannot be " + quote(settings_.endpoint),
                "give http://HOST:PORT, with no path");
  }
  if (!is_one_word(settings_.credentials.access_key) || !is_one_word(settings_.region)) {
    throw Error(Fault::invalid_argument, "the access key or the region is not one word of ASCII");
  }
}

int HttpConnection::perform(Attempt& attempt) {
  const HttpCall& call = attempt.call;
  const std::string path = encode_path(call.path);
  Headers headers = call.headers;
  headers["host"] = host_;
  headers[kPathStyleHeader] = "1";
  if (!headers.contains(kPayloadHashHeader)) {
    headers.emplace(kPayloadHashHeader, hex(digest_of(HashAlgorithm::sha256, call.body)));
  }
  sign_headers(settings_.credentials, settings_.region, std::time(nullptr), call.method, path,
               call.query, headers);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(nullptr, curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    curl_slist* longer = curl_slist_append(lines.get(), (name + ": ").append(value).c_str());
    if (longer == nullptr) throw std::bad_alloc();
    if (!lines) lines.reset(longer);
  }
  const std::string url =
      origin_ + path + (call.query.empty() ? "" : '?' + canonical_query(call.query));

  const auto set = [this](CURLoption option, auto value) {
    curl_easy_setopt(curl_.get(), option, value);
  };
  curl_easy_reset(curl_.get());  // keeps the connection
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROXY, "");  // RDMA needs a direct route, and http_proxy leaves the cluster
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_CONNECTTIMEOUT_MS,
      static_cast<long>(1000 * std::min(kConnectSeconds, attempt.timeout_seconds)));
  set(CURLOPT_BUFFERSIZE, kSocketBufferBytes);
  set(CURLOPT_UPLOAD_BUFFERSIZE, kSocketBufferBytes);
  set(CURLOPT_USERAGENT, "ringrun/" RINGRUN_VERSION_TEXT);
  set(CURLOPT_HTTPHEADER, lines.get());
  set(CURLOPT_ERRORBUFFER, attempt.problem.data());
  if (call.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  if (call.method == "PUT" || call.method == "POST") {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
    if (call.body.size() <= kMiB) curl_slist_append(lines.get(), "Expect:");  // saves a round trip
  }
  set(CURLOPT_CUSTOMREQUEST, call.method.c_str());
  set(CURLOPT_HEADERFUNCTION, &Attempt::on_header);
  set(CURLOPT_WRITEFUNCTION, &Attempt::on_data);
  set(CURLOPT_READFUNCTION, &Attempt::on_upload);
  set(CURLOPT_SEEKFUNCTION, &Attempt::on_rewind);
  set(CURLOPT_XFERINFOFUNCTION, &Attempt::on_progress);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA,
                                  CURLOPT_SEEKDATA, CURLOPT_XFERINFODATA}) {
    set(option, &attempt);
  }
  set(CURLOPT_NOPROGRESS, 0L);
  const CURLcode result = curl_easy_perform(curl_.get());
  // Closing the connection may use these later, when `attempt` is gone.
  set(CURLOPT_NOPROGRESS, 1L);
  set(CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  return result;
}

Reply HttpConnection::send(const HttpCall& call) {
  const double timeout =
      call.timeout_seconds > 0 ? call.timeout_seconds : settings_.timeout_seconds;
  // Only best-effort clean-up requests shorten the timeout, and they must not wait long.
  const std::chrono::duration<double> busy_timeout(
      timeout < settings_.timeout_seconds ? timeout : kBusyTimeouts * timeout);
  const Clock::time_point start = Clock::now();
  for (int tries = 1;;) {
    Attempt attempt{call, timeout};
    const auto result = static_cast<CURLcode>(perform(attempt));
    if (attempt.thrown) std::rethrow_exception(attempt.thrown);
    if (says_busy(attempt.reply) && Clock::now() - start < busy_timeout) {
      pause_while_busy();
      continue;
    }
    const bool is_transient = result == CURLE_GOT_NOTHING || result == CURLE_SEND_ERROR ||
                              result == CURLE_RECV_ERROR || attempt.reply.status == 503;
    if (is_transient && call.may_repeat && !attempt.has_delivered_data && tries < kAttempts) {
      std::this_thread::sleep_for(kFirstPause * (1 << (tries - 1)));
      ++tries;
      continue;
    }
    if (result == CURLE_OK) return std::move(attempt.reply);
    if (attempt.timed_out) {
      throw Error(Fault::timeout,
                  fmt::format("{} has been silent for {} s", origin_, std::lround(timeout)),
                  "check the server, or allow it longer");
    }
    const char* problem = attempt.problem[0] ? attempt.problem.data() : curl_easy_strerror(result);
    throw Error(result == CURLE_URL_MALFORMAT ? Fault::invalid_argument : Fault::system,
                fmt::format("the request to {} failed: {}", origin_, without_controls(problem)),
                "check the endpoint, and that `ringrun store serve` is running there");
  }
}

Reply HttpConnection::send_or_throw(const HttpCall& call, const std::string& action) {
  Reply reply = send(call);
  if (!reply.succeeded()) throw ReplyError(action, reply);
  return reply;
}

std::string HttpConnection::local_address() const {
  const char* address = nullptr;
  curl_easy_getinfo(curl_.get(), CURLINFO_LOCAL_IP, &address);
  return address == nullptr ? "" : address;
}

}  // namespace ringrun::detail::store
