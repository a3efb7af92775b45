#include "collectives/mpi_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace ringrun::detail {
namespace {

// By MpiType. Ranks exchange these numbers. After the first, they begin in the order of DataType.
// clang-format off
constexpr std::string_view kMpiTypeNames[] = {
    "",
    "MPI_INT8_T", "MPI_UINT8_T", "MPI_INT16_T", "MPI_UINT16_T", "MPI_INT32_T", "MPI_UINT32_T",
    "MPI_INT64_T", "MPI_UINT64_T", "MPIX_C_FLOAT16", "MPIX_BFLOAT16", "MPI_FLOAT", "MPI_DOUBLE",
    "MPI_CHAR", "MPI_SIGNED_CHAR", "MPI_UNSIGNED_CHAR", "MPI_WCHAR", "MPI_BYTE", "MPI_SHORT",
    "MPI_UNSIGNED_SHORT", "MPI_INT", "MPI_UNSIGNED", "MPI_LONG", "MPI_UNSIGNED_LONG",
    "MPI_LONG_LONG", "MPI_LONG_LONG_INT", "MPI_UNSIGNED_LONG_LONG", "MPI_AINT", "MPI_COUNT",
    "MPI_OFFSET", "MPI_LONG_DOUBLE", "MPI_C_BOOL", "MPI_CXX_BOOL",
    "MPI_C_COMPLEX", "MPI_C_FLOAT_COMPLEX", "MPI_C_DOUBLE_COMPLEX", "MPI_C_LONG_DOUBLE_COMPLEX",
    "MPI_CXX_FLOAT_COMPLEX", "MPI_CXX_DOUBLE_COMPLEX", "MPI_CXX_LONG_DOUBLE_COMPLEX",
    "MPI_FLOAT_INT", "MPI_DOUBLE_INT", "MPI_LONG_INT", "MPI_2INT", "MPI_SHORT_INT",
    "MPI_LONG_DOUBLE_INT", "MPI_2REAL", "MPI_2DOUBLE_PRECISION", "MPI_2INTEGER",
    "MPI_CHARACTER", "MPI_LOGICAL", "MPI_INTEGER", "MPI_REAL", "MPI_DOUBLE_PRECISION",
    "MPI_COMPLEX", "MPI_DOUBLE_COMPLEX",
    "MPI_LOGICAL1", "MPI_LOGICAL2", "MPI_LOGICAL4", "MPI_LOGICAL8", "MPI_LOGICAL16",
    "MPI_INTEGER1", "MPI_INTEGER2", "MPI_INTEGER4", "MPI_INTEGER8", "MPI_INTEGER16",
    "MPI_REAL2", "MPI_REAL4", "MPI_REAL8", "MPI_REAL16",
    "MPI_COMPLEX4", "MPI_COMPLEX8", "MPI_COMPLEX16", "MPI_COMPLEX32"};
// clang-format on

constexpr std::array<std::string_view, kCollectiveNames.size()> kMpiCollectiveNames{
    "MPI_Allreduce", "MPI_Reduce_scatter", "MPI_Allgather", "MPI_Bcast", "MPI_Reduce", "MPI_Gather",
    "MPI_Scatter",   "MPI_Alltoall",       "MPI_Barrier",   "MPI_Scan",  "MPI_Exscan"};

constexpr std::array<std::string_view, kReduceOpNames.size()> kMpiOperatorNames{
    "MPI_SUM", "MPI_PROD", "MPI_MIN",  "MPI_MAX", "average", "MPI_BAND",
    "MPI_BOR", "MPI_BXOR", "MPI_LAND", "MPI_LOR", "MPI_LXOR"};

}  // namespace

MpiType find_mpi_type(std::string_view name) noexcept {
  const auto* found = std::ranges::find(kMpiTypeNames, name);
  return found == std::end(kMpiTypeNames) ? MpiType::unknown : MpiType(found - kMpiTypeNames);
}

MpiType mpi_type_of(DataType type) noexcept {
  return type == DataType::custom ? MpiType::unknown : MpiType(int(type) + 1);
}

std::string_view name_of(MpiType type) noexcept {
  return std::size_t(type) < std::size(kMpiTypeNames) ? kMpiTypeNames[std::size_t(type)] : "";
}

std::string name_collective(Collective collective, bool uneven, bool uses_mpi_names) {
  if (!uses_mpi_names) return fmt::format("{}{}", name_of(collective), uneven ? "_v" : "");
  const std::string name(kMpiCollectiveNames[std::size_t(collective)]);
  if (collective == Collective::reduce_scatter) return uneven ? name : name + "_block";
  return uneven ? name + "v" : name;
}

std::string_view mpi_operator_name(std::string_view name) noexcept {
  const auto op = find_named<ReduceOp>(kReduceOpNames, name);
  return op ? kMpiOperatorNames[std::size_t(*op)] : name;
}

std::string name_wait(std::string_view function, const std::string& awaited) {
  const std::string_view first_word = std::string_view(awaited).substr(0, awaited.find(' '));
  const std::string_view rest = std::string_view(awaited).substr(first_word.size());
  const std::string_view stem =
      function.substr(0, function.size() - (function.ends_with("_c") ? 2 : 0));
  const bool is_receive = stem == "MPI_Recv" || stem == "MPI_Mrecv" || stem.ends_with("robe");
  const bool is_send = stem == "MPI_Send" || stem.ends_with("send");
  const bool says_the_same =
      awaited.empty() || first_word == function || (first_word == "recv" && is_receive) ||
      (first_word == "send" && is_send) || (awaited == "finalize" && stem == "MPI_Finalize");
  return says_the_same ? fmt::format("{}{}", function, rest)
                       : fmt::format("{} ({})", function, awaited);
}

}  // namespace ringrun::detail
