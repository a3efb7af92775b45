// The request headers that several operations read.
#pragma once

#include <functional>

#include "objectstore/server/operations.hpp"

namespace ringrun::detail::store {

inline constexpr std::array<std::string_view, 6> kStoredHeaders{
    "cache-control",    "content-disposition", "content-encoding",
    "content-language", "content-type",        "expires"};

bool is_header_value(std::string_view text);

// Those of kStoredHeaders that the request has, its user metadata and its storage class.
Record metadata_of(const S3Call& call);
// Nothing for STANDARD. Throws for an unknown class, or one that needs a restore before a read.
std::optional<std::string> storage_class_of(const S3Call& call);

// These throw for a malformed condition. Ignoring it would make the write unconditional.
WriteCondition write_condition_of(const S3Call& call);
std::time_t date_in_condition(std::string_view name, std::string_view text);
std::uint64_t size_in_condition(std::string_view name, std::string_view text);

int checked_part_number(std::string_view text);
void write_owner(XmlWriter& xml);

// Applies If-Match and the other conditions, whose names start with `prefix`. Throws
// PreconditionFailed, or returns false if the client has this version already.
bool passes_conditions(const StoredObject& object, const S3Call& call,
                       const std::string& prefix = "");

// The object that x-amz-copy-source names, if its conditions hold.
StoredObject open_copy_source(const S3Call& call);

// The response of an operation that copies this many bytes. `work` returns its XML.
Response respond_after_copying(std::uint64_t bytes, std::function<std::string()> work);

std::string copy_result_xml(std::string_view root, std::time_t modified, const Record& record);

// Adds <ChecksumCRC32> or the like, if the record has a checksum.
void write_checksum(XmlWriter& xml, const Record& record);

}  // namespace ringrun::detail::store
