#include "bindings/mpi/datatypes/recipes.hpp"

#include "bindings/mpi/datatypes/builder.hpp"

namespace ringrun::detail::mpi {
namespace {

// The arguments are a count, one length or one for each block, and the displacements.
Ref<Datatype> construct_list(const Recipe& recipe, bool has_one_length, MPI_Count unit_bytes) {
  const std::size_t count = recipe.arguments[0];
  const auto lengths = std::span(recipe.arguments).subspan(1, has_one_length ? 1 : count);
  const auto displacements = std::span(recipe.arguments).last(count);
  if (has_one_length) checked_count(lengths[0], "the block length");
  TypeBuilder builder;
  // Even an empty list is a level above its element.
  if (!recipe.types.empty()) builder.add(*recipe.types[0], {.length = 0});
  for (std::size_t index = 0; index < count; ++index) {
    builder.add(
        *recipe.types[recipe.combiner == MPI_COMBINER_STRUCT ? index : 0],
        {checked_product(displacements[index], unit_bytes), lengths[has_one_length ? 0 : index]});
  }
  return builder.finish();
}

Ref<Datatype> follow_recipe(const Recipe& recipe) {
  if (recipe.combiner == MPI_COMBINER_STRUCT) {
    auto type = construct_list(recipe, false, 1);
    pad_to_alignment(*type);
    return type;
  }
  const std::vector<MPI_Count>& arguments = recipe.arguments;
  Datatype& element = *recipe.types[0];
  const auto of_blocks = [&element](const ElementBlocks& blocks) {
    return TypeBuilder().add(element, blocks).finish();
  };
  switch (recipe.combiner) {
    case MPI_COMBINER_DUP: return of_blocks({});
    case MPI_COMBINER_CONTIGUOUS: return of_blocks({0, 1, arguments[0], element.extent});
    case MPI_COMBINER_VECTOR:
      return of_blocks(
          {0, arguments[1], arguments[0], checked_product(arguments[2], element.extent)});
    case MPI_COMBINER_HVECTOR: return of_blocks({0, arguments[1], arguments[0], arguments[2]});
    case MPI_COMBINER_INDEXED: return construct_list(recipe, false, element.extent);
    case MPI_COMBINER_HINDEXED: return construct_list(recipe, false, 1);
    case MPI_COMBINER_INDEXED_BLOCK: return construct_list(recipe, true, element.extent);
    case MPI_COMBINER_HINDEXED_BLOCK: return construct_list(recipe, true, 1);
    case MPI_COMBINER_SUBARRAY: return construct_subarray(arguments, element);
    case MPI_COMBINER_DARRAY: return construct_darray(arguments, element);
    case MPI_COMBINER_RESIZED: {
      auto type = of_blocks({});
      set_bounds(*type, arguments[0], arguments[1]);
      return type;
    }
    default: fail_value(MPI_ERR_INTERN, "the combiner", recipe.combiner, "no constructor has it");
  }
}

}  // namespace

Ref<Datatype> construct(Recipe recipe) {
  auto type = follow_recipe(recipe);
  type->recipe = std::move(recipe);
  return type;
}

}  // namespace ringrun::detail::mpi
