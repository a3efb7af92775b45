#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/mapping.hpp"
#include "gpu/pipeline.hpp"
#include "objectstore/client/client.hpp"
#include "objectstore/client/gpu_data.hpp"
#include "objectstore/protocol/digest.hpp"
#include "objectstore/protocol/xml.hpp"

namespace ringrun::detail::store {

// Writes an object in one PUT, or as a multipart upload that is aborted unless it completes.
class Client::Upload {
 public:
  // `allocation` is that of all the data, if that is on a GPU.
  Upload(Client& client, const ObjectName& name, std::uint64_t expected_bytes,
         const gpu::Allocation& allocation = {})
      : client_(client),
        name_(name),
        action_("put " + quote(name.url())),
        expected_bytes_(expected_bytes),
        allocation_(allocation) {
    check_name(name);
  }
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;

  ~Upload() {
    if (upload_id_.empty()) return;
    try {
      client_.connection_.send({.method = "DELETE",
                                .path = name_.path(),
                                .query = {{"uploadId", upload_id_}},
                                .timeout_seconds = 5,
                                .may_repeat = false});
    } catch (const std::exception&) {
      // The error that led here is the one to report.
    }
  }

  // At most `wish`, unless S3's limits on parts ask for more.
  std::size_t part_bytes(std::uint64_t wanted) {
    if (client_.rdma_.is_available()) {
      wanted = std::min<std::uint64_t>(wanted, client_.rdma_.window_bytes());
    }
    return std::max({wanted, kLeastPartBytes, expected_bytes_ / kMostParts + 1});
  }

  TransferResult put_whole(std::string_view data) {
    result_.etag = put({}, data, checksum_of(data));
    return finished();
  }

  void put_part(std::string_view data) {
    if (upload_id_.empty()) begin_parts();
    if (++parts_ > kMostParts) {
      throw Error(Fault::invalid_argument,
                  fmt::format("cannot {}: it has over 10000 parts", action_),
                  "put a file, whose size is known, instead of a stream");
    }
    const std::string checksum = checksum_of(data);
    const std::string etag =
        put({{"uploadId", upload_id_}, {"partNumber", std::to_string(parts_)}}, data, checksum);
    part_list_.open("Part").number("PartNumber", parts_).text("ETag", etag);
    if (!checksum.empty()) {
      part_list_.text("ChecksumCRC32C", base64(checksum));
      whole_checksum_ = combine_crcs(kCrc32c.algorithm, whole_checksum_, checksum, data.size());
    }
    part_list_.close();
  }

  TransferResult complete() {
    const std::string body = part_list_.finish();
    HttpCall call{"POST", name_.path(), {{"uploadId", upload_id_}}, {}, body};
    if (!whole_checksum_.empty()) call.headers.emplace(kCrc32c.header, base64(whole_checksum_));
    call.on_progress = [this](auto) { client_.report_progress(result_.bytes, expected_bytes_); };
    result_.etag = demand_text(call, "CompleteMultipartUploadResult", "ETag");
    upload_id_.clear();
    return finished();
  }

 private:
  std::string checksum_of(std::string_view data) const {
    if (!client_.settings_.checksums) return "";
    Digest checksum(kCrc32c.algorithm);
    add_to_digest(checksum, data, allocation_);
    return checksum.finish();
  }

  // The server sends the status of a slow operation before it ends, so a 200 may still hold an
  // error.
  std::string demand_text(const HttpCall& call, const char* root, const char* child) {
    const Reply reply = client_.connection_.send_or_throw(call, action_);
    pugi::xml_document document;
    std::string text = parse_xml(document, reply.body, root).child_value(child);
    if (text.empty()) throw ReplyError(action_, reply);
    return text;
  }

  void begin_parts() {
    HttpCall call{"POST", name_.path(), {{"uploads", ""}}};
    if (client_.settings_.checksums) {
      call.headers = {{"x-amz-checksum-algorithm", "CRC32C"},
                      {"x-amz-checksum-type", "FULL_OBJECT"}};
    }
    upload_id_ = demand_text(call, "InitiateMultipartUploadResult", "UploadId");
  }

  // Returns the ETag.
  std::string put(Query query, std::string_view data, const std::string& checksum) {
    HttpCall call{"PUT", name_.path(), std::move(query)};
    call.headers.emplace(kPayloadHashHeader, kUnsignedPayload);
    if (!checksum.empty()) call.headers.emplace(kCrc32c.header, base64(checksum));
    call.on_progress = [this](std::uint64_t sent) {
      client_.report_progress(result_.bytes + sent, expected_bytes_);
    };
    std::optional<Reply> reply = client_.rdma_.send(call, data, allocation_);
    if (!reply) {
      if (result_.by_rdma()) result_.http_reason = client_.rdma_.http_reason();
      call.body = data;
      std::optional<gpu::Download> download;
      if (allocation_) {
        download.emplace(*allocation_.context, data.data(), data.size());
        call.read_body = [&](std::size_t offset_bytes, std::span<char> room) {
          download->read(offset_bytes, room.data(), room.size());
        };
      }
      reply = client_.connection_.send(call);
    }
    if (!reply->succeeded()) throw ReplyError(action_, *reply);
    if (reply->header("etag").empty()) {
      throw Error(Fault::system, fmt::format("cannot {}: the answer has no ETag", action_),
                  "check that the endpoint is an S3 server");
    }
    result_.bytes += data.size();
    return std::string(reply->header("etag"));
  }

  TransferResult finished() {
    result_.object_bytes = result_.bytes;
    return result_;
  }

  Client& client_;
  const ObjectName& name_;
  std::string action_;
  std::uint64_t expected_bytes_;
  gpu::Allocation allocation_;
  TransferResult result_;
  std::string upload_id_;
  std::uint64_t parts_ = 0;
  XmlWriter part_list_{"CompleteMultipartUpload"};
  std::string whole_checksum_;
};

TransferResult Client::write(const ObjectName& name, std::string_view data) {
  check_name(name);
  const gpu::Allocation allocation = await_if_on_gpu(data);
  if (rdma_.needs_staging(allocation, data)) {
    gpu::Download download(*allocation.context, data.data(), data.size());
    std::size_t done = 0;
    const auto source = [&](std::span<char> room) {
      const std::size_t bytes = std::min(room.size(), data.size() - done);
      download.read(std::exchange(done, done + bytes), room.data(), bytes);
      return bytes;
    };
    return write_from(name, source, data.size());
  }
  Upload upload(*this, name, data.size(), allocation);
  const std::size_t part_bytes = upload.part_bytes(kMostPutBytes);
  if (data.size() <= part_bytes) return upload.put_whole(data);
  for (std::size_t at = 0; at < data.size(); at += part_bytes) {
    upload.put_part(data.substr(at, part_bytes));
  }
  return upload.complete();
}

TransferResult Client::write_from(const ObjectName& name, const Source& source,
                                  std::uint64_t expected_bytes) {
  Upload upload(*this, name, expected_bytes);
  const std::size_t part_bytes = upload.part_bytes(kStreamWindowBytes);
  // One byte more than a part shows whether another part follows.
  const Mapping memory = Mapping::anonymous(part_bytes + 1);
  const std::span buffer(reinterpret_cast<char*>(memory.data()), part_bytes + 1);
  std::size_t held = source(buffer);
  if (held <= part_bytes) return upload.put_whole({buffer.data(), held});
  while (held > part_bytes) {
    upload.put_part({buffer.data(), part_bytes});
    buffer.front() = buffer.back();
    held = 1 + source(buffer.subspan(1));
  }
  upload.put_part({buffer.data(), held});
  return upload.complete();
}

}  // namespace ringrun::detail::store
