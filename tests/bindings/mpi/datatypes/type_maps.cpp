#include "type_maps.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>

#include "bindings/mpi/layers.h"

namespace type_maps {
namespace {

template <typename To, typename From>
std::vector<To> as(const std::vector<From>& values) {
  return {values.begin(), values.end()};
}

template <typename Value>
std::vector<Value> join(std::initializer_list<std::vector<Value>> lists) {
  std::vector<Value> all;
  for (const auto& list : lists) {
    for (const Value value : list) all.push_back(value);
  }
  return all;
}

// For the constructors whose large-count form has nothing but counts.
Contents contents_of(int combiner, bool is_large, const std::vector<int>& integers,
                     const std::vector<int>& addresses, const std::vector<MPI_Datatype>& types) {
  if (is_large) return {combiner, {}, {}, as<MPI_Count>(join({integers, addresses})), types};
  return {combiner, integers, as<MPI_Aint>(addresses), {}, types};
}

void append_block(TypeMap& map, const TypeMap& element, MPI_Count offset_bytes, int length) {
  for (int copy = 0; copy < length; ++copy) {
    map.append(element, offset_bytes + copy * element.extent());
  }
}

int product_of(const std::vector<int>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1, std::multiplies<>());
}

std::vector<int> coordinates_of(int index, const std::vector<int>& sizes, int order) {
  std::vector<int> coordinates(sizes.size());
  for (std::size_t done = 0; done < sizes.size(); ++done) {
    const std::size_t axis = order == MPI_ORDER_C ? sizes.size() - 1 - done : done;
    coordinates[axis] = index % sizes[axis];
    index /= sizes[axis];
  }
  return coordinates;
}

// Asks about every cell of the array.
TypeMap select_cells(const TypeMap& element, const std::vector<int>& sizes, int order,
                     const std::function<bool(std::size_t axis, int coordinate)>& is_selected) {
  TypeMap map;
  for (int cell = 0; cell < product_of(sizes); ++cell) {
    const std::vector<int> coordinates = coordinates_of(cell, sizes, order);
    bool is_inside = true;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      is_inside = is_inside && is_selected(axis, coordinates[axis]);
    }
    if (is_inside) map.append(element, cell * element.extent());
  }
  map.lower_marker = 0;
  map.upper_marker = product_of(sizes) * element.extent();
  return map;
}

}  // namespace

void TypeMap::append(const TypeMap& element, MPI_Count offset_bytes) {
  if (element.entries.empty() && !element.lower_marker && !element.upper_marker) return;
  for (Entry entry : element.entries) {
    entry.offset_bytes += offset_bytes;
    entries.push_back(entry);
  }
  const MPI_Count low = offset_bytes + element.lower_bound();
  const MPI_Count high = offset_bytes + element.upper_bound();
  lowest = std::min(lowest.value_or(low), low);
  highest = std::max(highest.value_or(high), high);
  if (element.lower_marker) lower_marker = std::min(lower_marker.value_or(low), low);
  if (element.upper_marker) upper_marker = std::max(upper_marker.value_or(high), high);
}

std::vector<MPI_Count> TypeMap::byte_offsets(MPI_Count count) const {
  std::vector<MPI_Count> offsets;
  for (MPI_Count element = 0; element < count; ++element) {
    for (const Entry& entry : entries) {
      const MPI_Count first = element * extent() + entry.offset_bytes;
      for (MPI_Count byte = 0; byte < entry.bytes; ++byte) offsets.push_back(first + byte);
    }
  }
  return offsets;
}

RandomTypes::~RandomTypes() {
  for (MPI_Datatype& handle : handles_) MPI_Type_free(&handle);
}

Sample RandomTypes::make(int depth, int most_entries) {
  if (depth == 0) return predefined();
  const int kind = between(0, 9);
  Sample sample;
  if (kind >= 8) {
    sample = structure(depth, most_entries);
  } else {
    const Sample element = make(depth - 1, most_entries / between(1, 8));
    const int most_copies = std::max<int>(most_entries / (element.map.entries.size() + 1), 2);
    sample = kind == 0   ? resized(element)
             : kind <= 3 ? strided(element, most_copies)
             : kind <= 5 ? listed(element, most_copies)
             : kind == 6 ? subarray(element, most_copies)
                         : darray(element, most_copies);
  }
  MPI_Type_commit(&sample.handle);
  handles_.push_back(sample.handle);
  return sample;
}

Sample RandomTypes::predefined() {
  const Entry numbers[] = {{MPI_CHAR, 0, 1},   {MPI_SHORT, 0, 2},  {MPI_INT, 0, 4},
                           {MPI_FLOAT, 0, 4},  {MPI_DOUBLE, 0, 8}, {MPI_INT64_T, 0, 8},
                           {MPI_REAL16, 0, 16}};
  const std::size_t choice = between(0, std::size(numbers) + 1);
  if (choice < std::size(numbers)) {
    return {numbers[choice].basic, {{numbers[choice]}, 0, numbers[choice].bytes}};
  }
  if (choice == std::size(numbers)) {
    return {MPI_SHORT_INT, {{{MPI_SHORT, 0, 2}, {MPI_INT, 4, 4}}, 0, 8}};
  }
  return {MPI_DOUBLE_INT, {{{MPI_DOUBLE, 0, 8}, {MPI_INT, 8, 4}}, 0, 16}};
}

Sample RandomTypes::resized(const Sample& element) {
  Sample result{.map = element.map};
  if (between(0, 2) == 0) {
    MPI_Type_dup(element.handle, &result.handle);
    result.contents = {.combiner = MPI_COMBINER_DUP, .types = {element.handle}};
    return result;
  }
  const int lower_bound = between(-8, 8);
  const int extent = between(0, 1) == 0 ? between(-24, 24) : element.map.extent() + between(0, 16);
  const bool is_large = between(0, 1) == 0;
  (is_large ? MPI_Type_create_resized_c : MPI_Type_create_resized)(element.handle, lower_bound,
                                                                   extent, &result.handle);
  result.map.lower_marker = lower_bound;
  result.map.upper_marker = lower_bound + extent;
  result.contents =
      contents_of(MPI_COMBINER_RESIZED, is_large, {}, {lower_bound, extent}, {element.handle});
  return result;
}

Sample RandomTypes::strided(const Sample& element, int most_copies) {
  const int kind = between(0, 2);
  const bool is_large = between(0, 1) == 0;
  const int length = kind == 0 ? 1 : between(between(0, 9) > 0, std::min(most_copies, 9));
  const int count = between(between(0, 9) > 0, most_copies / std::max(length, 1));
  const int stride = kind == 0 ? 1 : (length + between(0, 2)) * (between(0, 4) == 0 ? -1 : 1);
  const int stride_bytes = stride * element.map.extent() + (kind == 2 ? between(0, 3) : 0);
  Sample result;
  const MPI_Datatype old = element.handle;
  MPI_Datatype* made = &result.handle;
  if (kind == 0) {
    is_large ? MPI_Type_contiguous_c(count, old, made) : MPI_Type_contiguous(count, old, made);
    result.contents = contents_of(MPI_COMBINER_CONTIGUOUS, is_large, {count}, {}, {old});
  } else if (kind == 1) {
    is_large ? MPI_Type_vector_c(count, length, stride, old, made)
             : MPI_Type_vector(count, length, stride, old, made);
    result.contents =
        contents_of(MPI_COMBINER_VECTOR, is_large, {count, length, stride}, {}, {old});
  } else {
    is_large ? MPI_Type_create_hvector_c(count, length, stride_bytes, old, made)
             : MPI_Type_create_hvector(count, length, stride_bytes, old, made);
    result.contents =
        contents_of(MPI_COMBINER_HVECTOR, is_large, {count, length}, {stride_bytes}, {old});
  }
  for (int block = 0; block < count; ++block) {
    append_block(result.map, element.map, block * stride_bytes, length);
  }
  return result;
}

Sample RandomTypes::listed(const Sample& element, int most_copies) {
  const bool is_large = between(0, 1) == 0;
  const bool in_bytes = between(0, 1) == 0;
  const bool has_one_length = between(0, 1) == 0;
  const int length = between(1, 3);
  const int count = between(0, most_copies / length + 1);
  const int least_gap = between(0, 1);
  const int most_gap = least_gap + between(0, 2);  // some lists are regular, and some blocks touch
  const MPI_Count extent = element.map.extent();
  std::vector<int> lengths;
  std::vector<int> places;
  for (int next = between(-3, 3); std::ssize(places) < count; next += lengths.back()) {
    next += between(least_gap, most_gap);
    places.push_back(in_bytes ? next * extent : next);
    lengths.push_back(has_one_length ? length : between(0, length));
  }
  if (between(0, 3) == 0) std::shuffle(places.begin(), places.end(), random_);

  Sample result;
  for (int block = 0; block < count; ++block) {
    append_block(result.map, element.map, places[block] * (in_bytes ? 1 : extent), lengths[block]);
  }
  const auto wide_lengths = as<MPI_Count>(lengths);
  const auto wide_places = as<MPI_Count>(places);
  const auto call = [&](auto constructor, auto lengths_argument, auto places_argument) {
    constructor(count, lengths_argument, places_argument, element.handle, &result.handle);
  };
  if (has_one_length && in_bytes) {
    is_large ? call(MPI_Type_create_hindexed_block_c, length, wide_places.data())
             : call(MPI_Type_create_hindexed_block, length, wide_places.data());
  } else if (has_one_length) {
    is_large ? call(MPI_Type_create_indexed_block_c, length, wide_places.data())
             : call(MPI_Type_create_indexed_block, length, places.data());
  } else if (in_bytes) {
    is_large ? call(MPI_Type_create_hindexed_c, wide_lengths.data(), wide_places.data())
             : call(MPI_Type_create_hindexed, lengths.data(), wide_places.data());
  } else {
    is_large ? call(MPI_Type_indexed_c, wide_lengths.data(), wide_places.data())
             : call(MPI_Type_indexed, lengths.data(), places.data());
  }
  const int combiners[2][2] = {{MPI_COMBINER_INDEXED, MPI_COMBINER_HINDEXED},
                               {MPI_COMBINER_INDEXED_BLOCK, MPI_COMBINER_HINDEXED_BLOCK}};
  const std::vector<int> none;
  if (has_one_length) lengths.assign(1, length);
  result.contents = contents_of(combiners[has_one_length][in_bytes], is_large,
                                join<int>({{count}, lengths, in_bytes ? none : places}),
                                in_bytes ? places : none, {element.handle});
  return result;
}

Sample RandomTypes::structure(int depth, int most_entries) {
  const int count = between(0, between(0, 3) == 0 ? 12 : 4);
  std::vector<int> lengths;
  std::vector<int> places;
  std::vector<MPI_Datatype> types;
  Sample result;
  for (int next = between(-8, 8); std::ssize(types) < count;) {
    const int choice = between(0, 19);
    const Sample field = choice == 0   ? Sample{MPIX_LB, {.lower_marker = 0}}
                         : choice == 1 ? Sample{MPIX_UB, {.upper_marker = 0}}
                                       : make(between(0, depth - 1), most_entries / count / 2);
    lengths.push_back(between(0, 3));
    places.push_back(next - field.map.lower_bound());
    types.push_back(field.handle);
    append_block(result.map, field.map, places.back(), lengths.back());
    next += lengths.back() * field.map.extent() + between(0, 1) * between(1, 8);
  }
  MPI_Count alignment = 1;
  for (const Entry& entry : result.map.entries) alignment = std::max(alignment, entry.bytes);
  while (!result.map.upper_marker && result.map.extent() % alignment != 0) ++*result.map.highest;

  const bool is_large = between(0, 1) == 0;
  const auto wide_places = as<MPI_Count>(places);
  is_large ? MPI_Type_create_struct_c(count, as<MPI_Count>(lengths).data(), wide_places.data(),
                                      types.data(), &result.handle)
           : MPI_Type_create_struct(count, lengths.data(), wide_places.data(), types.data(),
                                    &result.handle);
  result.contents =
      contents_of(MPI_COMBINER_STRUCT, is_large, join<int>({{count}, lengths}), places, types);
  return result;
}

std::vector<int> RandomTypes::array_sizes(int most_copies) {
  std::vector<int> sizes;
  for (int left = between(1, 4); left > 0; --left) {
    sizes.push_back(between(1, std::clamp(3 * most_copies / product_of(sizes), 1, 11)));
  }
  return sizes;
}

Sample RandomTypes::subarray(const Sample& element, int most_copies) {
  const std::vector<int> sizes = array_sizes(most_copies);
  const int dimensions = static_cast<int>(sizes.size());
  const int order = between(0, 1) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  std::vector<int> subsizes;
  std::vector<int> starts;
  for (const int size : sizes) {
    subsizes.push_back(between(1, size));
    starts.push_back(between(0, size - subsizes.back()));
  }
  Sample result{.contents = {.combiner = MPI_COMBINER_SUBARRAY, .types = {element.handle}}};
  result.map = select_cells(element.map, sizes, order, [&](std::size_t axis, int coordinate) {
    return coordinate >= starts[axis] && coordinate < starts[axis] + subsizes[axis];
  });
  if (between(0, 1) == 0) {
    MPI_Type_create_subarray(dimensions, sizes.data(), subsizes.data(), starts.data(), order,
                             element.handle, &result.handle);
    result.contents.integers = join<int>({{dimensions}, sizes, subsizes, starts, {order}});
  } else {
    MPI_Type_create_subarray_c(dimensions, as<MPI_Count>(sizes).data(),
                               as<MPI_Count>(subsizes).data(), as<MPI_Count>(starts).data(), order,
                               element.handle, &result.handle);
    result.contents.integers = {dimensions, order};
    result.contents.large_counts = as<MPI_Count>(join({sizes, subsizes, starts}));
  }
  return result;
}

Sample RandomTypes::darray(const Sample& element, int most_copies) {
  const std::vector<int> sizes = array_sizes(most_copies);
  const int dimensions = static_cast<int>(sizes.size());
  const int order = between(0, 1) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  std::vector<int> distributions, arguments, grid, block_lengths;
  for (const int size : sizes) {
    const int distribution = between(MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC);
    const int processes = distribution == MPI_DISTRIBUTE_NONE ? 1 : between(1, std::min(size, 3));
    const int usual =
        distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + processes - 1) / processes;
    const int more = between(0, 2);
    distributions.push_back(distribution);
    grid.push_back(processes);
    arguments.push_back(more == 0 ? MPI_DISTRIBUTE_DFLT_DARG : usual + more);
    block_lengths.push_back(usual + more);
  }
  const int size = product_of(grid);
  const int rank = between(0, size - 1);
  const std::vector<int> place = coordinates_of(rank, grid, MPI_ORDER_C);
  Sample result{.contents = {.combiner = MPI_COMBINER_DARRAY, .types = {element.handle}}};
  result.map = select_cells(element.map, sizes, order, [&](std::size_t axis, int coordinate) {
    return coordinate / block_lengths[axis] % grid[axis] == place[axis];
  });
  const bool is_large = between(0, 1) == 0;
  const auto call = [&](auto constructor, const auto& global_sizes) {
    constructor(size, rank, dimensions, global_sizes.data(), distributions.data(), arguments.data(),
                grid.data(), order, element.handle, &result.handle);
  };
  is_large ? call(MPI_Type_create_darray_c, as<MPI_Count>(sizes))
           : call(MPI_Type_create_darray, sizes);
  result.contents.integers = join<int>({{size, rank, dimensions},
                                        is_large ? std::vector<int>() : sizes,
                                        distributions,
                                        arguments,
                                        grid,
                                        {order}});
  if (is_large) result.contents.large_counts = as<MPI_Count>(sizes);
  return result;
}

}  // namespace type_maps
