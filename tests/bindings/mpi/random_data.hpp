// Seeded choices, and buffers with random datatypes.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

// SplitMix64, so that a seed means the same program with any standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  int below(int bound) {
    std::uint64_t value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return static_cast<int>((value ^ (value >> 31)) % bound);
  }
  bool one_in(int cases) { return below(cases) == 0; }

  template <typename Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[below(static_cast<int>(items.size()))];
  }

  int divisor_of(int number) {
    int divisor = 1 + below(std::min(number, 12));
    while (number % divisor != 0) --divisor;
    return divisor;
  }

  std::vector<int> permutation(int count) {
    std::vector<int> order(count);
    for (int index = 0; index < count; ++index) {
      const int other = below(index + 1);
      order[index] = order[other];
      order[other] = index;
    }
    return order;
  }

 private:
  std::uint64_t state_;
};

inline MPI_Aint extent_of(MPI_Datatype type) {
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(type, &lower, &extent);
  return extent;
}

inline MPI_Aint upper_bound_of(MPI_Datatype type) {
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(type, &lower, &extent);
  return lower + extent;
}

// Makes datatypes, and frees them when a step ends.
class Types {
 public:
  explicit Types(Random& random) : random_(random) {}
  ~Types() {
    for (MPI_Datatype& type : made_) MPI_Type_free(&type);
  }

  // Exactly `elements` of `basic`, which do not overlap and lie at offsets of 0 or more.
  MPI_Datatype with(int elements, MPI_Datatype basic, int depth = 2) {
    if (elements == 1 && (depth == 0 || !random_.one_in(3))) return basic;
    const int blocks = depth == 0 ? elements : random_.divisor_of(elements);
    const int length = depth == 0 ? 1 : random_.divisor_of(elements / blocks);
    const MPI_Datatype inner =
        depth == 0 ? basic : with(elements / blocks / length, basic, depth - 1);
    const int stride = length + random_.below(3);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    switch (random_.below(depth == 0 ? 2 : 8)) {
      case 0: MPI_Type_contiguous(blocks * length, inner, &type); break;
      case 1: MPI_Type_vector(blocks, length, stride, inner, &type); break;
      case 2:
        MPI_Type_create_hvector(blocks, length, stride * extent_of(inner), inner, &type);
        break;
      case 3: type = shuffled(blocks, length, stride, inner); break;
      case 4: type = window(blocks, length, inner); break;
      case 5:
        MPI_Type_create_resized(with(elements, basic, 0), 0, (3 * elements + 1) * extent_of(basic),
                                &type);
        break;
      case 6: MPI_Type_dup(with(elements, basic, depth - 1), &type); break;
      default: type = two_fields(elements, basic, depth - 1); break;
    }
    MPI_Type_commit(&type);
    made_.push_back(type);
    return type;
  }

 private:
  MPI_Datatype shuffled(int blocks, int length, int stride, MPI_Datatype inner) {
    std::vector<int> offsets = random_.permutation(blocks);
    for (int& offset : offsets) offset = offset * stride + 1;
    const std::vector<int> lengths(blocks, length);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    if (random_.one_in(2)) {
      MPI_Type_indexed(blocks, lengths.data(), offsets.data(), inner, &type);
    } else {
      MPI_Type_create_indexed_block(blocks, length, offsets.data(), inner, &type);
    }
    return type;
  }

  MPI_Datatype window(int rows, int columns, MPI_Datatype inner) {
    const int sizes[] = {rows + 1, columns + 2};
    const int subsizes[] = {rows, columns};
    const int starts[] = {random_.below(2), random_.below(3)};
    const int order = random_.one_in(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(2, sizes, subsizes, starts, order, inner, &type);
    return type;
  }

  // The second field lies before the first.
  MPI_Datatype two_fields(int elements, MPI_Datatype basic, int depth) {
    const int lengths[] = {1, random_.below(elements)};
    const MPI_Datatype types[] = {with(elements - lengths[1], basic, 0), basic};
    const MPI_Aint offsets[] = {(lengths[1] + depth) * extent_of(basic), 0};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(2, lengths, offsets, types, &type);
    return type;
  }

  Random& random_;
  std::vector<MPI_Datatype> made_;
};

// Memory for `count` elements, in which the gaps and a margin are filled too.
struct Data {
  MPI_Datatype type;
  std::vector<unsigned char> bytes;

  Data(Random& random, MPI_Datatype element, int count) : type(element) {
    MPI_Aint start = 0;
    MPI_Aint length = 0;
    MPI_Type_get_true_extent(type, &start, &length);
    bytes.resize(std::max(start + length, upper_bound_of(type)) + count * extent_of(type) + 32);
    const int first = random.below(251);
    for (std::size_t index = 0; index < bytes.size(); ++index) bytes[index] = (first + index) % 251;
  }

  void* at() { return bytes.data(); }

  template <typename Value, typename Make>
  void fill(Make make) {
    for (std::size_t offset = 0; offset + sizeof(Value) <= bytes.size(); offset += sizeof(Value)) {
      const Value value = make();
      std::memcpy(&bytes[offset], &value, sizeof value);
    }
  }
};

inline std::uint64_t digest_of(const std::vector<unsigned char>& bytes) {
  std::uint64_t digest = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) digest = (digest ^ byte) * 0x100000001b3;
  return digest;
}
