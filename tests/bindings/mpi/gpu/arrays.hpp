// Buffers of ints on a GPU or the host, whose expected contents come from plain lists of places.
#pragma once

#include <functional>
#include <vector>

#include "tests/bindings/mpi/expect.hpp"
#include "tests/support/cuda.h"

enum class Where { host, gpu, pooled, managed };
enum class Form { dense, strided, ragged, backwards };

inline constexpr int kGap = -7;
inline constexpr int kLongInts = 600'011;  // more than a pipeline holds at once

using Values = std::function<int(int index)>;

inline Values series(int seed) {
  return [seed](int index) { return seed * 1'000'003 + index; };
}
inline Values constant(int value) {
  return [value](int) { return value; };
}

// One element of `type` holds `ints` ints, and the next element follows after `span`.
struct Shape {
  Shape(Form form, int ints);
  Shape(const Shape&) = delete;
  Shape& operator=(const Shape&) = delete;
  ~Shape() { MPI_Type_free(&type); }

  MPI_Datatype type = MPI_DATATYPE_NULL;
  std::vector<int> places;
  int span = 0;
};

// `blocks` elements of a shape, with kGap everywhere else. It fills them on the default stream and
// does not wait for that.
class Array {
 public:
  Array(Where where, const Shape& shape, const Values& values, int blocks = 1);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array();

  int* data() const { return data_; }
  void fill(const Values& values);
  // The gaps too.
  bool holds(const Values& values) const;

 private:
  std::vector<int> image(const Values& values) const;

  Where where_;
  const Shape& shape_;
  int blocks_;
  int* data_;
};

// For a short test of each form, a long one of the first two, and memory of each kind.
struct Variant {
  Where where;
  Form form;
  int ints;
};
std::vector<Variant> variants();

void check_gpu_messages();
void check_gpu_streams();
void check_gpu_costs();
void check_gpu_local_calls();
void check_gpu_collectives();
void check_gpu_windows();
void check_gpu_files(const char* path);
