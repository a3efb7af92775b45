#include "objectstore/server/http_response.hpp"

#include <cstring>
#include <future>
#include <memory>

namespace ringrun::detail::store {
namespace {

constexpr std::chrono::seconds kBlankInterval{2};

// The XML declaration, a blank now and then while the work goes on, and then its document.
class SlowBody {
 public:
  explicit SlowBody(std::function<std::string()> work)
      : document_(std::async(std::launch::async, std::move(work))) {}

  static ssize_t read(void* self, std::uint64_t, char* buffer, std::size_t room) noexcept {
    auto& body = *static_cast<SlowBody*>(self);
    if (body.unsent_.empty()) {
      if (!body.document_.valid()) return MHD_CONTENT_READER_END_OF_STREAM;
      const bool is_done = body.document_.wait_for(kBlankInterval) == std::future_status::ready;
      body.unsent_ = is_done ? body.document_.get() : " ";
    }
    const std::size_t bytes = body.unsent_.copy(buffer, room);
    body.unsent_.erase(0, bytes);
    return static_cast<ssize_t>(bytes);
  }

  static void destroy(void* self) noexcept { delete static_cast<SlowBody*>(self); }

 private:
  std::string unsent_{XmlWriter::kDeclaration};
  std::future<std::string> document_;
};

MHD_Response* create_body(Response& response) {
  MHD_Response* created = nullptr;
  if (response.slow_xml) {
    auto body = std::make_unique<SlowBody>(std::move(response.slow_xml));
    created = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4096, SlowBody::read, body.get(),
                                                SlowBody::destroy);
    if (created != nullptr) std::ignore = body.release();
  } else if (response.file) {
    created = MHD_create_response_from_fd_at_offset64(response.range.bytes, response.file.get(),
                                                      response.range.offset);
    if (created != nullptr) response.file.release();
  } else {
    created = MHD_create_response_from_buffer(response.text.size(), response.text.data(),
                                              MHD_RESPMEM_MUST_COPY);
  }
  return created;
}

// Header names are case-insensitive, but many scripts expect "Content-Type". User metadata stays as
// it was stored.
std::string canonical_case(std::string name) {
  if (name == "etag") return "ETag";
  if (name.starts_with("x-amz-")) return name;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (at == 0 || name[at - 1] == '-') name[at] = static_cast<char>(std::toupper(name[at]));
  }
  return name;
}

}  // namespace

bool queue_response(MHD_Connection* connection, Response response) {
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> created(create_body(response),
                                                                       MHD_destroy_response);
  if (!created) return false;
  for (const auto& [name, value] : response.headers) {
    // The library refuses an empty value, and readers drop the blank.
    MHD_add_response_header(created.get(), canonical_case(name).c_str(),
                            value.empty() ? " " : value.c_str());
  }
  return MHD_queue_response(connection, response.status, created.get()) == MHD_YES;
}

}  // namespace ringrun::detail::store
