// What the engine has a kernel for goes there, so that every call gives the same bits.
#include "bindings/mpi/operators/accumulate.hpp"

#include <fmt/format.h>

#include <cmath>
#include <complex>
#include <cstring>
#include <functional>

#include "bindings/mpi/datatypes/quad.hpp"
#include "bindings/mpi/operators/op.hpp"
#include "collectives/reduction/reducer.hpp"
#include "collectives/reduction/scalar.hpp"

namespace ringrun::detail::mpi {
namespace {

template <typename Value>
Value load_packed(const std::byte* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

void leave_elements(const std::byte* /*in*/, std::byte* /*inout*/, std::size_t /*count*/) {}

template <std::size_t kBytes>
void replace_elements(const std::byte* in, std::byte* inout, std::size_t count) {
  if (count > 0) std::memmove(inout, in, count * kBytes);
}

// By the size of an element, up to that of the largest predefined type.
constexpr auto kReplacers = []<std::size_t... kBytes>(std::index_sequence<kBytes...>) {
  return std::array<Accumulator, sizeof...(kBytes)>{replace_elements<kBytes>...};
}
(std::make_index_sequence<33>());

[[gnu::noinline]] void reduce_in_engine(const std::byte* in, std::byte* inout, std::size_t count,
                                        std::size_t type, std::size_t op) {
  const Reducer& reducer = builtin_reducer(DataType(type), ReduceOp(op));
  const std::byte* sources[]{in, inout};
  reducer.reduce(reducer, sources, 2, &inout, 1, count);
}

template <std::size_t kType, std::size_t kOp, std::size_t kPerElement = 1>
void engine_kernel(const std::byte* in, std::byte* inout, std::size_t count) {
  reduce_in_engine(in, inout, count * kPerElement, kType, kOp);
}

constexpr std::size_t kEngineOps = kReduceOpNames.size();
constexpr auto kEngineKernels = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array<Accumulator, sizeof...(kIndex)>{
      engine_kernel<kIndex / kEngineOps, kIndex % kEngineOps>...};
}
(std::make_index_sequence<std::size_t(DataType::custom) * kEngineOps>());

Accumulator find_engine_kernel(MPI_Op op, const NativeElement& element) {
  if (element.count == 1) {
    return kEngineKernels[element.type * kEngineOps + native_operators[operator_slot(op)]];
  }
  if (element.type == RINGRUN_F16) return engine_kernel<RINGRUN_F16, RINGRUN_SUM, 2>;
  if (element.type == RINGRUN_F32) return engine_kernel<RINGRUN_F32, RINGRUN_SUM, 2>;
  return engine_kernel<RINGRUN_F64, RINGRUN_SUM, 2>;
}

template <typename Value, typename Operator>
void combine_elements(const std::byte* in, std::byte* inout, std::size_t count) {
  for (std::size_t at = 0; at < count * sizeof(Value); at += sizeof(Value)) {
    const Value result = Operator{}(load_packed<Value>(in + at), load_packed<Value>(inout + at));
    std::memcpy(inout + at, &result, sizeof result);
  }
}

// Converting keeps NaNs and signs, and the standard's functions do not take every Quad.
template <typename Value>
bool is_nan_value(Value value) {
  return std::isnan(static_cast<double>(value));
}

// As in the engine's kernels, a NaN wins, and -0 is below +0.
template <bool kLeast>
struct Extreme {
  template <typename Value>
  Value operator()(Value left, Value right) const {
    if (is_nan_value(left) || is_nan_value(right)) return is_nan_value(left) ? left : right;
    const bool left_is_less =
        left == right ? std::signbit(static_cast<double>(left)) : left < right;
    return left_is_less == kLeast ? left : right;
  }
};

struct LogicalXor {
  bool operator()(__uint128_t left, __uint128_t right) const { return (left != 0) != (right != 0); }
};

// For the formats that std::complex does not take.
template <typename Format>
struct PlainComplex {
  typename Format::Stored real;
  typename Format::Stored imaginary;

  PlainComplex operator+(const PlainComplex& other) const {
    return {Format::encode(Format::decode(real) + Format::decode(other.real)),
            Format::encode(Format::decode(imaginary) + Format::decode(other.imaginary))};
  }
  PlainComplex operator*(const PlainComplex& other) const {
    const auto times = [](auto left, auto right) {
      return Format::decode(left) * Format::decode(right);
    };
    return {Format::encode(times(real, other.real) - times(imaginary, other.imaginary)),
            Format::encode(times(real, other.imaginary) + times(imaginary, other.real))};
  }
};

struct QuadFormat {
  using Stored = Quad;
  static Quad decode(Quad stored) { return stored; }
  static Quad encode(Quad value) { return value; }
};

template <typename Value>
Accumulator sum_or_product_kernel(MPI_Op op) {
  if (op == MPI_SUM) return combine_elements<Value, std::plus<>>;
  return op == MPI_PROD ? combine_elements<Value, std::multiplies<>> : nullptr;
}

template <typename Value>
Accumulator real_kernel(MPI_Op op) {
  if (op == MPI_MIN) return combine_elements<Value, Extreme<true>>;
  return op == MPI_MAX ? combine_elements<Value, Extreme<false>> : sum_or_product_kernel<Value>(op);
}

Accumulator complex_kernel(MPI_Op op, MPI_Count bytes) {
  if (bytes == 4) return sum_or_product_kernel<PlainComplex<reduction::Fp16>>(op);
  if (bytes == 8) return sum_or_product_kernel<std::complex<float>>(op);
  if (bytes == 16) return sum_or_product_kernel<std::complex<double>>(op);
  return sum_or_product_kernel<PlainComplex<QuadFormat>>(op);
}

Accumulator logical128_kernel(MPI_Op op) {
  if (op == MPI_LAND) return combine_elements<__uint128_t, std::logical_and<>>;
  if (op == MPI_LOR) return combine_elements<__uint128_t, std::logical_or<>>;
  return op == MPI_LXOR ? combine_elements<__uint128_t, LogicalXor> : nullptr;
}

Accumulator integer128_kernel(MPI_Op op) {
  if (op == MPI_MIN) return combine_elements<__int128_t, Extreme<true>>;
  if (op == MPI_MAX) return combine_elements<__int128_t, Extreme<false>>;
  if (op == MPI_BAND) return combine_elements<__uint128_t, std::bit_and<>>;
  if (op == MPI_BOR) return combine_elements<__uint128_t, std::bit_or<>>;
  if (op == MPI_BXOR) return combine_elements<__uint128_t, std::bit_xor<>>;
  const Accumulator wrapping = sum_or_product_kernel<__uint128_t>(op);
  return wrapping != nullptr ? wrapping : logical128_kernel(op);
}

// A NaN wins, and so does the lower index in a tie.
template <typename Value, typename Index, bool kLeast>
void locate_extreme(const std::byte* in, std::byte* inout, std::size_t count) {
  constexpr std::size_t kBytes = sizeof(Value) + sizeof(Index);
  for (std::size_t at = 0; at < count * kBytes; at += kBytes) {
    const auto candidate = load_packed<Value>(in + at);
    const auto held = load_packed<Value>(inout + at);
    const bool tie = candidate == held || (std::isnan(candidate) && std::isnan(held));
    const bool wins = tie ? load_packed<Index>(in + at + sizeof(Value)) <
                                load_packed<Index>(inout + at + sizeof(Value))
                          : std::isnan(candidate) || (kLeast ? candidate < held : candidate > held);
    if (wins) std::memcpy(inout + at, in + at, kBytes);
  }
}

// Calls `choose` with a value of the C type of an integer of up to 8 bytes.
template <typename Choose>
Accumulator choose_for_integer(const Datatype& number, Choose choose) {
  const bool is_signed = number.family == Family::signed_integer;
  if (number.size == 1) return is_signed ? choose(std::int8_t{}) : choose(std::uint8_t{});
  if (number.size == 2) return is_signed ? choose(std::int16_t{}) : choose(std::uint16_t{});
  if (number.size == 4) return is_signed ? choose(std::int32_t{}) : choose(std::uint32_t{});
  return is_signed ? choose(std::int64_t{}) : choose(std::uint64_t{});
}

template <bool kLeast>
Accumulator pair_kernel(const Datatype& pair) {
  const Datatype& value = *pair.members.front().type;
  const Datatype& index = *pair.members.back().type;
  // Only Fortran has indices that are reals.
  if (index.family == Family::real) {
    return index.size == 4 ? locate_extreme<float, float, kLeast>
                           : locate_extreme<double, double, kLeast>;
  }
  const auto with_value = [&index]<typename Value>(Value) {
    return choose_for_integer(index, []<typename Index>(Index) -> Accumulator {
      return locate_extreme<Value, Index, kLeast>;
    });
  };
  if (value.family == Family::long_double) return with_value(0.0L);
  if (value.family == Family::real) return value.size == 4 ? with_value(0.0F) : with_value(0.0);
  return choose_for_integer(value, with_value);
}

// The engine serves all other integers, logicals and reals.
Accumulator find_own_kernel(MPI_Op op, const Datatype& basic) {
  const bool is_wide = basic.size == 16;
  switch (basic.family) {
    case Family::signed_integer: return is_wide ? integer128_kernel(op) : nullptr;
    case Family::logical: return is_wide ? logical128_kernel(op) : nullptr;
    case Family::real: return is_wide ? real_kernel<Quad>(op) : nullptr;
    case Family::complex: return complex_kernel(op, basic.size);
    case Family::long_double: return real_kernel<long double>(op);
    case Family::long_double_complex: return sum_or_product_kernel<std::complex<long double>>(op);
    case Family::pair:
      if (op == MPI_MINLOC) return pair_kernel<true>(basic);
      return op == MPI_MAXLOC ? pair_kernel<false>(basic) : nullptr;
    default: return nullptr;
  }
}

}  // namespace

Accumulator accumulator_of(MPI_Op op, const Datatype& basic) {
  if ((basic.native.operators & operator_bit(op)) != 0) return find_engine_kernel(op, basic.native);
  if (op == MPI_NO_OP) return leave_elements;
  if (op == MPI_REPLACE) return kReplacers.at(basic.size);
  if (number_of(op) >= kFirstAddress) fail(MPI_ERR_OP, "the operator must be a predefined one");
  // A Fortran kind stands for a named type.
  const Datatype& named = type_of(basic.basic);
  if (const Accumulator kernel = find_own_kernel(op, named)) return kernel;
  fail(MPI_ERR_OP, fmt::format("{} is not defined for {}", operator_name(op),
                               named.name.empty() ? "a pair of a value and an index" : named.name));
}

}  // namespace ringrun::detail::mpi
