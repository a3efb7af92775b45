#include "transport/shm/heap.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "base/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/transport/messaging/pairs.hpp"

namespace ringrun::detail {
namespace {

struct Host {
  Segment segment{Segment::create_file(), 2};
  SharedHeap::Owner heap = SharedHeap::create(&segment);

  std::size_t resident_bytes() const {
    struct stat status {};
    REQUIRE(::fstat(segment.descriptor(), &status) == 0);
    return status.st_blocks * 512;
  }
};

void cannot_check(const std::string& what) {
  if (std::getenv("CI") != nullptr) FAIL("cannot check " << what);
  WARN("cannot check " << what);
}

// qemu-user reports success and does nothing.
bool can_remove_pages(const Segment& segment) {
  const Mapping page = segment.map(segment.reserve(1));
  *page.data() = std::byte{1};
  return ::madvise(page.data(), page.size(), MADV_REMOVE) == 0 && *page.data() == std::byte{0};
}

bool is_all(std::span<const std::byte> bytes, int value) {
  return std::ranges::all_of(bytes, [value](std::byte byte) { return byte == std::byte(value); });
}

std::span<std::byte> filled(SharedHeap& heap, std::size_t bytes, int value,
                            std::size_t alignment_bytes = 1) {
  const std::span block(heap.allocate(bytes, alignment_bytes), bytes);
  std::memset(block.data(), value, bytes);
  return block;
}

std::ptrdiff_t count_mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

template <typename Check>
bool holds_in_a_child(Check check) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(check() ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0;
}

TEST_CASE("blocks are aligned, keep their bytes, and are seen by peers where they lie") {
  Host host;
  std::mt19937 random(1);
  std::vector<std::pair<std::span<std::byte>, int>> blocks;
  const auto check_and_free = [&](std::size_t index) {
    const auto [block, value] = blocks[index];
    const HeapAddress address = host.heap->locate(block.data(), block.size());
    const auto view = host.heap->view(address.extent);
    REQUIRE(is_all({view->data() + address.offset_bytes, block.size()}, value));
    host.heap->free(block.data());
    REQUIRE(!host.heap->owns(block.data()));
    blocks.erase(blocks.begin() + std::ptrdiff_t(index));
  };
  for (int step = 0; step < 1500; ++step) {
    if (!blocks.empty() && random() % 5 < 2) {
      check_and_free(random() % blocks.size());
      continue;
    }
    const std::size_t bytes = random() % (std::size_t{1} << (step % 50 == 0 ? 21 : random() % 16));
    const std::size_t alignment_bytes = std::size_t{1} << random() % 22;
    blocks.emplace_back(filled(*host.heap, bytes, step % 251, alignment_bytes), step % 251);
    const std::size_t promised_bytes = bytes < page_bytes() ? 64 : page_bytes();
    REQUIRE(reinterpret_cast<std::uintptr_t>(blocks.back().first.data()) %
                std::max(alignment_bytes, promised_bytes) ==
            0);
  }
  while (!blocks.empty()) check_and_free(0);
  if (can_remove_pages(host.segment)) {
    CHECK(host.resident_bytes() <= kMiB + page_bytes());
  } else {
    cannot_check("that freed pages are returned: this system ignores MADV_REMOVE");
  }
}

TEST_CASE("many blocks of any size take few mappings") {
  Host host;
  const std::ptrdiff_t before = count_mappings();
  std::vector<std::byte*> blocks(3000);
  for (std::size_t index = 0; index < blocks.size(); ++index)
    blocks[index] = host.heap->allocate(std::size_t{100} << index % 16);
  CHECK(count_mappings() - before < 200);
  for (std::byte* block : blocks) host.heap->free(block);
}

TEST_CASE("a fork copies the pages in use, and no others") {
  Host host;
  const std::span sparse(host.heap->allocate(256 * kMiB), 256 * kMiB);
  sparse[5] = sparse[100 * kMiB] = sparse.back() = std::byte{9};
  CHECK(holds_in_a_child([&] {
    const bool has_copy = sparse[5] == std::byte{9} && sparse[100 * kMiB] == std::byte{9} &&
                          sparse.back() == std::byte{9};
    sparse[5] = {};
    host.heap->free(sparse.data());
    return has_copy && is_all(filled(*host.heap, 100, 3), 3);
  }));
  CHECK(sparse[5] == std::byte{9});
  CHECK(host.resident_bytes() < 16 * kMiB);
  host.heap->free(sparse.data());
}

TEST_CASE("a child has the registered pages that old kernels keep from it") {
  const SharedHeap::Owner heap = SharedHeap::create(nullptr);
  const std::span block = filled(*heap, 4 * page_bytes(), 7);
  REQUIRE(::madvise(block.data(), block.size(), MADV_DONTFORK) == 0);
  heap->note_registration(block.data());
  CHECK(holds_in_a_child([&] { return is_all(block, 7); }));
  heap->free(block.data());
}

TEST_CASE("a block outlives its heap's owner and the segment") {
  const std::span block = filled(*Host().heap, 3 * kMiB, 5);
  CHECK(holds_in_a_child([&] { return std::exchange(block[0], {}) == std::byte{5}; }));
  CHECK(is_all(block, 5));
  CHECK(SharedHeap::free_orphaned(block.data()));
  CHECK(!SharedHeap::free_orphaned(block.data()));
}

TEST_CASE("once a heap is unshared, neither side sees the other's writes") {
  Host host;
  const std::span block = filled(*host.heap, 10 * page_bytes(), 1);
  const HeapAddress address = host.heap->locate(block.data(), block.size());
  const Mapping peers = host.segment.map(address.extent);
  const std::span theirs(peers.data() + address.offset_bytes, block.size());
  const std::size_t input_bytes = 3 * page_bytes() + 100;
  host.heap->unshare(block.subspan(input_bytes));

  std::ranges::fill(block.first(input_bytes), std::byte{2});
  std::ranges::fill(theirs.subspan(input_bytes), std::byte{3});
  CHECK(is_all(block.subspan(input_bytes), 1));
  host.heap->free(block.data());
  CHECK(is_all(theirs.first(input_bytes), 1));
}

TEST_CASE("a reader never gets what the sender wrote after it closed the link") {
  ShmPair pair(Protocol::rendezvous);
  std::vector<std::byte> own(kMiB, std::byte{1});
  const bool is_in_heap = GENERATE(false, true);
  const std::span sent = is_in_heap ? filled(pair.transport(0).heap(), kMiB, 1) : std::span(own);
  pair.transport(0).poll();  // for the peer's notice that it can read this side's memory
  if (!pair.link(0).moves_directly(sent.data(), sent.size())) {
    cannot_check("a withdrawn send: this system forbids cross-memory reads");
    return;
  }
  REQUIRE(pair.link(0).send_from({}, sent.data(), sent.size()));
  pair.link(0).close();
  std::ranges::fill(sent, std::byte{2});

  pair.transport(1).poll();
  Frame frame;
  if (is_in_heap) {
    REQUIRE(pair.link(1).peek(frame) == Arrival::frame);
    CHECK(is_all({frame.payload, frame.payload_bytes}, 1));
    pair.transport(0).heap().free(sent.data());
  } else {
    std::vector<std::byte> received(kMiB);
    REQUIRE(pair.link(1).peek(frame) == Arrival::header);
    CHECK_THROWS_AS(pair.link(1).recv_into(received.data()), Error);
    CHECK(is_all(received, 0));
  }
}

}  // namespace
}  // namespace ringrun::detail
