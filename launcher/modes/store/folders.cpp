#include "launcher/modes/store/folders.hpp"

#include "launcher/modes/store/local_file.hpp"
#include "launcher/modes/store/local_folder.hpp"
#include "launcher/modes/store/shared.hpp"

namespace ringrun::detail::store {

void FolderCopy::transfer(const ObjectName& name, const std::function<TransferResult()>& move) {
  tally_.attempt(client_, name, [&] {
    const TransferResult done = move();
    // Making a folder moves nothing, and has no ETag.
    if (!done.etag.empty() && (!http_reason_ || !done.by_rdma())) http_reason_ = done.http_reason;
    return done.bytes;
  });
}

void FolderCopy::get(const ObjectName& prefix, const std::string& path) {
  const std::vector<ListEntry> objects = objects_in_folder(client_, prefix);
  for (const ListEntry& object : objects) total_bytes_ += object.bytes;
  const DestinationFolder folder(path);
  for (const ListEntry& object : objects) {
    const ObjectName name{prefix.bucket, object.key};
    transfer(name, [&] {
      const std::string relative = object.key.substr(prefix.key.size());
      Descriptor parent = folder.parent_of(relative);
      if (object.key.ends_with('/')) {
        if (object.bytes == 0) return TransferResult();
        throw Error(Fault::invalid_argument, quote(name.url()) + " has data and a folder's name",
                    "get that object by itself, into a file that you name");
      }
      DestinationFile file(std::move(parent), std::string(path).append("/").append(relative));
      TransferResult done =
          client_.read_to(name, {0, UINT64_MAX}, [&](std::string_view data) { file.write(data); });
      file.commit();
      return done;
    });
  }
}

void FolderCopy::put(const std::string& path, const ObjectName& prefix, bool follows_links_out,
                     bool creates_bucket) {
  const std::vector<LocalEntry> entries = survey_folder(path, follows_links_out, tally_);
  for (const LocalEntry& entry : entries) total_bytes_ += entry.bytes;
  if (creates_bucket) client_.create_bucket(prefix.bucket);
  for (const LocalEntry& entry : entries) {
    const ObjectName name{prefix.bucket, prefix.key + entry.name};
    transfer(name, [&] {
      if (entry.name.ends_with('/')) return client_.write(name, {});
      SourceFile file(path + '/' + entry.name);
      return client_.write_from(
          name, [&](std::span<char> buffer) { return file.read(buffer); }, file.expected_bytes());
    });
  }
}

}  // namespace ringrun::detail::store
