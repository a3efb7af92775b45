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

  // In place, the engine would leave partial sums behind a reduce-scatter's result. Programs expect
  // their input there, as other libraries leave it, so the result is delivered afterwards.
  bool scatters_in_place() const { return scatters_in_place_; }

  bool is_piecewise(std::span<const Buffer> blocks) const {
    std::size_t bytes = 0;
    for (const Buffer& block : blocks) bytes += block.bytes;
    return may_use_packer_ && bytes >= kLeastPiecewiseBytes &&
           !std::ranges::all_of(blocks, &Buffer::is_one_run);
  }

  RankBlocks add_stand_ins(std::span<const Buffer> blocks, bool is_output) {
    if (packer_ == nullptr) {
      packer_ = std::make_shared<PiecewisePacker>();
      staging_.hold(packer_);
      call_.packer = packer_.get();
    }
    return packer_->add(blocks, is_output);
  }

  RankBlocks input(std::span<const Buffer> blocks) {
    return is_piecewise(blocks) ? add_stand_ins(blocks, false) : staging_.input(blocks);
  }
  RankBlocks output(std::span<const Buffer> blocks) {
    if (scatters_in_place_) return {.base = staging_.staged_output(blocks.front())};
    return is_piecewise(blocks) ? add_stand_ins(blocks, true) : staging_.output(blocks);
  }

 private:
  Call& call_;
  PackStaging& staging_;
  bool scatters_in_place_;
  bool may_use_packer_;
  std::shared_ptr<PiecewisePacker> packer_;
};

}  // namespace

[[gnu::noinline]] void stage_buffers(Call& call, Buffer input, Buffer output, const Comm& comm,
                                     PackStaging& staging) {
  SideStager stager(call, comm, staging, input.origin == output.origin);
  call.input = stager.is_piecewise({&input, 1}) ? stager.add_stand_ins({&input, 1}, false).base
                                                : staging.input(input);
  if (stager.scatters_in_place()) {
    call.output = staging.staged_output(output);
  } else if (stager.is_piecewise({&output, 1})) {
    call.output = stager.add_stand_ins({&output, 1}, true).base;
  } else {
    call.output = staging.output(output);
  }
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
