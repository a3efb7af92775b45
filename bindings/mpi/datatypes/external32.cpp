#include "bindings/mpi/datatypes/external32.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

#include "bindings/mpi/datatypes/buffer_cursor.hpp"
#include "bindings/mpi/datatypes/builder.hpp"
#include "bindings/mpi/datatypes/quad.hpp"
#include "bindings/mpi/datatypes/recipes.hpp"
#include "collectives/mpi_names.hpp"

namespace ringrun::detail::mpi {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(long double) == sizeof(Quad));

constexpr MPI_Count kConversionBytes = 4096;  // a multiple of every number's size

// Calls `visit(number, bytes)` for each stretch of one predefined type, in pieces that fit a
// buffer.
template <typename Visit>
void for_each_stretch(const Buffer& buffer, Visit visit) {
  struct Level {
    const Datatype* unit;
    MPI_Count left_bytes;
    std::size_t next_member = 0;
  };
  Level level{buffer.type->signature_unit, static_cast<MPI_Count>(buffer.bytes)};
  std::vector<Level> outer_levels;
  while (level.left_bytes > 0 || !outer_levels.empty()) {
    if (level.left_bytes == 0) {
      level = outer_levels.back();
      outer_levels.pop_back();
    } else if (level.unit->members.empty()) {
      const MPI_Count bytes = std::min(level.left_bytes, kConversionBytes);
      visit(*level.unit, bytes);
      level.left_bytes -= bytes;
    } else {
      const Member& member = level.unit->members[level.next_member];
      level.next_member = (level.next_member + 1) % level.unit->members.size();
      level.left_bytes -= member.bytes;
      outer_levels.push_back(std::exchange(level, {member.type->signature_unit, member.bytes}));
    }
  }
}

template <typename Word>
void swap_words(const std::byte* from, std::byte* to, MPI_Count bytes, Word (*swap)(Word)) {
  for (MPI_Count at = 0; at < bytes; at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, from + at, sizeof word);
    word = swap(word);
    std::memcpy(to + at, &word, sizeof word);
  }
}

// For a type that differs only in the order of its bytes.
void swap_numbers(const Datatype& number, const std::byte* from, std::byte* to, MPI_Count bytes) {
  const bool is_complex =
      number.family == Family::complex || number.family == Family::long_double_complex;
  const MPI_Count width = is_complex ? number.size / 2 : number.size;
  if (width == 1) {
    std::memcpy(to, from, bytes);
  } else if (width == 4) {
    swap_words(
        from, to, bytes, +[](std::uint32_t word) { return __builtin_bswap32(word); });
  } else if (width == 8) {
    swap_words(
        from, to, bytes, +[](std::uint64_t word) { return __builtin_bswap64(word); });
  } else {
    for (MPI_Count at = 0; at < bytes; at += width) {
      std::reverse_copy(from + at, from + at + width, to + at);
    }
  }
}

bool has_long_doubles(const Datatype& number) {
  return number.family == Family::long_double || number.family == Family::long_double_complex;
}

// In place. The bytes beyond x86's 80 bits come out as zeros.
template <typename From, typename To>
void convert_long_doubles(std::byte* numbers, MPI_Count bytes) {
  constexpr bool kHasPadding = std::is_same_v<To, long double> && LDBL_MANT_DIG == 64;
  for (MPI_Count at = 0; at < bytes; at += sizeof(From)) {
    From value;
    std::memcpy(&value, numbers + at, sizeof value);
    const auto converted = static_cast<To>(value);
    std::memset(numbers + at, 0, sizeof converted);
    std::memcpy(numbers + at, &converted, kHasPadding ? 10 : sizeof converted);
  }
}

// What the bytes hold that an integer has only in memory. `top_byte` is the highest of the others.
std::byte extension_of(const Datatype& number, std::byte top_byte) {
  const bool is_negative = number.family == Family::signed_integer && top_byte >= std::byte{0x80};
  return is_negative ? std::byte{0xff} : std::byte{0};
}

void narrow_integers(const Datatype& number, const std::byte* native, std::byte* external,
                     MPI_Count bytes) {
  const MPI_Count width = number.external32_bytes;
  for (const std::byte* end = native + bytes; native != end; native += number.size) {
    const std::byte extension = extension_of(number, native[width - 1]);
    if (std::count(native + width, native + number.size, extension) != number.size - width) {
      fail(MPI_ERR_CONVERSION,
           fmt::format("a value does not fit the {} bytes that external32 has for {}; use a type "
                       "of fixed size, such as MPI_INT64_T",
                       width, name_of(number.native.mpi_type)));
    }
    external = std::reverse_copy(native, native + width, external);
  }
}

void widen_integers(const Datatype& number, const std::byte* external, std::byte* native,
                    MPI_Count bytes) {
  const MPI_Count width = number.external32_bytes;
  for (const std::byte* end = native + bytes; native != end; external += width) {
    native = std::reverse_copy(external, external + width, native);
    native = std::fill_n(native, number.size - width, extension_of(number, external[0]));
  }
}

Ref<Datatype> bytes_in_place_of(const Datatype& predefined,
                                const std::function<MPI_Count(MPI_Datatype)>& size_of) {
  if (predefined.size == 0) return Ref(type_of(predefined.basic));  // a bound's marker
  auto bytes = TypeBuilder().add(type_of(MPI_BYTE), {0, size_of(predefined.basic)}).finish();
  bytes->depth = 0;
  return bytes;
}

}  // namespace

void pack_external32(const Buffer& from, std::byte* external) {
  BufferCursor cursor(from);
  std::byte native[kConversionBytes];
  for_each_stretch(from, [&](const Datatype& number, MPI_Count bytes) {
    cursor.pack(native, bytes);
    if (has_long_doubles(number)) convert_long_doubles<long double, Quad>(native, bytes);
    const auto convert = number.external32_bytes < number.size ? narrow_integers : swap_numbers;
    convert(number, native, external, bytes);
    external += bytes / number.size * number.external32_bytes;
  });
}

void unpack_external32(const std::byte* external, const Buffer& to) {
  BufferCursor cursor(to);
  std::byte native[kConversionBytes];
  for_each_stretch(to, [&](const Datatype& number, MPI_Count bytes) {
    const auto convert = number.external32_bytes < number.size ? widen_integers : swap_numbers;
    convert(number, external, native, bytes);
    if (has_long_doubles(number)) convert_long_doubles<Quad, long double>(native, bytes);
    cursor.unpack(native, bytes);
    external += bytes / number.size * number.external32_bytes;
  });
  cursor.finish();
}

Ref<Datatype> with_element_sizes(const Datatype& type,
                                 const std::function<MPI_Count(MPI_Datatype)>& size_of) {
  // Follows each recipe again, once those of its ingredients are done.
  std::unordered_map<const Datatype*, Ref<Datatype>> done;
  std::vector<std::pair<const Datatype*, std::size_t>> path{
      {&type, 0}};  // with the next ingredient
  while (!path.empty()) {
    auto& [original, index] = path.back();
    if (original->is_predefined()) {
      done.emplace(original, bytes_in_place_of(*original, size_of));
      path.pop_back();
    } else if (index == original->recipe.types.size()) {
      Recipe recipe = original->recipe;
      for (Ref<Datatype>& ingredient : recipe.types) ingredient = done.at(ingredient.get());
      done.emplace(original, construct(std::move(recipe)));
      path.pop_back();
    } else if (const Datatype* next = original->recipe.types[index++].get(); !done.contains(next)) {
      path.emplace_back(next, 0);
    }
  }
  Ref<Datatype> result = done.at(&type);
  if (!result->committed) result->committed = true;  // a marker is shared
  return result;
}

}  // namespace ringrun::detail::mpi
