#include "bindings/mpi/collectives/engine_call.hpp"

#include <algorithm>

#include "bindings/mpi/collectives/piecewise_packer.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

// Less than this is no more than one of the engine's tiles, and is packed at once.
constexpr std::size_t kLeastPiecewiseBytes = 256 << 10;

// Chooses for each side of a call between its own memory, a packed copy and a stand-in.
class SideStager {
 public:
  SideStager(Call& call, const Comm& comm, PackStaging& staging, bool in_place)
      : call_(call),
        staging_(staging),
        scatters_in_place_(in_place && call.collective == Collective::reduce_scatter),
        may_use_packer_(comm.native->engine.takes_packer(call)) {}

  // A side is one Buffer, which gives an address, or a span of them, which gives RankBlocks.
  template <typename Side>
  auto input(const Side& side) {
    return is_piecewise(blocks_of(side)) ? add_stand_ins(side, false) : staging_.input(side);
  }
  template <typename Side>
  auto output(const Side& side) {
    if (scatters_in_place_) return staging_.staged_output(side);
    return is_piecewise(blocks_of(side)) ? add_stand_ins(side, true) : staging_.output(side);
  }

 private:
  static std::span<const Buffer> blocks_of(const Buffer& only) { return {&only, 1}; }
  static std::span<const Buffer> blocks_of(std::span<const Buffer> blocks) { return blocks; }

  bool is_piecewise(std::span<const Buffer> blocks) const {
    std::size_t bytes = 0;
    for (const Buffer& block : blocks) bytes += block.bytes;
    return may_use_packer_ && bytes >= kLeastPiecewiseBytes &&
           !std::ranges::all_of(blocks, &Buffer::is_one_run);
  }

  std::byte* add_stand_ins(const Buffer& only, bool is_output) {
    return add_stand_ins(blocks_of(only), is_output).base;
  }
  RankBlocks add_stand_ins(std::span<const Buffer> blocks, bool is_output) {
    if (packer_ == nullptr) {
      packer_ = std::make_shared<PiecewisePacker>();
      staging_.hold(packer_);
      call_.packer = packer_.get();
    }
    return packer_->add(blocks, is_output);
  }

  Call& call_;
  PackStaging& staging_;
  // In place, the engine would leave partial sums behind a reduce-scatter's result. Programs expect
  // their input there, as other libraries leave it, so the result is delivered afterwards.
  bool scatters_in_place_;
  bool may_use_packer_;
  std::shared_ptr<PiecewisePacker> packer_;
};

}  // namespace

[[gnu::noinline]] void stage_buffers(Call& call, Buffer input, Buffer output, const Comm& comm,
                                     PackStaging& staging) {
  SideStager stager(call, comm, staging, input.origin == output.origin);
  call.input = stager.input(input);
  call.output = stager.output(output);
}

void begin_call(const UnevenCall& uneven, const Comm& comm, PackStaging& staging,
                ringrun_request** request) {
  const Collective collective = uneven.shape.collective;
  Operation operation{uneven.shape.call(0)};
  Call& call = operation.call;
  SideStager stager(call, comm, staging, uneven.in_place);
  const bool copies_input = uneven.in_place && collective == Collective::all_to_all;
  RankBlocks inputs =
      copies_input ? staging.packed_copy(uneven.inputs) : stager.input(uneven.inputs);
  const RankBlocks outputs = stager.output(uneven.outputs);
  call.input = inputs.base;
  call.output = outputs.base;
  if (collective == Collective::gather) {
    call.count = inputs.bytes.front();
  } else if (collective == Collective::scatter && uneven.in_place) {
    call.count = inputs.bytes[call.root];
    call.output = displace(inputs.base, inputs.offsets[call.root]);
  } else if (collective == Collective::scatter) {
    call.count = outputs.bytes.front();
  } else if (call.reducer != nullptr) {
    for (std::size_t& count : inputs.bytes) count /= call.reducer->element_bytes;
  }
  submit_uneven(comm.native, operation, {inputs.bytes.data(), inputs.offsets.data()},
                {outputs.bytes.data(), outputs.offsets.data()}, request);
}

}  // namespace ringrun::detail::mpi
