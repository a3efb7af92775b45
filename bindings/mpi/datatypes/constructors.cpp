// The functions that make derived types. Each writes down its call, and construct() carries it out.
#include "bindings/mpi/datatypes/api.hpp"
#include "bindings/mpi/datatypes/recipes.hpp"

namespace ringrun::detail::mpi {
namespace {

// `numbers`, then `length` values of each array.
Recipe recipe_of(int combiner, bool is_large_count, std::initializer_list<MPI_Count> numbers,
                 MPI_Count length = 0, std::initializer_list<CountArray> arrays = {}) {
  Recipe recipe{combiner, is_large_count, numbers};
  recipe.arguments.reserve(numbers.size() + checked_count(length) * arrays.size() + 1);
  for (const CountArray& array : arrays) {
    for (MPI_Count index = 0; index < length; ++index) recipe.arguments.push_back(array[index]);
  }
  return recipe;
}

Ref<Datatype> derive(Recipe recipe, MPI_Datatype oldtype) {
  recipe.types.emplace_back(type_of(oldtype));
  return construct(std::move(recipe));
}

MPI_Datatype publish_derived(Recipe recipe, MPI_Datatype oldtype) {
  return publish_type(*derive(std::move(recipe), oldtype));
}

int checked_dimensions(int ndims) {
  if (ndims < 1) fail_value(MPI_ERR_DIMS, "ndims", ndims, "must be positive");
  return ndims;
}

}  // namespace

void api::Type_dup(MPI_Datatype oldtype, MPI_Datatype& newtype) {
  const Datatype& original = type_of(oldtype);
  const auto copy = derive({MPI_COMBINER_DUP}, oldtype);
  copy->committed = original.committed;
  original.attributes.copy_to(oldtype, copy->attributes, handle_of<MPI_Datatype>(*copy));
  newtype = publish_type(*copy);
}

void api::Type_contiguous(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype& newtype,
                          bool is_large_count) {
  newtype = publish_derived(recipe_of(MPI_COMBINER_CONTIGUOUS, is_large_count, {count}), oldtype);
}

void api::Type_vector(MPI_Count count, MPI_Count length, MPI_Count stride, MPI_Datatype oldtype,
                      MPI_Datatype& newtype, bool is_large_count) {
  newtype = publish_derived(recipe_of(MPI_COMBINER_VECTOR, is_large_count, {count, length, stride}),
                            oldtype);
}

void api::Type_create_hvector(MPI_Count count, MPI_Count length, MPI_Count stride,
                              MPI_Datatype oldtype, MPI_Datatype& newtype, bool is_large_count) {
  newtype = publish_derived(
      recipe_of(MPI_COMBINER_HVECTOR, is_large_count, {count, length, stride}), oldtype);
}

void api::Type_indexed(MPI_Count count, CountArray lengths, CountArray displs, MPI_Datatype oldtype,
                       MPI_Datatype& newtype, bool is_large_count) {
  newtype = publish_derived(
      recipe_of(MPI_COMBINER_INDEXED, is_large_count, {count}, count, {lengths, displs}), oldtype);
}

void api::Type_create_hindexed(MPI_Count count, CountArray lengths, CountArray displs,
                               MPI_Datatype oldtype, MPI_Datatype& newtype, bool is_large_count) {
  newtype = publish_derived(
      recipe_of(MPI_COMBINER_HINDEXED, is_large_count, {count}, count, {lengths, displs}), oldtype);
}

void api::Type_create_indexed_block(MPI_Count count, MPI_Count length, CountArray displs,
                                    MPI_Datatype oldtype, MPI_Datatype& newtype,
                                    bool is_large_count) {
  newtype = publish_derived(
      recipe_of(MPI_COMBINER_INDEXED_BLOCK, is_large_count, {count, length}, count, {displs}),
      oldtype);
}

void api::Type_create_hindexed_block(MPI_Count count, MPI_Count length, CountArray displs,
                                     MPI_Datatype oldtype, MPI_Datatype& newtype,
                                     bool is_large_count) {
  newtype = publish_derived(
      recipe_of(MPI_COMBINER_HINDEXED_BLOCK, is_large_count, {count, length}, count, {displs}),
      oldtype);
}

void api::Type_create_struct(MPI_Count count, CountArray lengths, CountArray displs,
                             const MPI_Datatype* types, MPI_Datatype& newtype,
                             bool is_large_count) {
  Recipe recipe = recipe_of(MPI_COMBINER_STRUCT, is_large_count, {count}, count, {lengths, displs});
  recipe.types.reserve(count);
  for (const MPI_Datatype type : std::span(types, count)) recipe.types.emplace_back(type_of(type));
  newtype = publish_type(*construct(std::move(recipe)));
}

void api::Type_create_resized(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent,
                              MPI_Datatype& newtype, bool is_large_count) {
  newtype = publish_derived(recipe_of(MPI_COMBINER_RESIZED, is_large_count, {lb, extent}), oldtype);
}

void api::Type_create_subarray(int ndims, CountArray sizes, CountArray subsizes, CountArray starts,
                               int order, MPI_Datatype oldtype, MPI_Datatype& newtype,
                               bool is_large_count) {
  Recipe recipe = recipe_of(MPI_COMBINER_SUBARRAY, is_large_count, {ndims},
                            checked_dimensions(ndims), {sizes, subsizes, starts});
  recipe.arguments.push_back(order);
  newtype = publish_derived(std::move(recipe), oldtype);
}

void api::Type_create_darray(int size, int rank, int ndims, CountArray gsizes, const int* distribs,
                             const int* dargs, const int* psizes, int order, MPI_Datatype oldtype,
                             MPI_Datatype& newtype, bool is_large_count) {
  Recipe recipe = recipe_of(MPI_COMBINER_DARRAY, is_large_count, {size, rank, ndims},
                            checked_dimensions(ndims), {gsizes, distribs, dargs, psizes});
  recipe.arguments.push_back(order);
  newtype = publish_derived(std::move(recipe), oldtype);
}

}  // namespace ringrun::detail::mpi
