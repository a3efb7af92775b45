/* ringrun's S3 client: reads objects into the caller's memory and writes them from it. The data
 * moves by RDMA if both ends have a device, and otherwise over HTTP. Link with -lringrun_store.
 *
 * A call that fails returns a status other than RINGRUN_STORE_OK, and ringrun_store_error_message()
 * says why. The handle stays usable. Once a call has returned, its buffer is the caller's again;
 * after a failed read it may hold anything.
 *
 * A buffer may be CUDA device memory. The call then follows the work that is queued on the default
 * stream of that GPU, and work that is queued after it has returned sees the data.
 *
 * One thread uses a handle at a time, and a forked child opens its own. Handles are independent.
 */
#ifndef RINGRUN_STORE_H
#define RINGRUN_STORE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RINGRUN_STORE_API __attribute__((visibility("default")))

typedef struct ringrun_store ringrun_store;

typedef int ringrun_store_status;
enum {
  RINGRUN_STORE_OK = 0,
  RINGRUN_STORE_ERROR_INVALID_ARGUMENT = 1,
  RINGRUN_STORE_ERROR_NOT_FOUND = 2, /* no such bucket or key */
  RINGRUN_STORE_ERROR_DENIED = 3,    /* wrong keys, or a read-only store */
  RINGRUN_STORE_ERROR_TRUNCATED = 4, /* the object is longer than the buffer */
  RINGRUN_STORE_ERROR_FAILED = 5     /* the network, the server or its disk */
};

/* This thread's latest error, valid until its next one. */
RINGRUN_STORE_API const char* ringrun_store_error_message(void);

enum {
  RINGRUN_STORE_HTTP_ONLY = 1,
  RINGRUN_STORE_RDMA_ONLY = 2,  /* fail rather than fall back */
  RINGRUN_STORE_NO_CHECKSUM = 4 /* send none with a write, and check none after a read */
};

/* Sends nothing yet. `endpoint` is such as "http://10.0.0.1:9000". NULL stands for
 * AWS_ENDPOINT_URL, and for AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. */
RINGRUN_STORE_API ringrun_store_status ringrun_store_open(const char* endpoint,
                                                          const char* access_key,
                                                          const char* secret_key, unsigned flags,
                                                          ringrun_store** store);
RINGRUN_STORE_API void ringrun_store_close(ringrun_store* store);
/* The one that was given, or that the environment named. */
RINGRUN_STORE_API const char* ringrun_store_endpoint(const ringrun_store* store);

/* Does nothing if the bucket exists. */
RINGRUN_STORE_API ringrun_store_status ringrun_store_create_bucket(ringrun_store* store,
                                                                   const char* bucket);

RINGRUN_STORE_API ringrun_store_status ringrun_store_size(ringrun_store* store, const char* bucket,
                                                          const char* key, uint64_t* bytes);

/* Reads a whole object. `bytes_read` may be NULL, here and below. */
RINGRUN_STORE_API ringrun_store_status ringrun_store_get(ringrun_store* store, const char* bucket,
                                                         const char* key, void* buffer,
                                                         size_t capacity, size_t* bytes_read);

/* Reads `bytes` from `offset`, or fewer if the object ends first. */
RINGRUN_STORE_API ringrun_store_status ringrun_store_get_range(ringrun_store* store,
                                                               const char* bucket, const char* key,
                                                               uint64_t offset, void* buffer,
                                                               size_t bytes, size_t* bytes_read);

/* Replaces the object atomically. After RINGRUN_STORE_OK it is on the server's disk. */
RINGRUN_STORE_API ringrun_store_status ringrun_store_put(ringrun_store* store, const char* bucket,
                                                         const char* key, const void* data,
                                                         size_t bytes);

/* Unlike S3's own delete, it gives RINGRUN_STORE_ERROR_NOT_FOUND for a missing key. */
RINGRUN_STORE_API ringrun_store_status ringrun_store_delete(ringrun_store* store,
                                                            const char* bucket, const char* key);

typedef struct ringrun_store_object {
  const char* key;
  uint64_t bytes;
  const char* modified; /* such as "2026-01-01T00:00:00.000Z" */
  const char* etag;
} ringrun_store_object;

/* All the objects whose keys start with `prefix`, at any depth, in the order of their keys. The
 * array is the handle's, and valid until its next listing. */
RINGRUN_STORE_API ringrun_store_status ringrun_store_list(ringrun_store* store, const char* bucket,
                                                          const char* prefix,
                                                          const ringrun_store_object** objects,
                                                          size_t* count);

/* Of the handle's latest successful get or put: "rdma" or "http", and for "http" the reason. Both
 * are empty before the first, and valid until the next. */
RINGRUN_STORE_API const char* ringrun_store_data_path(const ringrun_store* store);
RINGRUN_STORE_API const char* ringrun_store_http_reason(const ringrun_store* store);
/* The size of the whole object, in the version that this get or put read or wrote. */
RINGRUN_STORE_API uint64_t ringrun_store_object_bytes(const ringrun_store* store);

#ifdef __cplusplus
}
#endif

#endif
