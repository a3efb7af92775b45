// Receives the data of an object or of a part, from the request's body or by RDMA.
#pragma once

#include <functional>
#include <memory>

#include "objectstore/server/content_check.hpp"
#include "objectstore/server/operations.hpp"

namespace ringrun::detail::store {

// `place` is given the file once all of it is checked and on disk.
std::unique_ptr<RequestHandler> begin_upload(const S3Call& call, Record metadata,
                                             const ChecksumKind* default_checksum,
                                             std::function<void(StagedFile&)> publish);

}  // namespace ringrun::detail::store
