// PyTorch's dtypes and operators in the library's terms.
#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <array>
#include <string>
#include <torch/csrc/distributed/c10d/Types.hpp>

#include "c_api.hpp"

namespace ringrun::pytorch {

// A dtype that can be reduced, as `parts` values of `type`. The names are those of _blocks.py.
struct Element {
  c10::ScalarType dtype;
  const char* name;
  Type type;
  int parts = 1;

  // Whether the library has this very type, and so compares it between ranks by itself.
  bool is_native() const { return parts == 1 && dtype != c10::kBool; }
};

inline const Element* find_element(c10::ScalarType dtype) {
  static constexpr std::array<Element, 16> kElements{{
      {c10::kFloat, "f32", kF32},
      {c10::kBFloat16, "bf16", kBf16},
      {c10::kHalf, "f16", kF16},
      {c10::kDouble, "f64", kF64},
      {c10::kLong, "i64", kI64},
      {c10::kInt, "i32", kI32},
      {c10::kShort, "i16", kI16},
      {c10::kChar, "i8", kI8},
      {c10::kUInt64, "u64", kU64},
      {c10::kUInt32, "u32", kU32},
      {c10::kUInt16, "u16", kU16},
      {c10::kByte, "u8", kU8},
      {c10::kBool, "bool", kU8},
      {c10::kComplexHalf, "c32", kF16, 2},
      {c10::kComplexFloat, "c64", kF32, 2},
      {c10::kComplexDouble, "c128", kF64, 2},
  }};
  const auto found = std::ranges::find(kElements, dtype, &Element::dtype);
  return found != kElements.end() ? &*found : nullptr;
}

inline std::string name_of(c10::ScalarType dtype) {
  if (const Element* element = find_element(dtype)) return element->name;
  return c10::str("torch.", c10::getDtypeNames(dtype).first);
}

struct Reduction {
  Reduction(c10::ScalarType dtype, const c10d::ReduceOp& reduce_op) {
    // In the order of RedOpType.
    static constexpr std::array<std::pair<Op, const char*>, 8> kOps{{{kSum, "SUM"},
                                                                     {kAverage, "AVG"},
                                                                     {kProduct, "PRODUCT"},
                                                                     {kMin, "MIN"},
                                                                     {kMax, "MAX"},
                                                                     {kBitAnd, "BAND"},
                                                                     {kBitOr, "BOR"},
                                                                     {kBitXor, "BXOR"}}};
    TORCH_CHECK_VALUE(reduce_op.op_ < kOps.size(),
                      "the ringrun backend has no PREMUL_SUM; multiply first, and use SUM");
    op = kOps[reduce_op.op_].first;
    const Element* element = find_element(dtype);
    TORCH_CHECK_TYPE(element != nullptr && applies_to(dtype), "cannot reduce elements of type ",
                     name_of(dtype), " by ", kOps[reduce_op.op_].second);
    if (dtype == c10::kBool && op == kSum) op = kLogicalOr;
    if (dtype == c10::kBool && op == kProduct) op = kLogicalAnd;
    type = element->type;
    value_bytes = c10::elementSize(dtype) / element->parts;
    named_dtype = element->is_native() ? c10::kByte : dtype;
  }

  Type type;
  Op op;
  std::size_t value_bytes;
  c10::ScalarType named_dtype;  // see Step

 private:
  bool applies_to(c10::ScalarType dtype) const {
    if (c10::isComplexType(dtype)) return op == kSum || op == kAverage;
    if (c10::isFloatingType(dtype)) return op <= kAverage;
    return dtype != c10::kBool || op != kAverage;
  }
};

}  // namespace ringrun::pytorch
