#include <dlfcn.h>

#include <cstring>
#include <random>
#include <thread>

#include "gpu/memory.hpp"
#include "gpu/pipeline.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/cuda.h"

namespace ringrun::detail::gpu {
namespace {

std::vector<std::byte> random_bytes(std::size_t count) {
  std::vector<std::byte> bytes(count);
  std::uint32_t state = 1;
  for (std::byte& byte : bytes) byte = std::byte((state = state * 1664525 + 1013904223) >> 24);
  return bytes;
}

// Loading the model by its path gives it the driver's name.
struct OnModel {
  OnModel() {
    REQUIRE(::dlopen(RINGRUN_CUDA_MODEL, RTLD_NOW) != nullptr);
    test_cuda_start(0);
  }
};

TEST_CASE_METHOD(OnModel, "Each kind of memory is told apart") {
  int on_stack = 0;
  CHECK(!is_device_memory(&on_stack));
  CHECK(!is_device_memory(nullptr));
  for (const auto kind :
       {TEST_CUDA_DEVICE, TEST_CUDA_POOLED, TEST_CUDA_MANAGED, TEST_CUDA_PINNED}) {
    auto* memory = static_cast<std::byte*>(test_cuda_alloc(kind, 1000));
    const Allocation found = locate(memory + 999);
    CHECK(bool(found) == (kind != TEST_CUDA_PINNED));
    if (found) {
      CHECK((found.base == memory && found.bytes == 1000));
      CHECK(found.context == &Context::primary(0));
      CHECK(export_dma_buf(found).has_value() == (kind == TEST_CUDA_DEVICE));
    }
    test_cuda_free(memory);
  }
}

TEST_CASE_METHOD(OnModel, "An address that is used again has another id") {
  void* first = test_cuda_alloc(TEST_CUDA_DEVICE, 100);
  const std::uint64_t id = locate(first).id;
  test_cuda_free(first);
  const DeviceBuffer second(Context::primary(0), 100);
  REQUIRE(second.data() == first);
  CHECK(locate(first).id != id);
}

TEST_CASE_METHOD(OnModel, "Pipelines move any ranges in any order, in bounded memory") {
  const std::size_t total = 9 * kPieceBytes + 77;
  const std::vector<std::byte> data = random_bytes(total);
  std::vector<std::byte> expected(total);
  std::vector<std::byte> seen(total);
  Context& context = Context::primary(0);
  const DeviceBuffer buffer(context, total);
  const long long pinned_before = test_cuda_count("pinned bytes");
  copy_and_wait(buffer.data(), expected.data(), total);

  std::mt19937 random(1);
  Upload upload(context, buffer.data(), total);
  for (int round = 0; round < 20; ++round) {
    const std::size_t offset = random() % total;
    const std::size_t bytes = random() % std::min(total - offset, 2 * kPieceBytes);
    upload.write(offset, &data[round], bytes);
    std::copy_n(&data[round], bytes, &expected[offset]);
  }
  CHECK(!upload.is_finished());
  upload.finish();
  test_cuda_copy(seen.data(), buffer.data(), total);
  CHECK((seen == expected));

  Download download(context, buffer.data(), total);
  for (int round = 0; round < 20; ++round) {
    const std::size_t offset = random() % total;
    const std::size_t bytes = random() % std::min(total - offset, 2 * kPieceBytes);
    download.read(offset, seen.data(), bytes);
    CHECK(std::memcmp(seen.data(), &expected[offset], bytes) == 0);
  }
  CHECK(std::size_t(test_cuda_count("pinned bytes") - pinned_before) <= 2 * kPieces * kPieceBytes);
}

TEST_CASE_METHOD(OnModel, "An event follows the program's stream") {
  void* stream = test_cuda_stream();
  CHECK(Event::after_program(Context::primary(0), static_cast<cu::Stream>(stream)).is_reached());
  volatile unsigned* gate = test_cuda_hold(stream);
  Event event = Event::after_program(Context::primary(0), static_cast<cu::Stream>(stream));
  for (int poll = 0; poll < 10; ++poll) CHECK(!event.is_reached());
  *gate = 1;
  CHECK(event.is_reached());
}

TEST_CASE_METHOD(OnModel, "The default stream is refused while one that joins it is captured") {
  cu::Stream stream = nullptr;
  REQUIRE(driver().create_stream(&stream, 0, 0) == cu::kSuccess);
  test_cuda_begin_capture(stream);
  CHECK_THROWS_WITH(Event::after_program(Context::primary(0), nullptr),
                    Catch::Matchers::EndsWith("communicate outside the capture"));
  test_cuda_end_capture(stream);
  CHECK(Event::after_program(Context::primary(0), nullptr).is_reached());
}

TEST_CASE_METHOD(OnModel, "A thread with no context can copy, and is left with none") {
  const DeviceBuffer buffer(Context::primary(0), sizeof(int));
  int value = 7;
  cu::Result result = cu::kSuccess;
  std::thread([&] {
    copy_and_wait(buffer.data(), &value, sizeof value);
    int ordinal = 0;
    result = driver().context_device(&ordinal);
  }).join();
  CHECK(result == cu::kInvalidContext);
  value = 0;
  test_cuda_copy(&value, buffer.data(), sizeof value);
  CHECK(value == 7);
}

TEST_CASE_METHOD(OnModel, "A fault names its GPU, and a reset gives a fresh context") {
  int value = 7;
  void* memory = test_cuda_alloc(TEST_CUDA_DEVICE, sizeof value);
  test_cuda_fail("cuEventSynchronize", 1, cu::kIllegalAddress);
  CHECK_THROWS_WITH(copy_and_wait(memory, &value, sizeof value),
                    Catch::Matchers::StartsWith("cannot finish queued work on GPU 0 "
                                                "(0000:10:00.0): CUDA_ERROR_ILLEGAL_ADDRESS"));
  test_cuda_reset();
  test_cuda_start(0);
  memory = test_cuda_alloc(TEST_CUDA_DEVICE, sizeof value);
  copy_and_wait(memory, &value, sizeof value);
  int seen = 0;
  copy_and_wait(&seen, memory, sizeof seen);
  CHECK(seen == value);
}

}  // namespace
}  // namespace ringrun::detail::gpu
