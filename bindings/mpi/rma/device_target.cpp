#include "bindings/mpi/rma/device_target.hpp"

#include "bindings/mpi/datatypes/device_data.hpp"

namespace ringrun::detail::mpi::rma {
namespace {

// For one pass from first to last.
class PieceLayout final : public gpu::Layout {
 public:
  explicit PieceLayout(const Piece& piece) : base_(piece.base), next_(piece.runs.data()) {}

  gpu::Runs runs_at(std::size_t offset_bytes, std::size_t most_bytes) override {
    while (offset_bytes >= passed_bytes_ + current_.total_bytes()) {
      passed_bytes_ += current_.total_bytes();
      current_ = on_device(base_, *next_++);
    }
    return current_.part(offset_bytes - passed_bytes_, most_bytes);
  }

 private:
  const std::byte* base_;
  const Runs* next_;
  gpu::Runs current_;
  std::size_t passed_bytes_ = 0;
};

void scatter_on_gpu(gpu::Context& context, const Piece& piece, const std::byte* packed) {
  PieceLayout layout(piece);
  gpu::Upload upload(context, layout, piece.bytes);
  upload.write(0, packed, piece.bytes);
  upload.finish();
}

}  // namespace

HostCopy::HostCopy(gpu::Context& context, const Piece& piece)
    : context_(context),
      original_(piece),
      bytes_(piece.bytes),
      run_{0, static_cast<MPI_Count>(piece.bytes), 1, 0} {
  PieceLayout layout(piece);
  gpu::Download(context, layout, piece.bytes).read(0, bytes_.data(), piece.bytes);
}

void HostCopy::write_back() const { scatter_on_gpu(context_, original_, bytes_.data()); }

void DevicePuts::put(const gpu::Allocation& allocation, const Piece& piece, const std::byte* data) {
  if (!piece.is_one_run()) {
    finish();
    return scatter_on_gpu(*allocation.context, piece, data);
  }
  if (std::exchange(allocation_id_, allocation.id) != allocation.id) finish();
  if (!upload_) upload_.emplace(*allocation.context, allocation.base, allocation.bytes);
  upload_->write(piece.first_byte() - allocation.base, data, piece.bytes);
}

}  // namespace ringrun::detail::mpi::rma
