// An S3 client that moves data by RDMA where it can. For one thread. Failures throw Error.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "objectstore/client/rdma_path.hpp"
#include "objectstore/protocol/object_name.hpp"

namespace ringrun::detail::store {

struct ClientSettings {
  ConnectionSettings connection;
  RdmaPathSettings rdma;
  bool checksums = true;
  // Called at least once a second during a transfer. `total` is 0 if unknown. Throw to cancel.
  std::function<void(std::uint64_t done, std::uint64_t total)> on_progress;
};

struct TransferResult {
  std::uint64_t bytes = 0;
  std::uint64_t object_bytes = 0;
  std::string etag;
  std::string http_reason;  // why some or all of the data went over HTTP; empty if none did

  bool by_rdma() const { return http_reason.empty(); }
};

struct ListEntry {
  std::string key;  // or a prefix, or a bucket's name
  bool is_prefix = false;
  std::uint64_t bytes = 0;
  std::string modified;
  std::string etag;
};

// "s3://bucket/key", where the key may be empty. Throws Fault::invalid_argument.
ObjectName parse_s3_url(std::string_view url);

class Client {
 public:
  using Sink = std::function<void(std::string_view data)>;
  // Fills the buffer, or as much of it as is left of the data, and returns that count.
  using Source = std::function<std::size_t(std::span<char> buffer)>;

  explicit Client(ClientSettings settings);

  const std::string& endpoint() const { return settings_.connection.endpoint; }

  std::uint64_t size_of(const ObjectName& name);

  // The buffers of read(), read_whole() and write() may be on a GPU.
  // As pread() does, it fills the buffer unless the object ends first. All the bytes are of one
  // version of the object.
  TransferResult read(const ObjectName& name, std::uint64_t offset, std::span<char> buffer);
  // Throws Fault::truncated if the buffer is too small for the whole object.
  TransferResult read_whole(const ObjectName& name, std::span<char> buffer);
  TransferResult read_to(const ObjectName& name, ByteRange range, const Sink& sink);

  TransferResult write(const ObjectName& name, std::string_view data);
  // `expected_bytes` sets the size of the parts, and may be 0.
  TransferResult write_from(const ObjectName& name, const Source& source,
                            std::uint64_t expected_bytes);

  void remove(const ObjectName& name);
  // Throws if there is no such object, where remove() succeeds.
  void remove_existing(const ObjectName& name);
  bool has_bucket(const std::string& bucket);
  void create_bucket(const std::string& bucket);
  std::vector<ListEntry> list_buckets();
  // `prefix.key` need not be a whole key. Unless `recursive`, keys are rolled up at slashes.
  void list(const ObjectName& prefix, bool recursive,
            const std::function<void(const ListEntry&)>& visit);
  // At any depth. Every key starts with `prefix.key` and has no NUL, whatever the server sends.
  std::vector<ListEntry> objects_under(const ObjectName& prefix);

  // The processor time that the server has used, if it is one of ours.
  std::optional<double> server_cpu_seconds();

 private:
  class Download;
  class Upload;

  // How much of a stream is held at a time.
  static constexpr std::size_t kStreamWindowBytes = 64 * kMiB;

  // Refuses an empty key, with which a request would act on the bucket itself.
  static void check_name(const ObjectName& name);
  static void check_bucket(const std::string& bucket);
  TransferResult read_into(const ObjectName& name, std::uint64_t offset, std::span<char> buffer,
                           bool needs_whole);
  TransferResult stream(const ObjectName& name, ByteRange range, const Sink& sink,
                        bool needs_whole);
  void report_progress(std::uint64_t done, std::uint64_t total) const;

  ClientSettings settings_;
  HttpConnection connection_;
  RdmaPath rdma_;
};

}  // namespace ringrun::detail::store
