// Gives a constructor's arguments back, each in the array that the standard has for it.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "bindings/mpi/datatypes/api.hpp"
#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {
namespace {

// In every recipe, the arguments that are not ints are one stretch.
struct SortedArguments {
  std::span<const MPI_Count> first_integers;
  std::span<const MPI_Count> addresses;
  std::span<const MPI_Count> large_counts;
  std::span<const MPI_Count> last_integers;

  MPI_Count integer_count() const { return std::ssize(first_integers) + std::ssize(last_integers); }
};

std::size_t address_count(const Recipe& recipe) {
  switch (recipe.combiner) {
    case MPI_COMBINER_HVECTOR: return 1;
    case MPI_COMBINER_RESIZED: return 2;
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT: return recipe.arguments[0];
    default: return 0;
  }
}

SortedArguments sort_arguments(const Recipe& recipe) {
  const std::span all(recipe.arguments);
  if (!recipe.is_large_count) {
    const std::size_t addresses = address_count(recipe);
    return {all.first(all.size() - addresses), all.last(addresses)};
  }
  const auto with_large_counts = [all](std::size_t first, std::size_t count) -> SortedArguments {
    return {all.first(first), {}, all.subspan(first, count), all.subspan(first + count)};
  };
  if (recipe.combiner == MPI_COMBINER_SUBARRAY) return with_large_counts(1, 3 * all[0]);
  if (recipe.combiner == MPI_COMBINER_DARRAY) return with_large_counts(3, all[2]);
  return with_large_counts(0, all.size());
}

void require_plain_counts(const Recipe& recipe) {
  if (recipe.is_large_count) {
    fail(MPI_ERR_TYPE, "a large-count constructor made the datatype; call this function's _c form");
  }
  if (recipe.arguments.size() > std::size_t{std::numeric_limits<int>::max()}) {
    fail(MPI_ERR_VALUE_TOO_LARGE,
         "an int cannot count the arguments; call this function's _c form");
  }
}

void require_room(const char* what, MPI_Count room, MPI_Count needed) {
  if (room < needed) {
    fail(MPI_ERR_ARG, fmt::format("{} is {}, but the datatype needs {}", what, room, needed));
  }
}

}  // namespace

void api::Type_get_envelope_c(MPI_Datatype datatype, MPI_Count& num_integers,
                              MPI_Count& num_addresses, MPI_Count& num_large_counts,
                              MPI_Count& num_datatypes, int& combiner) {
  const Recipe& recipe = type_of(datatype).recipe;
  const SortedArguments arguments = sort_arguments(recipe);
  num_integers = arguments.integer_count();
  num_addresses = std::ssize(arguments.addresses);
  num_large_counts = std::ssize(arguments.large_counts);
  num_datatypes = std::ssize(recipe.types);
  combiner = recipe.combiner;
}

void api::Type_get_envelope(MPI_Datatype datatype, int& num_integers, int& num_addresses,
                            int& num_datatypes, int& combiner) {
  require_plain_counts(type_of(datatype).recipe);
  MPI_Count num_large_counts = 0;
  Type_get_envelope_c(datatype, WideResult::out(num_integers), WideResult::out(num_addresses),
                      num_large_counts, WideResult::out(num_datatypes), combiner);
}

void api::Type_get_contents_c(MPI_Datatype datatype, MPI_Count max_integers,
                              MPI_Count max_addresses, MPI_Count max_large_counts,
                              MPI_Count max_datatypes, int* integers, MPI_Aint* addresses,
                              MPI_Count* large_counts, MPI_Datatype* datatypes) {
  const Recipe& recipe = type_of(datatype).recipe;
  if (recipe.combiner == MPI_COMBINER_NAMED) {
    fail(MPI_ERR_TYPE, "a named datatype has no contents; check its envelope first");
  }
  const SortedArguments arguments = sort_arguments(recipe);
  require_room("max_integers", max_integers, arguments.integer_count());
  require_room("max_addresses", max_addresses, std::ssize(arguments.addresses));
  require_room("max_large_counts", max_large_counts, std::ssize(arguments.large_counts));
  require_room("max_datatypes", max_datatypes, std::ssize(recipe.types));
  std::ranges::copy(arguments.last_integers,
                    std::ranges::copy(arguments.first_integers, integers).out);
  std::ranges::copy(arguments.addresses, addresses);
  std::ranges::copy(arguments.large_counts, large_counts);
  for (const Ref<Datatype>& type : recipe.types) *datatypes++ = publish_type(*type);
}

void api::Type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses,
                            int max_datatypes, int* integers, MPI_Aint* addresses,
                            MPI_Datatype* datatypes) {
  require_plain_counts(type_of(datatype).recipe);
  Type_get_contents_c(datatype, max_integers, max_addresses, 0, max_datatypes, integers, addresses,
                      nullptr, datatypes);
}

}  // namespace ringrun::detail::mpi
