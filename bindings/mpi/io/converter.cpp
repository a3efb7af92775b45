#include "bindings/mpi/io/converter.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "bindings/mpi/datatypes/external32.hpp"

namespace ringrun::detail::mpi::io {
namespace {

// Keeps the packed copy in the cache, and a conversion function's count within an int.
constexpr MPI_Count kMostItemsAtOnce = 32 * kKiB;

}  // namespace

std::pair<Datatype*, MPI_Count> ItemCursor::peek() {
  while (true) {
    Level& level = levels_.back();
    const std::vector<Member>& members = level.unit->members;
    if (level.left_bytes == 0) {
      levels_.pop_back();
    } else if (members.empty()) {
      return {&type_of(level.unit->basic), level.left_bytes / level.unit->size};
    } else {
      const Member& member = members[level.next_member++ % members.size()];
      level.left_bytes -= member.bytes;
      levels_.push_back({member.type->signature_unit, member.bytes});
    }
  }
}

Converter::Converter(const Buffer& buffer, MPI_Datatype datatype,
                     const Representation& representation)
    : buffer_(buffer),
      datatype_(datatype),
      representation_(representation),
      items_(buffer),
      memory_(buffer) {
  const Ref<Datatype> stored =
      with_element_sizes(*buffer.type, [this](MPI_Datatype basic) { return item_bytes(basic); });
  file_bytes_ = checked_product(stored->size, static_cast<MPI_Count>(buffer.count));
}

MPI_Count Converter::item_bytes(MPI_Datatype basic) {
  if (const auto found = item_bytes_.find(basic); found != item_bytes_.end()) return found->second;
  const MPI_Count bytes = representation_.item_bytes(basic);
  largest_item_bytes_ = std::max(largest_item_bytes_, bytes);
  return item_bytes_[basic] = bytes;
}

MPI_Count Converter::convert(Direction direction, std::byte* stored, MPI_Count bytes) {
  const bool has_function =
      bool(direction == Direction::read ? representation_.read : representation_.write);
  MPI_Count done_bytes = 0;
  std::byte* first_due = stored;
  while (memory_bytes_ < static_cast<MPI_Count>(buffer_.bytes)) {
    const auto [basic, in_a_row] = items_.peek();
    const MPI_Count each_bytes = item_bytes(basic->basic);
    const MPI_Count items =
        std::min({in_a_row, (bytes - done_bytes) / each_bytes, kMostItemsAtOnce});
    if (items == 0) break;
    if (has_function) {
      items_due_ += items;
    } else {
      convert_items(direction, *basic, items, stored + done_bytes);
    }
    items_.advance(items);
    memory_bytes_ += items * basic->size;
    done_bytes += items * each_bytes;
    if (items_due_ >= kMostItemsAtOnce) {
      call_program(direction, std::exchange(first_due, stored + done_bytes));
    }
  }
  if (items_due_ > 0) call_program(direction, first_due);
  if (direction == Direction::read) memory_.finish();
  return done_bytes;
}

void Converter::convert_items(Direction direction, Datatype& basic, MPI_Count items,
                              std::byte* stored) {
  const auto bytes = static_cast<std::size_t>(items * basic.size);
  const bool is_external = representation_.form == Representation::Form::external32;
  if (is_external && packed_.size() < bytes) packed_.resize(bytes);
  if (!is_external && item_bytes(basic.basic) != basic.size) {
    fail(MPI_ERR_CONVERSION,
         fmt::format("{} changes the size of {}, and so needs a conversion function",
                     quote(representation_.name), basic.name));
  }
  std::byte* const packed = is_external ? packed_.data() : stored;
  const Buffer numbers{packed, static_cast<std::size_t>(items), &basic, bytes};
  if (direction == Direction::write) {
    memory_.pack(packed, bytes);
    if (is_external) pack_external32(numbers, stored);
  } else {
    if (is_external) unpack_external32(stored, numbers);
    memory_.unpack(packed, bytes);
  }
}

std::byte* Converter::host_origin() {
  if (!memory_.is_on_gpu()) return displace(buffer_.origin, 0);
  const Datatype& type = *buffer_.type;
  const MPI_Count reach_bytes = static_cast<MPI_Count>(buffer_.count - 1) * type.extent;
  const MPI_Count low = (type.true_lower_bound + std::min<MPI_Count>(reach_bytes, 0)) &
                        -MPI_Count{alignof(std::max_align_t)};
  const MPI_Count high =
      type.true_lower_bound + type.true_extent + std::max<MPI_Count>(reach_bytes, 0);
  if (mirror_.data() == nullptr) mirror_ = Mapping::anonymous(high - low);
  return displace(mirror_.data(), -low);
}

// Copies the items that are due: to the mirror for a write, and from it for a read.
void Converter::mirror(Direction direction) {
  packed_.resize(memory_bytes_ - mirrored_bytes_);
  TypeCursor image(*buffer_.type, static_cast<MPI_Count>(buffer_.count));
  image.seek(std::exchange(mirrored_bytes_, memory_bytes_));
  if (direction == Direction::write) {
    memory_.pack(packed_.data(), packed_.size());
    image.unpack(packed_.data(), packed_.size(), host_origin());
  } else {
    image.pack(host_origin(), packed_.data(), packed_.size());
    memory_.unpack(packed_.data(), packed_.size());
  }
}

void Converter::call_program(Direction direction, std::byte* stored) {
  const bool reads = direction == Direction::read;
  const Representation::Conversion& conversion =
      reads ? representation_.read : representation_.write;
  if (memory_.is_on_gpu() && !reads) mirror(direction);
  const int code = conversion(host_origin(), datatype_, items_due_, stored, items_given_);
  if (code != MPI_SUCCESS) {
    fail(MPI_ERR_CONVERSION,
         fmt::format("a conversion function of {} returned {}", quote(representation_.name), code));
  }
  if (memory_.is_on_gpu() && reads) mirror(direction);
  items_given_ += std::exchange(items_due_, 0);
}

}  // namespace ringrun::detail::mpi::io
