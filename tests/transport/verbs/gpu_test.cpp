// Messages on GPU memory, on the models of the CUDA driver and of an RDMA device together.
#include <dlfcn.h>

#include <deque>

#include "tests/support/cuda.h"
#include "tests/transport/verbs/model_pair.hpp"
#include "transport/messaging/device_packer.hpp"
#include "transport/messaging/messenger.hpp"
#include "transport/verbs/gpu_regions.hpp"

namespace ringrun::detail {
namespace {

using conformance::Pattern;

constexpr std::size_t kLongBytes = 1'300'003;

// Its data starts in the middle of a page.
class Memory {
 public:
  explicit Memory(test_cuda_kind kind, std::size_t bytes = kLongBytes)
      : base_(static_cast<std::byte*>(test_cuda_alloc(kind, bytes + kLeadBytes))) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { test_cuda_free(base_); }

  std::byte* data() const { return base_ + kLeadBytes; }

 private:
  static constexpr std::size_t kLeadBytes = 333;
  std::byte* base_;
};

class TwoRanks : private Connector {
 public:
  TwoRanks() {
    REQUIRE(::dlopen(RINGRUN_CUDA_MODEL, RTLD_NOW) != nullptr);
    test_cuda_start(0);
    pair.ends[1].surroundings.log = [this](const std::string& deed) { deeds += deed; };
    pair.connect();
    for (const int side : {0, 1}) {
      Messenger& messenger = messengers_.at(side).emplace(side, 2, static_cast<Connector&>(*this));
      messenger.add_transport(pair.transport(side));
      messenger.attach(1 - side, pair.link(side), kVerbsLimits);
    }
  }

  // From rank 0 to rank 1. Returns how many bytes the CUDA driver had to copy.
  long long transfer(std::byte* from, std::byte* to, std::size_t bytes = kLongBytes,
                     std::size_t capacity_bytes = kLongBytes) {
    std::vector<std::byte> data(bytes);
    Pattern::fill(data.data(), bytes, ++messages_, 0);
    test_cuda_copy_async(from, data.data(), bytes, nullptr);
    const long long copied_before = copied_bytes();
    const auto packer = packer_if_on_gpu(from, bytes, nullptr);
    const auto unpacker = packer_if_on_gpu(to, capacity_bytes, nullptr);
    if (packer == nullptr) test_cuda_finish(nullptr);
    TaggedRequest send{.data = from, .bytes = bytes, .packer = packer.get()};
    TaggedRequest receive{.data = to, .bytes = capacity_bytes, .packer = unpacker.get()};
    messengers_[1]->matcher().post(receive);
    messengers_[0]->peer(1).tagged().send(send);
    for (int passes = 0; !send.done || !receive.done; ++passes) {
      if (passes == 1'000'000) FAIL("the message does not arrive");
      for (auto& messenger : messengers_) messenger->pass(Drain::full);
      pair.advance();
    }
    const long long copied = copied_bytes() - copied_before;
    data.resize(std::min(bytes, capacity_bytes));
    test_cuda_copy(data.data(), to, data.size());
    CHECK(Pattern::matches(data.data(), data.size(), messages_, 0));
    return copied;
  }

  std::string deeds;
  ModelPair pair;

 private:
  static long long copied_bytes() {
    return test_cuda_count("uploaded bytes") + test_cuda_count("downloaded bytes");
  }
  void connect(Messenger& /*messenger*/, int /*rank*/) override {}
  void poll(Messenger& /*messenger*/) override {}

  std::array<std::optional<Messenger>, 2> messengers_;
  std::size_t messages_ = 0;
};

TEST_CASE_METHOD(TwoRanks, "A long message goes from GPU to GPU with no copy") {
  const Memory from(TEST_CUDA_DEVICE);
  const Memory to(TEST_CUDA_DEVICE);
  const long long flushes = test_cuda_count("cuFlushGPUDirectRDMAWrites");
  CHECK(transfer(from.data(), to.data()) == 0);
  CHECK(transfer(from.data(), to.data(), kLongBytes, 700'000) == 0);
  CHECK(transfer(from.data(), to.data(), 200'000) == 0);
  CHECK(test_cuda_count("cuFlushGPUDirectRDMAWrites") == flushes + 3);
  CHECK(transfer(from.data(), to.data(), 100) == 200);
  CHECK((pair.hosts[0]->dma_bufs_registered == 1 && pair.hosts[1]->dma_bufs_registered == 1));
}

TEST_CASE_METHOD(TwoRanks, "An end that cannot be registered goes through the pipeline") {
  const Memory device(TEST_CUDA_DEVICE);
  const Memory other(TEST_CUDA_DEVICE);
  const Memory pooled(TEST_CUDA_POOLED);
  const Memory on_host(TEST_CUDA_PINNED);
  SECTION("for its kind of memory") {
    CHECK(transfer(device.data(), pooled.data()) == kLongBytes);
    CHECK(transfer(pooled.data(), device.data()) == 2 * kLongBytes);
    CHECK(transfer(device.data(), on_host.data()) == 0);
    CHECK(transfer(on_host.data(), device.data()) == kLongBytes);
    pair.transport(0).register_memory(on_host.data(), kLongBytes);
    CHECK(transfer(on_host.data(), device.data()) == 0);
  }
  SECTION("for its device") {
    pair.hosts[1]->takes_dma_bufs = false;
    const long long exports = test_cuda_count("cuMemGetHandleForAddressRange");
    for (int round = 0; round < 2; ++round)
      CHECK(transfer(device.data(), other.data()) == kLongBytes);
    CHECK(test_cuda_count("cuMemGetHandleForAddressRange") == exports + 2);
    CHECK_THAT(deeds, Mentions("model0 port 1 cannot map"));
  }
}

TEST_CASE_METHOD(TwoRanks, "A freed address finds no old registration") {
  std::byte* first_address = nullptr;
  for (const test_cuda_kind kind : {TEST_CUDA_DEVICE, TEST_CUDA_DEVICE, TEST_CUDA_POOLED}) {
    const Memory from(kind);
    const Memory to(kind);
    if (first_address == nullptr) first_address = from.data();
    REQUIRE(from.data() == first_address);
    const bool is_in_place = kind == TEST_CUDA_DEVICE;
    CHECK((transfer(from.data(), to.data()) == 0) == is_in_place);
    CHECK(pair.hosts[0]->dma_bufs_held + pair.hosts[1]->dma_bufs_held == (is_in_place ? 2 : 0));
  }
}

TEST_CASE_METHOD(TwoRanks, "The cache is bounded, and what the program registers is beyond it") {
  std::deque<Memory> all;
  for (std::size_t count = 0; count < GpuRegions::kMostCached + 2; ++count)
    pair.link(0).lease(gpu::locate(all.emplace_back(TEST_CUDA_DEVICE, 1).data()));
  CHECK(pair.hosts[0]->dma_bufs_held == GpuRegions::kMostCached);

  const Memory from(TEST_CUDA_DEVICE);
  const Memory on_host(TEST_CUDA_PINNED);
  CHECK(transfer(from.data(), on_host.data()) == kLongBytes);
  pair.transport(0).register_memory(from.data(), kLongBytes);
  CHECK(transfer(from.data(), on_host.data()) == 0);
  CHECK(pair.transport(0).deregister_memory(from.data()));
  CHECK(pair.hosts[0]->dma_bufs_held == GpuRegions::kMostCached);
}

}  // namespace
}  // namespace ringrun::detail
