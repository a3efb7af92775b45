#include "collectives/engine/staging.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/pipeline.hpp"

namespace ringrun::detail {
namespace {

void copy_bytes(const Call& call, std::byte* to, const std::byte* from, std::size_t bytes) {
  if (call.device != nullptr) return gpu::copy_and_wait(to, from, bytes);
  std::memcpy(to, from, bytes);
}

void copy_blocks(const Call& call, std::byte* to, std::size_t to_stride_bytes,
                 const std::byte* from, std::size_t from_stride_bytes, std::size_t blocks) {
  for (std::size_t block = 0; block < blocks; ++block) {
    copy_bytes(call, to + block * to_stride_bytes, from + block * from_stride_bytes,
               std::min(to_stride_bytes, from_stride_bytes));
  }
}

}  // namespace

[[gnu::noinline]] Call Staging::copy_in(const Call& call, const Choice& choice, int rank,
                                        int ranks) {
  const LoadedSchedule& schedule = *choice.imported;
  const ScheduleFacts& facts = schedule.facts;
  const std::size_t block_bytes = call.count * call.element_bytes();
  const std::size_t inputs = input_blocks(call.collective, ranks);
  const std::size_t outputs = output_blocks(call.collective, ranks);
  result_ = nullptr;
  stride_bytes_ = choice.padded_count * call.element_bytes();
  if (block_bytes == 0 || call.uneven != nullptr) return call;

  // Where each buffer starts within the larger one, when the two are in place.
  const std::size_t input_start = inputs < outputs ? rank * stride_bytes_ : 0;
  const std::size_t output_start = outputs < inputs ? rank * stride_bytes_ : 0;
  const bool has_both = call.has_input(rank) && call.has_output(rank);
  const bool is_in_place = has_both && call.input + output_start == call.output + input_start;
  const bool runs_in_place = schedule.in_place && (is_in_place || !schedule.out_of_place);
  const bool spoils_input = runs_in_place ? facts.writes_input_in_place : facts.writes_input;
  const bool is_padded = stride_bytes_ != block_bytes;
  Call staged = call;

  if (!is_padded && runs_in_place == is_in_place && !spoils_input) return call;
  if (!is_padded && runs_in_place && call.has_output(rank) && inputs <= outputs) {
    staged.input = call.output + input_start;
    if (call.has_input(rank) && !is_in_place)
      copy_bytes(call, call.output + input_start, call.input, inputs * block_bytes);
    return staged;
  }

  const std::size_t bytes =
      (runs_in_place ? std::max(inputs, outputs) : inputs + outputs) * stride_bytes_;
  if (space_.size() < bytes) space_ = Mapping::anonymous(bytes);
  std::byte* input = space_.data() + (runs_in_place ? input_start : 0);
  staged.input = input;
  result_ = staged.output = space_.data() + (runs_in_place ? output_start : inputs * stride_bytes_);
  if (call.has_input(rank))
    copy_blocks(call, input, stride_bytes_, call.input, block_bytes, inputs);
  return staged;
}

[[gnu::noinline]] void Staging::copy_out(const Call& call, int rank, int ranks) {
  const bool had_the_result = call.collective == Collective::broadcast && rank == call.root;
  if (result_ == nullptr || !call.has_output(rank) || had_the_result) return;
  copy_blocks(call, call.output, call.count * call.element_bytes(), result_, stride_bytes_,
              output_blocks(call.collective, ranks));
}

}  // namespace ringrun::detail
