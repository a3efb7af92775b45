// `store get -r` and `store put -r`: a folder's files as the objects below a prefix.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "launcher/modes/store/tally.hpp"

namespace ringrun::detail::store {

class FolderCopy {
 public:
  FolderCopy(Client& client, Tally& tally) : client_(client), tally_(tally) {}

  // `prefix` is as as_folder() gives it.
  void get(const ObjectName& prefix, const std::string& path);
  void put(const std::string& path, const ObjectName& prefix, bool follows_links_out,
           bool creates_bucket);

  std::uint64_t total_bytes() const { return total_bytes_; }  // known before the first object moves
  // Empty if RDMA moved all the objects, and there were some.
  std::string http_reason() const { return http_reason_.value_or("there was nothing to move"); }

 private:
  void transfer(const ObjectName& name, const std::function<TransferResult()>& move);

  Client& client_;
  Tally& tally_;
  std::uint64_t total_bytes_ = 0;
  std::optional<std::string> http_reason_;
};

}  // namespace ringrun::detail::store
