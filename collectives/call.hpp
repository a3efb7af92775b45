// The collectives, data types and operators, with their names.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ringrun::detail {

enum class Collective : std::uint8_t {
  all_reduce,
  reduce_scatter,
  all_gather,
  broadcast,
  reduce,
  gather,
  scatter,
  all_to_all,
  barrier,
  scan,
  exclusive_scan,
};

// The values of these two are those of ringrun_type and ringrun_op.
enum class DataType : std::uint8_t {
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64,
  custom,  // elements that only a user's operator understands
};
enum class ReduceOp : std::uint8_t {
  sum,
  product,
  min,
  max,
  average,
  bit_and,
  bit_or,
  bit_xor,
  logical_and,
  logical_or,
  logical_xor,
};

// A predefined datatype of MPI, as mpi_names.hpp numbers them.
enum class MpiType : std::uint8_t { unknown };

// As in the API and in verdicts.
inline constexpr std::array<std::string_view, 11> kCollectiveNames{
    "all_reduce", "reduce_scatter", "all_gather", "broadcast", "reduce",        "gather",
    "scatter",    "all_to_all",     "barrier",    "scan",      "exclusive_scan"};
// As on the command line and in files.
inline constexpr std::array<std::string_view, 11> kCollectiveKeys{
    "allreduce", "reduce_scatter", "allgather", "bcast", "reduce", "gather",
    "scatter",   "alltoall",       "barrier",   "scan",  "exscan"};
inline constexpr std::array<std::string_view, 13> kDataTypeNames{
    "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64", "custom"};
inline constexpr std::array<std::string_view, 11> kReduceOpNames{
    "sum",    "product", "min",         "max",        "average",    "bit_and",
    "bit_or", "bit_xor", "logical_and", "logical_or", "logical_xor"};

constexpr std::string_view name_of(Collective value) {
  return kCollectiveNames[std::size_t(value)];
}
constexpr std::string_view key_of(Collective value) { return kCollectiveKeys[std::size_t(value)]; }
constexpr std::string_view name_of(DataType value) { return kDataTypeNames[std::size_t(value)]; }
constexpr std::string_view name_of(ReduceOp value) { return kReduceOpNames[std::size_t(value)]; }

// The enumerator that one of the tables above calls `name`.
template <typename Enum, std::size_t kSize>
constexpr std::optional<Enum> find_named(const std::array<std::string_view, kSize>& names,
                                         std::string_view name) {
  for (std::size_t index = 0; index < kSize; ++index) {
    if (names[index] == name) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

constexpr std::size_t bytes_of(DataType type) {
  constexpr std::array<std::size_t, 13> kBytes{1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 0};
  return kBytes[std::size_t(type)];
}

constexpr bool reduces(Collective collective) {
  using enum Collective;
  return collective == all_reduce || collective == reduce_scatter || collective == reduce ||
         collective == scan || collective == exclusive_scan;
}

constexpr bool has_root(Collective collective) {
  using enum Collective;
  return collective == broadcast || collective == reduce || collective == gather ||
         collective == scatter;
}

// Whether no rank can finish it before all have begun it.
constexpr bool needs_every_rank(Collective collective) {
  return !has_root(collective) && collective != Collective::scan &&
         collective != Collective::exclusive_scan;
}

// A block is what one rank gives or gets. A buffer holds one block, or one for each rank.
constexpr int input_blocks(Collective collective, int ranks) {
  using enum Collective;
  const bool many =
      collective == reduce_scatter || collective == scatter || collective == all_to_all;
  return many ? ranks : 1;
}

constexpr int output_blocks(Collective collective, int ranks) {
  using enum Collective;
  return collective == all_gather || collective == gather || collective == all_to_all ? ranks : 1;
}

// The blocks of the larger buffer.
constexpr int most_blocks(Collective collective, int ranks) {
  return input_blocks(collective, ranks) > 1 ? ranks : output_blocks(collective, ranks);
}

}  // namespace ringrun::detail
