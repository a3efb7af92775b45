/* GPU memory for tests in C and C++, on the driver or its model. Link with ringrun_test_cuda.
 * A failure ends the process. Nothing loads the driver before test_cuda_start(). */
#ifndef RINGRUN_TESTS_SUPPORT_CUDA_H
#define RINGRUN_TESTS_SUPPORT_CUDA_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes GPU `number`, modulo the number of GPUs, current on this thread. */
void test_cuda_start(int number);
void test_cuda_reset(void); /* as cudaDeviceReset; start again afterwards */

typedef enum {
  TEST_CUDA_DEVICE,
  TEST_CUDA_POOLED, /* from cudaMallocAsync, which cannot be exported */
  TEST_CUDA_MANAGED,
  TEST_CUDA_PINNED
} test_cuda_kind;

void* test_cuda_alloc(test_cuda_kind kind, size_t bytes);
void test_cuda_free(void* memory);

/* Between any two kinds of memory, on the default stream. It has ended on return. */
void test_cuda_copy(void* to, const void* from, size_t bytes);

/* A stream that does not join the default one. Below, NULL is the default stream. */
void* test_cuda_stream(void);
void test_cuda_copy_async(void* to, const void* from, size_t bytes, void* stream);
void test_cuda_fill_async(void* to, int byte, size_t bytes, void* stream);
void test_cuda_finish(void* stream);
/* The stream stands still here until the word that is returned is set to 1. */
volatile unsigned* test_cuda_hold(void* stream);
void test_cuda_begin_capture(void* stream);
void test_cuda_end_capture(void* stream); /* fails if the capture was spoiled */

/* The other two need the model: see tests/gpu/model/model.hpp. */
int test_cuda_is_model(void);
void test_cuda_fail(const char* function, int nth, int result);
long long test_cuda_count(const char* name);

#ifdef __cplusplus
}
#endif

#endif
