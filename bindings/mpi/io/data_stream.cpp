#include "bindings/mpi/io/data_stream.hpp"

#include <cstring>

namespace ringrun::detail::mpi::io {

DataStream::DataStream(const Buffer& buffer, MPI_Datatype datatype,
                       const Representation& representation)
    : buffer_(buffer), type_(*buffer.type), bytes_(static_cast<MPI_Count>(buffer.bytes)) {
  if (bytes_ > 0 && representation.form != Representation::Form::native) {
    converter_ = std::make_unique<Converter>(buffer, datatype, representation);
    bytes_ = converter_->file_bytes();
  } else if (!buffer.is_one_run() || buffer.is_on_gpu()) {
    memory_.emplace(buffer);
  }
}

std::byte* DataStream::stage(MPI_Count bytes) {
  const MPI_Count kept_bytes = left_over_.bytes();
  std::unique_ptr<std::byte[]> outgrown;
  const std::byte* const old = staging_.get();
  if (staging_bytes_ < kept_bytes + bytes) {
    outgrown =
        std::exchange(staging_, std::make_unique_for_overwrite<std::byte[]>(kept_bytes + bytes));
    staging_bytes_ = kept_bytes + bytes;
  }
  if (kept_bytes > 0) std::memmove(staging_.get(), old + left_over_.first, kept_bytes);
  left_over_ = {0, kept_bytes};
  return staging_.get() + kept_bytes;
}

const std::byte* DataStream::produce(MPI_Count bytes) {
  const MPI_Count first = std::exchange(done_bytes_, done_bytes_ + bytes);
  if (is_in_place()) return buffer_.first_byte() + first;
  if (memory_) {
    memory_->pack(stage(bytes), bytes);
    return staging_.get();
  }
  const MPI_Count missing_bytes = std::max<MPI_Count>(bytes - left_over_.bytes(), 0);
  const MPI_Count room_bytes = missing_bytes + converter_->largest_item_bytes() - 1;
  std::byte* const room = stage(room_bytes);
  if (missing_bytes > 0) left_over_.end += converter_->convert(Direction::write, room, room_bytes);
  left_over_.first = bytes;
  return staging_.get();
}

std::byte* DataStream::room_for(MPI_Count bytes) {
  return is_in_place() ? buffer_.first_byte() + done_bytes_ : stage(bytes);
}

void DataStream::consume(MPI_Count bytes) {
  done_bytes_ += bytes;
  if (memory_) {
    memory_->unpack(staging_.get(), bytes);
    memory_->finish();
  } else if (converter_) {
    left_over_.end += bytes;
    left_over_.first = converter_->convert(Direction::read, staging_.get(), left_over_.end);
  }
}

}  // namespace ringrun::detail::mpi::io
