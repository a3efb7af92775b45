#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/mapping.hpp"
#include "gpu/pipeline.hpp"
#include "objectstore/client/client.hpp"
#include "objectstore/client/gpu_data.hpp"
#include "objectstore/protocol/digest.hpp"
#include "objectstore/protocol/rdma.hpp"
#include "objectstore/protocol/s3_error.hpp"

namespace ringrun::detail::store {

// Reads a range a window at a time by RDMA, or all that is left of it in one HTTP request. With a
// `sink`, the buffer is only scratch space for RDMA.
class Client::Download {
 public:
  Download(Client& client, const ObjectName& name, ByteRange range, std::span<char> buffer,
           const Sink* sink, const gpu::Allocation& allocation = {})
      : client_(client),
        name_(name),
        range_{range.offset, std::min(range.bytes, UINT64_MAX - range.offset)},
        buffer_(buffer),
        sink_(sink),
        allocation_(allocation) {
    check_name(name);
    if (allocation) upload_.emplace(*allocation.context, buffer.data(), buffer.size());
  }

  TransferResult run(bool needs_whole) {
    do {
      if (range_.bytes == 0) {
        take_end_of_object();
      } else if (!fetch_by_rdma()) {
        fetch_by_http();
      }
      if (needs_whole && result_.object_bytes > range_.bytes) {
        throw Error(Fault::truncated,
                    fmt::format("{} has {} bytes, and the buffer {}", quote(name_.url()),
                                result_.object_bytes, range_.bytes));
      }
    } while (result_.bytes < total_bytes());
    if (upload_) upload_->finish();
    if (checksum_ && base64(checksum_->finish()) != expected_checksum_) {
      fail("the data does not have the checksum that it was stored with");
    }
    return result_;
  }

 private:
  std::uint64_t position() const { return range_.offset + result_.bytes; }
  std::uint64_t total_bytes() const {
    return std::min(range_.bytes, result_.object_bytes - range_.offset);
  }

  [[noreturn]] void fail(const std::string& problem) const {
    throw Error(Fault::system, fmt::format("cannot get {}: {}", quote(name_.url()), problem));
  }

  HttpCall call_for(std::uint64_t bytes) {
    HttpCall call{"GET", name_.path()};
    const bool is_open = position() + bytes > INT64_MAX;
    call.headers["range"] = fmt::format("bytes={}-{}", position(),
                                        is_open ? "" : std::to_string(position() + bytes - 1));
    if (!result_.etag.empty()) call.headers["if-match"] = result_.etag;
    if (client_.settings_.checksums) call.headers["x-amz-checksum-mode"] = "ENABLED";
    call.on_progress = [this](std::uint64_t) {
      client_.report_progress(result_.bytes, has_begun_ ? total_bytes() : 0);
    };
    return call;
  }

  bool fetch_by_rdma() {
    RdmaPath& rdma = client_.rdma_;
    if (!result_.by_rdma() || !rdma.is_available()) return false;
    std::span<char> window = sink_ != nullptr ? buffer_ : buffer_.subspan(result_.bytes);
    const std::uint64_t left = (has_begun_ ? total_bytes() : range_.bytes) - result_.bytes;
    window = window.first(std::min<std::uint64_t>({window.size(), rdma.window_bytes(), left}));

    const std::optional<Reply> reply = rdma.send(call_for(window.size()), window, allocation_);
    if (!reply) return rdma.window_bytes() < window.size() && fetch_by_rdma();
    if (!is_data(*reply)) return true;
    const std::uint64_t bytes = take_head(*reply, window.size());
    if (parse_unsigned(reply->header(kRdmaBytesHeader)) != bytes) fail("RDMA moved too little");
    if (result_.bytes == 0 && bytes < total_bytes() && wants_checksum()) {
      HttpCall head = call_for(1);  // only a reply about the whole object has its checksum
      head.method = "HEAD";
      head.headers.erase("range");
      expect_checksum(client_.connection_.send_or_throw(head, "get " + quote(name_.url())));
    }
    if (allocation_) gpu::flush_rdma_writes(*allocation_.context);
    take_data({window.data(), bytes}, allocation_);
    return true;
  }

  void fetch_by_http() {
    if (result_.by_rdma()) result_.http_reason = client_.rdma_.http_reason();
    const std::uint64_t asked = range_.bytes - result_.bytes;
    std::optional<std::uint64_t> left;
    HttpCall call = call_for(asked);
    call.take_body = [&](const Reply& head, std::string_view piece) {
      if (!left) left = take_head(head, asked);
      if (piece.size() > *left) fail("the server sent more than it stated");
      *left -= piece.size();
      if (upload_) {
        upload_->write(result_.bytes, piece.data(), piece.size());
      } else if (sink_ == nullptr) {
        std::memcpy(buffer_.data() + result_.bytes, piece.data(), piece.size());
      }
      take_data(piece, {});
    };
    const Reply reply = client_.connection_.send(call);
    if (!is_data(reply)) return;
    if (!left) left = take_head(reply, asked);
    if (left != 0U) fail("the server sent less than it stated");
  }

  bool is_data(const Reply& reply) {
    if (reply.succeeded()) return true;
    if (reply.status == kPreconditionFailed.status) fail("it was replaced while it was being read");
    if (reply.status != kInvalidRange.status || has_begun_) {
      throw ReplyError("get " + quote(name_.url()), reply);
    }
    take_end_of_object();
    if (total_bytes() > 0) fail("it was replaced while it was being read");
    return false;
  }

  // HTTP cannot ask for an empty range, so a read of no bytes uses HEAD.
  void take_end_of_object() {
    const Reply reply =
        client_.connection_.send_or_throw({"HEAD", name_.path()}, "get " + quote(name_.url()));
    result_.object_bytes = parse_unsigned(reply.header("content-length")).value_or(0);
    result_.etag = reply.header("etag");
    if (!client_.rdma_.is_available()) result_.http_reason = client_.rdma_.http_reason();
    if (range_.offset <= result_.object_bytes) return;
    throw Error(Fault::invalid_argument,
                fmt::format("the offset {} lies past the {} bytes of {}", range_.offset,
                            result_.object_bytes, quote(name_.url())));
  }

  // Checks that the reply is about the bytes that were asked for, and returns their count.
  std::uint64_t take_head(const Reply& reply, std::uint64_t asked) {
    const std::string_view range = reply.header("content-range");
    const bool is_partial = reply.status == 206;
    const auto object_bytes = parse_unsigned(is_partial ? range.substr(range.find('/') + 1)
                                                        : reply.header("content-length"));
    if (!object_bytes || *object_bytes < position()) fail("the server does not state its size");
    const std::uint64_t bytes = std::min(asked, *object_bytes - position());
    const std::string expected = fmt::format("bytes {}-{}/", position(), position() + bytes - 1);
    if (is_partial ? !range.starts_with(expected) : bytes != *object_bytes) {
      fail("the server sent another range than was asked for");
    }
    if (std::exchange(has_begun_, true)) {
      if (reply.header("etag") != result_.etag || *object_bytes != result_.object_bytes) {
        fail("it was replaced while it was being read");
      }
      return bytes;
    }
    result_.object_bytes = *object_bytes;
    result_.etag = reply.header("etag");
    if (bytes == *object_bytes && wants_checksum()) expect_checksum(reply);
    return bytes;
  }

  bool wants_checksum() const {
    return client_.settings_.checksums && total_bytes() == result_.object_bytes;
  }

  void expect_checksum(const Reply& reply) {
    for (const ChecksumKind& kind : kChecksumKinds) {
      // A composite checksum ("...-3") covers the parts' checksums, so the data cannot verify it.
      if (from_base64(reply.header(kind.header)).value_or("").size() != kind.bytes) continue;
      if (reply.header("x-amz-checksum-type") == "COMPOSITE") continue;
      expected_checksum_ = reply.header(kind.header);
      checksum_.emplace(kind.algorithm);
    }
  }

  void take_data(std::string_view data, const gpu::Allocation& allocation) {
    if (checksum_) add_to_digest(*checksum_, data, allocation);
    if (sink_ != nullptr) (*sink_)(data);
    result_.bytes += data.size();
  }

  Client& client_;
  const ObjectName& name_;
  ByteRange range_;
  std::span<char> buffer_;
  const Sink* sink_;
  gpu::Allocation allocation_;  // of the buffer, if that is on a GPU
  std::optional<gpu::Upload> upload_;
  TransferResult result_;
  bool has_begun_ = false;
  std::optional<Digest> checksum_;
  std::string expected_checksum_;
};

TransferResult Client::read(const ObjectName& name, std::uint64_t offset, std::span<char> buffer) {
  return read_into(name, offset, buffer, false);
}

TransferResult Client::read_whole(const ObjectName& name, std::span<char> buffer) {
  return read_into(name, 0, buffer, true);
}

TransferResult Client::read_to(const ObjectName& name, ByteRange range, const Sink& sink) {
  return stream(name, range, sink, false);
}

TransferResult Client::read_into(const ObjectName& name, std::uint64_t offset,
                                 std::span<char> buffer, bool needs_whole) {
  check_name(name);
  const ByteRange range{offset, buffer.size()};
  const gpu::Allocation allocation = await_if_on_gpu({buffer.data(), buffer.size()});
  if (!rdma_.needs_staging(allocation, buffer)) {
    return Download(*this, name, range, buffer, nullptr, allocation).run(needs_whole);
  }
  gpu::Upload upload(*allocation.context, buffer.data(), buffer.size());
  std::size_t done = 0;
  const auto sink = [&](std::string_view data) {
    upload.write(std::exchange(done, done + data.size()), data.data(), data.size());
  };
  TransferResult result = stream(name, range, sink, needs_whole);
  upload.finish();
  return result;
}

TransferResult Client::stream(const ObjectName& name, ByteRange range, const Sink& sink,
                              bool needs_whole) {
  check_name(name);
  // Pinning touches every page, so a small object gets a small window.
  std::uint64_t window_bytes = kMiB;
  if (rdma_.is_available()) {
    const Reply head = connection_.send({"HEAD", name.path()});
    const std::uint64_t size = parse_unsigned(head.header("content-length")).value_or(0);
    window_bytes = std::clamp<std::uint64_t>(std::min(size, range.bytes), kMiB, kStreamWindowBytes);
  }
  const Mapping scratch = Mapping::anonymous(window_bytes);
  const std::span window(reinterpret_cast<char*>(scratch.data()), window_bytes);
  return Download(*this, name, range, window, &sink).run(needs_whole);
}

}  // namespace ringrun::detail::store
