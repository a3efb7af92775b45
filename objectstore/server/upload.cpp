#include "objectstore/server/upload.hpp"

#include "objectstore/server/body_decoder.hpp"

namespace ringrun::detail::store {
namespace {

// The body of an RDMA PUT is empty. Storing it would erase the object, so a token that cannot be
// served is an error.
std::optional<RdmaTransfer> transfer_for_upload(const S3Call& call) {
  const auto token = find_field(call.request.headers, kRdmaTokenHeader);
  if (!token) return {};
  std::string refusal;
  if (auto transfer = call.rdma.begin_transfer(*token, refusal)) return transfer;
  throw S3Error(kNotImplemented, refusal + "; nothing was stored, so send the data in the body",
                {{kRdmaReplyHeader, kRdmaDeclined}});
}

std::uint64_t checked_size(std::uint64_t bytes) {
  if (bytes <= kMostPutBytes) return bytes;
  throw S3Error(kEntityTooLarge, "one request carries at most {}; use a multipart upload",
                format_bytes(kMostPutBytes));
}

class UploadHandler final : public RequestHandler {
 public:
  UploadHandler(const S3Call& call, Record metadata, const ChecksumKind* default_checksum,
                std::function<void(StagedFile&)> publish)
      : metadata_(std::move(metadata)),
        publish_(std::move(publish)),
        check_(call.request.headers, call.md5_etags, default_checksum),
        transfer_(transfer_for_upload(call)),
        bytes_(checked_size(transfer_ ? transfer_->window_bytes()
                                      : stated_content_bytes(call.request.headers))),
        file_(call.storage.stage(bytes_)) {}

  void take_body(std::string_view piece) override {
    if (transfer_) throw S3Error(kInvalidRequest, "a PUT with an RDMA token must have no body");
    append(piece);
  }

  Response finish(const Headers& trailers) override {
    if (transfer_) transfer_->fetch([this](std::string_view piece) { append(piece); });
    if (file_.bytes() != bytes_) throw S3Error(kIncompleteBody, "the body is shorter than stated");
    Response response{.headers = check_.finish(trailers)};
    metadata_.insert(response.headers.begin(), response.headers.end());
    file_.seal(metadata_);
    publish_(file_);
    if (transfer_) report_rdma_transfer(response, bytes_);
    return response;
  }

 private:
  void append(std::string_view piece) {
    if (piece.size() > bytes_ - file_.bytes()) {
      throw S3Error(kIncompleteBody, "the body is longer than stated");
    }
    check_.update(piece);
    file_.append(piece);
  }

  Record metadata_;
  std::function<void(StagedFile&)> publish_;
  ContentCheck check_;
  std::optional<RdmaTransfer> transfer_;
  std::uint64_t bytes_;
  StagedFile file_;
};

}  // namespace

std::unique_ptr<RequestHandler> begin_upload(const S3Call& call, Record metadata,
                                             const ChecksumKind* default_checksum,
                                             std::function<void(StagedFile&)> publish) {
  return std::make_unique<UploadHandler>(call, std::move(metadata), default_checksum,
                                         std::move(publish));
}

}  // namespace ringrun::detail::store
