// Datatypes. A derived type refers to those that it was made from, so its memory grows with its
// description, not its size. That tree may be deep, so nothing recurses over it.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "bindings/mpi/core/attributes.hpp"
#include "bindings/mpi/core/object.hpp"
#include "bindings/mpi/datatypes/layout.hpp"
#include "collectives/call.hpp"

namespace ringrun::detail::mpi {

struct Datatype;

inline constexpr int kMostTypeDepth = 100'000;

inline constexpr std::size_t kPredefinedOpSlots = 32;

inline std::uintptr_t operator_slot(MPI_Op op) { return number_of(op) - number_of(MPI_OP_NULL); }

// 0 for an operator that is not predefined.
inline std::uint32_t operator_bit(MPI_Op op) {
  return operator_slot(op) < kPredefinedOpSlots ? std::uint32_t{1} << operator_slot(op) : 0;
}

// How the C API's own kernels see a type.
struct NativeElement {
  ringrun_type type = RINGRUN_CUSTOM;
  std::uint32_t operators = 0;  // those that they can apply, as a mask of operator_bit()
  std::size_t count = 1;        // of `type` in one element
  MpiType mpi_type{};           // the predefined type, as verdicts know it
};

// What the bytes of a predefined type mean. With its size, that gives the C type.
enum class Family : std::uint8_t {
  opaque,
  signed_integer,
  unsigned_integer,
  logical,
  real,  // in IEEE 754's format of that size
  complex,
  long_double,
  long_double_complex,
  pair,  // a value and an index
};

// A stretch of a type's signature: so many packed bytes of elements of one type.
struct Member {
  Ref<Datatype> type;
  MPI_Count bytes = 0;
};

// The call that made a type.
struct Recipe {
  int combiner = MPI_COMBINER_NAMED;
  bool is_large_count = false;
  std::vector<MPI_Count> arguments;  // in the order of the call, with the arrays written out
  std::vector<Ref<Datatype>> types;
};

struct Datatype : Object<Kind::datatype> {
  MPI_Count size = 0;  // bytes of data, without the gaps
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  MPI_Count true_lower_bound = 0;
  MPI_Count true_extent = 0;
  bool contiguous = true;  // one element's data is a single run of bytes, in order
  bool dense = true;       // and the next element's follows at once
  bool committed = false;
  // A bound that was set, as by MPI_Type_create_resized, overrides those of sibling blocks.
  bool has_lower_marker = false;
  bool has_upper_marker = false;
  Family family = Family::opaque;  // if it is its own `basic`
  NativeElement native;
  MPI_Datatype basic = MPI_DATATYPE_NULL;  // the predefined type that it is made of, if only one
  Layout layout;

  MPI_Count basic_elements = 0;
  MPI_Count external32_bytes = 0;
  MPI_Count alignment = 1;
  std::vector<Member> members;  // none is empty; they also own what `layout` points into
  // The signature is a repetition of this type's, which is a single number or has several members.
  const Datatype* signature_unit = this;
  Recipe recipe;
  int depth = 0;  // constructors between it and the furthest predefined type

  std::string name;
  Attributes attributes{Kind::datatype};
  std::atomic<MPI_Count> handles = 0;  // the references that the program has yet to free
  Datatype* next_unused = nullptr;     // in the destructor's list of types to delete

  ~Datatype();
  bool is_one_run(std::size_t count) const { return dense || (contiguous && count <= 1); }
};

inline constexpr std::size_t kPredefinedTypeSlots = 256;
// By distance from MPI_DATATYPE_NULL, with nulls in the gaps.
extern const std::array<Datatype*, kPredefinedTypeSlots> predefined_types;

inline Datatype& type_of(MPI_Datatype handle) {
  const std::uintptr_t slot = number_of(handle) - number_of(MPI_DATATYPE_NULL);
  if (slot < kPredefinedTypeSlots && predefined_types[slot] != nullptr) [[likely]] {
    return *predefined_types[slot];
  }
  return object_of<Datatype>(handle);
}

inline Datatype& committed_type_of(MPI_Datatype handle) {
  Datatype& type = type_of(handle);
  if (!type.committed) [[unlikely]] {
    fail(MPI_ERR_TYPE, "the datatype is not committed; call MPI_Type_commit first");
  }
  return type;
}

// A handle for the program: the predefined one, or a new reference.
MPI_Datatype publish_type(Datatype& type);

[[noreturn]] void fail_overflow();

inline MPI_Count checked_product(MPI_Count first, MPI_Count second) {
  MPI_Count product = 0;
  if (__builtin_mul_overflow(first, second, &product)) [[unlikely]] {
    fail_overflow();
  }
  return product;
}

inline MPI_Count checked_sum(MPI_Count first, MPI_Count second) {
  MPI_Count sum = 0;
  if (__builtin_add_overflow(first, second, &sum)) [[unlikely]] {
    fail_overflow();
  }
  return sum;
}

inline MPI_Count checked_difference(MPI_Count first, MPI_Count second) {
  MPI_Count difference = 0;
  if (__builtin_sub_overflow(first, second, &difference)) [[unlikely]] {
    fail_overflow();
  }
  return difference;
}

inline std::size_t bytes_of(MPI_Count count, const Datatype& type) {
  checked_count(count);
  return checked_product(count, type.size);
}

// A buffer may be MPI_BOTTOM, on which pointer arithmetic is undefined.
inline std::byte* displace(const void* buffer, MPI_Count bytes) {
  return reinterpret_cast<std::byte*>(number_of(buffer) + static_cast<std::uintptr_t>(bytes));
}

// Copy `bytes` of data, which may end within an element, between host memory and its packed form.
void pack(const void* buffer, const Datatype& type, std::byte* packed, std::size_t bytes);
void unpack(const std::byte* packed, std::size_t bytes, void* buffer, const Datatype& type);

// The number of basic elements in `bytes` of data, or MPI_UNDEFINED if one is cut short.
MPI_Count basic_elements_in(MPI_Count bytes, const Datatype& type);

}  // namespace ringrun::detail::mpi
