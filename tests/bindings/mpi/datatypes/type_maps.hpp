// Random datatypes, each with its type map written out entry by entry as the standard defines it.
#pragma once

#include <mpi.h>

#include <optional>
#include <random>
#include <vector>

namespace type_maps {

struct Entry {
  MPI_Datatype basic;
  MPI_Count offset_bytes;
  MPI_Count bytes;
};

struct TypeMap {
  std::vector<Entry> entries;
  std::optional<MPI_Count> lowest, highest;  // of the elements' bounds
  std::optional<MPI_Count> lower_marker, upper_marker;

  MPI_Count lower_bound() const { return lower_marker.value_or(lowest.value_or(0)); }
  MPI_Count upper_bound() const { return upper_marker.value_or(highest.value_or(0)); }
  MPI_Count extent() const { return upper_bound() - lower_bound(); }
  void append(const TypeMap& element, MPI_Count offset_bytes);
  // Of each byte of so many elements, in packed order.
  std::vector<MPI_Count> byte_offsets(MPI_Count count) const;
};

// What decoding must give.
struct Contents {
  int combiner = MPI_COMBINER_NAMED;
  std::vector<int> integers;
  std::vector<MPI_Aint> addresses;
  std::vector<MPI_Count> large_counts;
  std::vector<MPI_Datatype> types;
};

struct Sample {
  MPI_Datatype handle = MPI_DATATYPE_NULL;
  TypeMap map;
  Contents contents;
};

// Owns the handles that it makes.
class RandomTypes {
 public:
  explicit RandomTypes(unsigned seed) : random_(seed) {}
  RandomTypes(const RandomTypes&) = delete;
  RandomTypes& operator=(const RandomTypes&) = delete;
  ~RandomTypes();

  // Committed, and of up to about `most_entries`.
  Sample make(int depth, int most_entries);
  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

 private:
  Sample predefined();
  Sample resized(const Sample& element);
  Sample strided(const Sample& element, int most_copies);
  Sample listed(const Sample& element, int most_copies);
  Sample structure(int depth, int most_entries);
  Sample subarray(const Sample& element, int most_copies);
  Sample darray(const Sample& element, int most_copies);
  std::vector<int> array_sizes(int most_copies);

  std::mt19937 random_;
  std::vector<MPI_Datatype> handles_;
};

}  // namespace type_maps
