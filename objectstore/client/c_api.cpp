#include <ringrun/store.h>

#include <array>

#include "objectstore/client/client.hpp"
#include "runtime/options/options.hpp"

using namespace ringrun::detail;

struct ringrun_store {
  store::Client client;
  std::optional<store::TransferResult> latest;
  std::vector<store::ListEntry> listing;
  std::vector<ringrun_store_object> listed_objects;  // they point into `listing`
};

namespace {

thread_local std::array<char, 2048> latest_error{};

ringrun_store_status status_for(const std::exception& failure) {
  if (const auto* refusal = dynamic_cast<const store::ReplyError*>(&failure)) {
    if (refusal->status() == 403) return RINGRUN_STORE_ERROR_DENIED;
    if (refusal->status() == 404) return RINGRUN_STORE_ERROR_NOT_FOUND;
  } else if (const auto* error = dynamic_cast<const Error*>(&failure)) {
    if (error->fault() == Fault::invalid_argument) return RINGRUN_STORE_ERROR_INVALID_ARGUMENT;
    if (error->fault() == Fault::truncated) return RINGRUN_STORE_ERROR_TRUNCATED;
  }
  return RINGRUN_STORE_ERROR_FAILED;
}

template <typename Body>
ringrun_store_status guarded(Body body) noexcept {
  try {
    body();
    return RINGRUN_STORE_OK;
  } catch (const std::exception& failure) {
    latest_error[std::string_view(failure.what())
                     .copy(latest_error.data(), latest_error.size() - 1)] = '\0';
    return status_for(failure);
  }
}

void require(bool holds, const char* problem) {
  if (!holds) throw Error(Fault::invalid_argument, problem);
}

store::ObjectName checked_name(const ringrun_store* handle, const char* bucket, const char* key) {
  require(handle != nullptr && bucket != nullptr && key != nullptr,
          "the store, the bucket or the key is NULL");
  return {bucket, key};
}

// `move` takes the object's name and returns the Transfer.
template <typename Move>
ringrun_store_status transfer(ringrun_store* handle, const char* bucket, const char* key,
                              bool has_buffer, size_t* moved_bytes, Move move) noexcept {
  if (moved_bytes != nullptr) *moved_bytes = 0;
  return guarded([&] {
    require(has_buffer, "the buffer is NULL");
    const store::TransferResult done = move(checked_name(handle, bucket, key));
    handle->latest = done;
    if (moved_bytes != nullptr) *moved_bytes = done.bytes;
  });
}

}  // namespace

const char* ringrun_store_error_message(void) { return latest_error.data(); }

ringrun_store_status ringrun_store_open(const char* endpoint, const char* access_key,
                                        const char* secret_key, unsigned flags,
                                        ringrun_store** handle) {
  return guarded([&] {
    require(handle != nullptr, "the place for the store is NULL");
    *handle = nullptr;
    const unsigned path = flags & ~unsigned{RINGRUN_STORE_NO_CHECKSUM};
    require(path <= RINGRUN_STORE_RDMA_ONLY, "the flags are unknown, or contradict each other");
    require((access_key == nullptr) == (secret_key == nullptr), "give both keys, or neither");
    store::ClientSettings settings;
    settings.connection = {endpoint != nullptr ? endpoint : store::endpoint_from_environment(),
                           access_key != nullptr ? store::Credentials{access_key, secret_key}
                                                 : store::credentials_from_environment(),
                           store::region_from_environment()};
    if (path == RINGRUN_STORE_HTTP_ONLY) settings.rdma.choice = store::PathChoice::http;
    if (path == RINGRUN_STORE_RDMA_ONLY) settings.rdma.choice = store::PathChoice::rdma;
    settings.rdma.verbs = options_from_environment().verbs;
    settings.checksums = (flags & RINGRUN_STORE_NO_CHECKSUM) == 0;
    *handle = new ringrun_store{store::Client(std::move(settings))};
  });
}

void ringrun_store_close(ringrun_store* handle) { delete handle; }

const char* ringrun_store_endpoint(const ringrun_store* handle) {
  return handle != nullptr ? handle->client.endpoint().c_str() : "";
}

ringrun_store_status ringrun_store_create_bucket(ringrun_store* handle, const char* bucket) {
  return guarded([&] {
    const store::ObjectName name = checked_name(handle, bucket, "");
    handle->client.create_bucket(name.bucket);
  });
}

ringrun_store_status ringrun_store_size(ringrun_store* handle, const char* bucket, const char* key,
                                        uint64_t* bytes) {
  return guarded([&] {
    const store::ObjectName name = checked_name(handle, bucket, key);
    require(bytes != nullptr, "the place for the size is NULL");
    *bytes = handle->client.size_of(name);
  });
}

ringrun_store_status ringrun_store_get(ringrun_store* handle, const char* bucket, const char* key,
                                       void* buffer, size_t capacity, size_t* bytes_read) {
  return transfer(handle, bucket, key, buffer || capacity == 0, bytes_read, [&](const auto& name) {
    return handle->client.read_whole(name, {static_cast<char*>(buffer), capacity});
  });
}

ringrun_store_status ringrun_store_get_range(ringrun_store* handle, const char* bucket,
                                             const char* key, uint64_t offset, void* buffer,
                                             size_t bytes, size_t* bytes_read) {
  return transfer(handle, bucket, key, buffer || bytes == 0, bytes_read, [&](const auto& name) {
    return handle->client.read(name, offset, {static_cast<char*>(buffer), bytes});
  });
}

ringrun_store_status ringrun_store_put(ringrun_store* handle, const char* bucket, const char* key,
                                       const void* data, size_t bytes) {
  return transfer(handle, bucket, key, data || bytes == 0, nullptr, [&](const auto& name) {
    return handle->client.write(name, {static_cast<const char*>(data), bytes});
  });
}

ringrun_store_status ringrun_store_delete(ringrun_store* handle, const char* bucket,
                                          const char* key) {
  return guarded([&] {
    const store::ObjectName name = checked_name(handle, bucket, key);
    handle->client.remove_existing(name);
  });
}

ringrun_store_status ringrun_store_list(ringrun_store* handle, const char* bucket,
                                        const char* prefix, const ringrun_store_object** objects,
                                        size_t* count) {
  return guarded([&] {
    const store::ObjectName name = checked_name(handle, bucket, prefix);
    require(objects != nullptr && count != nullptr, "the place for the listing is NULL");
    *objects = nullptr;
    *count = 0;
    handle->listing = handle->client.objects_under(name);
    handle->listed_objects.clear();
    for (const store::ListEntry& entry : handle->listing) {
      handle->listed_objects.push_back(
          {entry.key.c_str(), entry.bytes, entry.modified.c_str(), entry.etag.c_str()});
    }
    *objects = handle->listed_objects.data();
    *count = handle->listed_objects.size();
  });
}

const char* ringrun_store_data_path(const ringrun_store* handle) {
  if (handle == nullptr || !handle->latest) return "";
  return handle->latest->by_rdma() ? "rdma" : "http";
}

const char* ringrun_store_http_reason(const ringrun_store* handle) {
  return handle != nullptr && handle->latest ? handle->latest->http_reason.c_str() : "";
}

uint64_t ringrun_store_object_bytes(const ringrun_store* handle) {
  return handle != nullptr && handle->latest ? handle->latest->object_bytes : 0;
}
