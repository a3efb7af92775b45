// The layout of a datatype: its bounds, and the walk over its data.
#include "bindings/mpi/datatypes/datatype.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <memory_resource>

namespace ringrun::detail::mpi {
namespace {

struct Interval {
  MPI_Count low = 0;
  MPI_Count high = 0;
  bool empty = true;

  // Grows to cover the bytes [start, start + length) of every element of `part`.
  void cover(const Part& part, MPI_Count start, MPI_Count length) {
    MPI_Count first = checked_sum(part.offset_bytes, start);
    MPI_Count last = checked_sum(first, length);
    for (const MPI_Count reach : {checked_product(part.length - 1, part.element->extent),
                                  checked_product(part.repeats - 1, part.stride_bytes)}) {
      MPI_Count& end = reach < 0 ? first : last;
      end = checked_sum(end, reach);
    }
    low = empty ? first : std::min(low, first);
    high = empty ? last : std::max(high, last);
    empty = false;
  }

  MPI_Count length() const { return checked_sum(high, checked_product(low, -1)); }
};

MPI_Count elements_of(const Part& part) { return checked_product(part.length, part.repeats); }
MPI_Count part_bytes(const Part& part) {
  return checked_product(elements_of(part), part.element->size);
}

void find_bounds(Datatype& type, const std::vector<Part>& parts) {
  Interval data;
  Interval natural;
  Interval explicit_bounds;
  for (const Part& part : parts) {
    const Datatype& element = *part.element;
    if (elements_of(part) == 0) continue;
    if (element.resized) explicit_bounds.cover(part, element.lower_bound, element.extent);
    if (element.size == 0) continue;
    natural.cover(part, element.lower_bound, element.extent);
    data.cover(part, element.true_lower_bound, element.true_extent);
  }
  type.resized = !explicit_bounds.empty;
  type.lower_bound = (type.resized ? explicit_bounds : natural).low;
  type.extent = (type.resized ? explicit_bounds : natural).length();
  type.true_lower_bound = data.low;
  type.true_extent = data.length();
}

void append_part(Datatype& type, Part part) {
  const Datatype& element = *part.element;
  const bool is_run = element.is_one_run(part.length) &&
                      (part.repeats == 1 || part.stride_bytes == part.length * element.size);
  const bool follows =
      part.offset_bytes + element.true_lower_bound == type.true_lower_bound + type.size;
  type.contiguous = type.contiguous && is_run && follows;
  type.basic =
      type.parts.empty() || type.basic == element.basic ? element.basic : MPI_DATATYPE_NULL;
  type.size = checked_sum(type.size, part_bytes(part));
  type.basic_elements += elements_of(part) * element.basic_elements;
  type.alignment = std::max(type.alignment, element.alignment);
  type.parts.push_back(std::move(part));
}

// A part that is one copy of a type with one part becomes that part. Each wrapper, such as a
// duplicate, would otherwise add a step to the walk over every element.
void skip_wrapper(Part& part) {
  if (elements_of(part) != 1 || part.element->contiguous || part.element->parts.size() != 1) return;
  Part inner = part.element->parts.front();
  inner.offset_bytes = checked_sum(inner.offset_bytes, part.offset_bytes);
  part = std::move(inner);
}

int depth_above(const std::vector<Part>& parts) {
  int depth = 0;
  for (const Part& part : parts) depth = std::max(depth, part.element->depth);
  if (depth == kMostTypeDepth) {
    fail(MPI_ERR_TYPE, fmt::format("a datatype can be nested at most {} deep; list its pieces in "
                                   "one MPI_Type_create_struct",
                                   kMostTypeDepth));
  }
  return depth + 1;
}

enum class PackDirection { pack, unpack };

// Moves data in the order of the type map, until the packed bytes run out.
template <PackDirection kDirection>
class Packer {
 public:
  Packer(std::byte* packed, std::size_t bytes) : packed_(packed), left_(bytes) {}

  void elements(std::byte* origin, std::size_t count, const Datatype& type) {
    if (type.dense) return run(displace(origin, type.true_lower_bound), count * type.size);
    if (type.contiguous) {
      return runs(displace(origin, type.true_lower_bound), count, type.size, type.extent);
    }
    nested({&type, origin, count, type.parts.data()});
  }

 private:
  // A position in a run of elements that are not contiguous.
  struct Level {
    const Datatype* type;
    std::byte* origin;     // of the current element
    std::size_t elements;  // that one and those after it
    const Part* part;      // the next to move
    MPI_Count block = 0;   // of that part
  };

  void nested(Level level) {
    // The usual depths need no allocation.
    alignas(Level) std::byte on_stack[32 * sizeof(Level)];
    std::pmr::monotonic_buffer_resource memory(on_stack, sizeof on_stack);
    std::pmr::vector<Level> outer_levels(&memory);
    while (left_ > 0) {
      if (level.part != std::to_address(level.type->parts.end())) {
        const Level inner = take_step(level);
        if (inner.type != nullptr) outer_levels.push_back(std::exchange(level, inner));
      } else if (--level.elements > 0) {
        level.origin = displace(level.origin, level.type->extent);
        level.part = level.type->parts.data();
      } else if (!outer_levels.empty()) {
        level = outer_levels.back();
        outer_levels.pop_back();
      } else {
        return;
      }
    }
  }

  // Moves the level's next part or block, or returns the block if its elements are not contiguous.
  [[gnu::always_inline]] Level take_step(Level& level) {
    const Part& part = *level.part;
    const Datatype& element = *part.element;
    std::byte* origin = displace(level.origin, part.offset_bytes);
    if (element.is_one_run(part.length)) {
      ++level.part;
      runs(displace(origin, element.true_lower_bound), part.repeats, part.length * element.size,
           part.stride_bytes);
      return {};
    }
    origin = displace(origin, level.block * part.stride_bytes);
    if (++level.block == part.repeats) {
      level.block = 0;
      ++level.part;
    }
    if (!element.contiguous)
      return {&element, origin, std::size_t(part.length), element.parts.data()};
    runs(displace(origin, element.true_lower_bound), part.length, element.size, element.extent);
    return {};
  }

  void runs(std::byte* first, std::size_t count, std::size_t bytes, MPI_Count stride_bytes) {
    // A column of a matrix is the usual case, and a copy of known size is one instruction.
    if (bytes == 8) return runs_of(first, count, 8, stride_bytes);
    if (bytes == 4) return runs_of(first, count, 4, stride_bytes);
    runs_of(first, count, bytes, stride_bytes);
  }

  [[gnu::always_inline]] void runs_of(std::byte* data, std::size_t count, std::size_t bytes,
                                      MPI_Count stride_bytes) {
    std::byte* packed = packed_;  // in registers: the copies might alias the members
    std::size_t left = left_;
    for (; count > 0 && left >= bytes; --count, data = displace(data, stride_bytes)) {
      copy(data, packed, bytes);
      packed += bytes;
      left -= bytes;
    }
    packed_ = packed;
    left_ = left;
    if (count > 0) run(data, left);
  }

  void run(std::byte* data, std::size_t bytes) {
    bytes = std::min(bytes, left_);
    if (bytes == 0) return;
    copy(data, packed_, bytes);
    packed_ += bytes;
    left_ -= bytes;
  }

  [[gnu::always_inline]] static void copy(std::byte* data, std::byte* packed, std::size_t bytes) {
    if constexpr (kDirection == PackDirection::pack) {
      std::memcpy(packed, data, bytes);
    } else {
      std::memcpy(data, packed, bytes);
    }
  }

  std::byte* packed_;
  std::size_t left_;
};

template <PackDirection kDirection>
void walk(const void* buffer, const Datatype& type, const std::byte* packed, std::size_t bytes) {
  if (bytes == 0) return;
  const std::size_t count = (bytes + type.size - 1) / type.size;
  Packer<kDirection>(const_cast<std::byte*>(packed), bytes)
      .elements(displace(buffer, 0), count, type);
}

void update_density(Datatype& type) { type.dense = type.contiguous && type.extent == type.size; }

}  // namespace

Datatype::~Datatype() {
  Datatype* unused = nullptr;
  const auto release_elements = [&unused](Datatype& type) {
    for (Part& part : type.parts) {
      if (Datatype* last = part.element.release()) last->next_unused = std::exchange(unused, last);
    }
  };
  release_elements(*this);
  while (unused != nullptr) {
    const std::unique_ptr<Datatype> type(std::exchange(unused, unused->next_unused));
    release_elements(*type);
  }
}

void fail_overflow() { fail(MPI_ERR_COUNT, "the size in bytes does not fit in 63 bits"); }

Ref<Datatype> compose(std::vector<Part> parts) {
  auto type = Ref<Datatype>::create();
  type->depth = depth_above(parts);
  find_bounds(*type, parts);
  for (Part& part : parts) {
    if (part_bytes(part) > 0) append_part(*type, std::move(part));
  }
  if (type->basic != MPI_DATATYPE_NULL) {
    // Every element is made of the same basic type, so the first is representative.
    const Datatype& element = *type->parts.front().element;
    type->native = element.native;
    type->native.count = type->size / (element.size / element.native.count);
  }
  std::ranges::for_each(type->parts, skip_wrapper);
  update_density(*type);
  return type;
}

void pad_to_alignment(Datatype& type) {
  if (type.resized || type.extent % type.alignment == 0) return;
  type.extent = checked_sum(type.extent, type.alignment - type.extent % type.alignment);
  update_density(type);
}

void set_bounds(Datatype& type, MPI_Count lower_bound, MPI_Count extent) {
  type.lower_bound = lower_bound;
  type.extent = extent;
  type.resized = true;
  update_density(type);
}

void pack(const void* buffer, const Datatype& type, std::byte* packed, std::size_t bytes) {
  walk<PackDirection::pack>(buffer, type, packed, bytes);
}

void unpack(const std::byte* packed, std::size_t bytes, void* buffer, const Datatype& type) {
  walk<PackDirection::unpack>(buffer, type, packed, bytes);
}

MPI_Count basic_elements_in(MPI_Count bytes, const Datatype& type) {
  if (type.size == 0) return bytes == 0 ? 0 : MPI_UNDEFINED;
  MPI_Count elements = 0;
  // Counts the whole elements and parts, and goes down into the part in which the data ends.
  for (const Datatype* cut = &type;;) {
    elements += bytes / cut->size * cut->basic_elements;
    bytes %= cut->size;
    if (bytes == 0) return elements;
    if (cut->parts.empty()) return MPI_UNDEFINED;
    auto part = cut->parts.begin();
    for (; bytes >= part_bytes(*part); ++part) {
      elements += elements_of(*part) * part->element->basic_elements;
      bytes -= part_bytes(*part);
    }
    cut = part->element.get();
  }
}

}  // namespace ringrun::detail::mpi
