#include <fmt/format.h>

#include <algorithm>

#include "tests/runtime/check/case.hpp"

namespace ringrun::check {
namespace {

// A buffer with a block for each rank. Uneven blocks may lie in any order, with gaps between them,
// and before the address that the library is given.
class Blocks {
 public:
  Blocks(Case& call, std::vector<std::size_t> sizes, bool is_uneven)
      : sizes_(std::move(sizes)), starts_(sizes_.size()) {
    Random random = call.layout.branch(call.rank).branch(call.buffers.size());
    const bool is_packed = !is_uneven || random.one_in(2);
    const std::size_t turn = is_packed ? 0 : random.below(sizes_.size());
    std::size_t end = 0;
    for (std::size_t position = 0; position < sizes_.size(); ++position) {
      const std::size_t rank = (position + turn) % sizes_.size();
      starts_[rank] = end + (is_packed ? 0 : random.below(20));
      end = starts_[rank] + sizes_[rank];
    }
    buffer_ = &call.add_buffer(end);
    if (is_packed) return;
    call.describe("with offsets");
    for (const std::size_t start : starts_) offsets_.push_back(std::ptrdiff_t(start - starts_[0]));
  }

  std::uint8_t* block(int rank) const { return buffer_->data() + starts_[rank]; }
  std::uint8_t* base() const { return block(0); }
  const std::size_t* sizes() const { return sizes_.data(); }
  const std::ptrdiff_t* offsets() const { return offsets_.empty() ? nullptr : offsets_.data(); }

  void fill(int rank, const Pattern& pattern) {
    buffer_->fill(starts_[rank], sizes_[rank], pattern);
  }
  void expect(int rank, const Pattern& pattern) {
    buffer_->expect(starts_[rank], sizes_[rank], pattern);
  }

  // After the call has started, since the library must have its own copy.
  void spoil_arrays() {
    std::fill(sizes_.begin(), sizes_.end(), 1);
    std::fill(offsets_.begin(), offsets_.end(), 0);
  }

 private:
  std::vector<std::size_t> sizes_;
  std::vector<std::size_t> starts_;
  std::vector<std::ptrdiff_t> offsets_;
  Buffer* buffer_;
};

struct Movement {
  Movement(Case& call, int blocks)
      : bytes(call.choose_count(1, blocks)),
        root(call.choose_root()),
        is_uneven(!call.edge && call.shape.one_in(2)),
        in_place(call.choose_each(2) == 0) {}

  std::vector<std::size_t> sizes(const Case& call) const {
    std::vector<std::size_t> result(call.ranks, bytes);
    for (int rank = 0; rank < call.ranks && is_uneven; ++rank) {
      result[rank] = call.uneven_count(0, rank, bytes);
    }
    return result;
  }

  void describe(Case& call, bool has_root) const {
    if (is_uneven) call.traits.insert("uneven");
    call.describe(fmt::format("{} {}", is_uneven ? "uneven blocks up to" : "blocks of", bytes));
    if (has_root) call.describe(fmt::format("root {}", root));
    if (in_place) call.describe("in place");
  }

  std::size_t bytes;
  int root;
  bool is_uneven;
  bool in_place;
};

void prepare_broadcast(Case& call) {
  const Movement move(call, 1);
  call.describe(fmt::format("root {}", move.root));
  Buffer& buffer = call.add_buffer(move.bytes);
  if (call.rank == move.root) buffer.fill(0, move.bytes, call.bytes_of_block(move.root, 0));
  buffer.expect(0, move.bytes, call.bytes_of_block(move.root, 0));
  call.start = [move, &call, &buffer](ringrun_request** request) {
    return ringrun_broadcast(call.comm, buffer.data(), move.bytes, move.root, request);
  };
}

// All-gather, gather and scatter: each rank has one block, and some have a buffer for all of them.
void prepare_one_to_many(Case& call, Collective collective) {
  const Movement move(call, call.ranks);
  move.describe(call, has_root(collective));
  const bool scatters = collective == Collective::scatter;
  const std::size_t own_bytes = move.sizes(call)[call.rank];
  const Pattern own_pattern = call.bytes_of_block(call.rank, 0);

  std::optional<Blocks> all;
  if (collective == Collective::all_gather || call.rank == move.root) {
    all.emplace(call, move.sizes(call), move.is_uneven);
    for (int rank = 0; rank < call.ranks; ++rank) {
      all->expect(rank, call.bytes_of_block(rank, 0));
      if (scatters) all->fill(rank, call.bytes_of_block(rank, 0));
    }
  }
  std::uint8_t* own = nullptr;
  if (all && move.in_place) {
    all->fill(call.rank, own_pattern);
    own = all->block(call.rank);
  } else {
    Buffer& buffer = call.add_buffer(own_bytes);
    buffer.expect(0, own_bytes, own_pattern);
    if (!scatters) buffer.fill(0, own_bytes, own_pattern);
    own = buffer.data();
  }

  call.start = [=, comm = call.comm](ringrun_request** request) mutable {
    std::uint8_t* const base = all ? all->base() : nullptr;
    const std::size_t* const sizes = all ? all->sizes() : nullptr;
    const std::ptrdiff_t* const offsets = all ? all->offsets() : nullptr;
    ringrun_status status = RINGRUN_OK;
    if (collective == Collective::all_gather) {
      status = move.is_uneven ? ringrun_all_gather_v(comm, own, base, sizes, offsets, request)
                              : ringrun_all_gather(comm, own, base, move.bytes, request);
    } else if (scatters) {
      status = move.is_uneven ? ringrun_scatter_v(comm, base, sizes, offsets, own, own_bytes,
                                                  move.root, request)
                              : ringrun_scatter(comm, base, own, move.bytes, move.root, request);
    } else {
      status = move.is_uneven ? ringrun_gather_v(comm, own, own_bytes, base, sizes, offsets,
                                                 move.root, request)
                              : ringrun_gather(comm, own, base, move.bytes, move.root, request);
    }
    if (all) all->spoil_arrays();
    return status;
  };
}

void prepare_all_to_all(Case& call) {
  Movement move(call, call.ranks);
  // In place, a rank must receive from each peer as much as it sends there.
  const bool is_symmetric = !move.is_uneven || call.shape.one_in(2);
  move.in_place = move.in_place && is_symmetric;
  move.describe(call, false);
  const auto size_of = [&](int from, int to) {
    if (is_symmetric && from > to) std::swap(from, to);
    return move.is_uneven ? call.uneven_count(from, to, move.bytes) : move.bytes;
  };
  std::vector<std::size_t> sent(call.ranks);
  std::vector<std::size_t> received(call.ranks);
  for (int peer = 0; peer < call.ranks; ++peer) {
    sent[peer] = size_of(call.rank, peer);
    received[peer] = size_of(peer, call.rank);
  }
  Blocks input(call, sent, move.is_uneven);
  Blocks output = move.in_place ? input : Blocks(call, received, move.is_uneven);
  for (int peer = 0; peer < call.ranks; ++peer) {
    input.fill(peer, call.bytes_of_block(call.rank, peer));
    output.expect(peer, call.bytes_of_block(peer, call.rank));
  }
  call.start = [=, comm = call.comm](ringrun_request** request) mutable {
    const ringrun_status status =
        move.is_uneven
            ? ringrun_all_to_all_v(comm, input.base(), input.sizes(), input.offsets(),
                                   output.base(), output.sizes(), output.offsets(), request)
            : ringrun_all_to_all(comm, input.base(), output.base(), move.bytes, request);
    input.spoil_arrays();
    output.spoil_arrays();
    return status;
  };
}

}  // namespace

void prepare_movement(Case& call, Collective collective) {
  switch (collective) {
    case Collective::broadcast: return prepare_broadcast(call);
    case Collective::all_to_all: return prepare_all_to_all(call);
    case Collective::barrier:
      call.start = [&call](ringrun_request** request) {
        return ringrun_barrier(call.comm, request);
      };
      return;
    default: return prepare_one_to_many(call, collective);
  }
}

}  // namespace ringrun::check
