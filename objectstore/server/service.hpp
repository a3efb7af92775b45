// The S3 API over a folder, apart from any HTTP library. Any thread may call.
#pragma once

#include <memory>

#include "objectstore/protocol/sigv4.hpp"
#include "objectstore/server/addressing.hpp"
#include "objectstore/server/operations.hpp"

namespace ringrun::detail::store {

inline constexpr std::size_t kMostHeadBytes = 16 * kKiB;

struct ServiceSettings {
  std::string folder;
  Credentials credentials;
  bool read_only = false;
  bool md5_etags = true;
  RdmaSettings rdma;
  std::vector<std::string> domains;  // see Addressing
};

class Service {
 public:
  // `listen_address` is numeric, and guides the choice of an RDMA device.
  Service(ServiceSettings settings, const std::string& listen_address);

  // Looks at a request's head, and throws S3Error if that is enough to refuse it.
  // `on_authenticated` is called as soon as the signature has proved good.
  std::unique_ptr<RequestHandler> begin(Request request,
                                        const std::function<void()>& on_authenticated);
  // Call every few seconds, from one thread.
  void tidy();

  const Storage& storage() const { return storage_; }
  const RdmaService& rdma() const { return rdma_; }

 private:
  ServiceSettings settings_;
  Storage storage_;
  Addressing addressing_;
  FolderCache folders_;
  RdmaService rdma_;
  std::chrono::steady_clock::time_point next_receipt_sweep_;
};

}  // namespace ringrun::detail::store
