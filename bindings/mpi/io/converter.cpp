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
      memory_(*buffer.type, static_cast<MPI_Count>(buffer.count)) {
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
  const Representation::Conversion& conversion =
      direction == Direction::read ? representation_.read : representation_.write;
  MPI_Count done_bytes = 0;
  std::byte* first_due = stored;
  while (memory_bytes_ < static_cast<MPI_Count>(buffer_.bytes)) {
    const auto [basic, in_a_row] = items_.peek();
    const MPI_Count each_bytes = item_bytes(basic->basic);
    const MPI_Count items =
        std::min({in_a_row, (bytes - done_bytes) / each_bytes, kMostItemsAtOnce});
    if (items == 0) break;
    if (conversion) {
      items_due_ += items;
    } else {
      convert_items(direction, *basic, items, stored + done_bytes);
    }
    items_.advance(items);
    memory_bytes_ += items * basic->size;
    done_bytes += items * each_bytes;
    if (items_due_ >= kMostItemsAtOnce) {
      call_program(conversion, std::exchange(first_due, stored + done_bytes));
    }
  }
  if (items_due_ > 0) call_program(conversion, first_due);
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
    memory_.pack(buffer_.origin, packed, bytes);
    if (is_external) pack_external32(numbers, stored);
  } else {
    if (is_external) unpack_external32(stored, numbers);
    memory_.unpack(packed, bytes, const_cast<void*>(buffer_.origin));
  }
}

void Converter::call_program(const Representation::Conversion& conversion, std::byte* stored) {
  const int code =
      conversion(const_cast<void*>(buffer_.origin), datatype_, items_due_, stored, items_given_);
  if (code != MPI_SUCCESS) {
    fail(MPI_ERR_CONVERSION,
         fmt::format("a conversion function of {} returned {}", quote(representation_.name), code));
  }
  items_given_ += std::exchange(items_due_, 0);
}

}  // namespace ringrun::detail::mpi::io
