#include <fmt/format.h>

#include <cstdlib>

#include "tests/runtime/check/case.hpp"
#include "tests/support/reference.hpp"

namespace ringrun::check {
namespace {

using detail::DataType;
using detail::ReduceOp;
using reference::Bits;

constexpr std::size_t kPeriodElements = 37;

// Each pair of bytes is the map x -> a x + b. Composing them is associative, not commutative.
void compose_maps(const void* left, void* right, std::size_t count, void* element_bytes) {
  const auto* first = static_cast<const std::uint8_t*>(left);
  auto* second = static_cast<std::uint8_t*>(right);
  for (std::size_t at = 0; at < count * *static_cast<std::size_t*>(element_bytes); at += 2) {
    second[at + 1] += first[at + 1] * second[at];
    second[at] *= first[at];
  }
}

void add_bytes(const void* left, void* right, std::size_t count, void* element_bytes) {
  for (std::size_t at = 0; at < count * *static_cast<std::size_t*>(element_bytes); ++at) {
    static_cast<std::uint8_t*>(right)[at] += static_cast<const std::uint8_t*>(left)[at];
  }
}

struct UserOperator {
  const char* name;
  ringrun_combine combine;
  std::size_t element_bytes;
  std::optional<ringrun_op> op;
};

UserOperator& user_operator(std::size_t choice) {
  static UserOperator operators[] = {{"compose", compose_maps, 2},
                                     {"compose", compose_maps, 24},
                                     {"compose", compose_maps, 6},
                                     {"add", add_bytes, 3},
                                     {"compose", compose_maps, 4098}};
  UserOperator& chosen = operators[choice % std::size(operators)];
  if (!chosen.op) {
    require_ok(ringrun_op_create(chosen.name, chosen.combine, &chosen.element_bytes,
                                 chosen.element_bytes, chosen.combine == add_bytes,
                                 &chosen.op.emplace()));
  }
  return chosen;
}

bool is_reproducible() {
  const char* value = std::getenv("RINGRUN_REPRODUCIBLE");
  return value != nullptr && std::string(value) == "1";
}

// The type, the operator and every rank's input.
class Arithmetic {
 public:
  Arithmetic(Case& call, bool may_round) : call_(call) {
    if (!call.edge && !call.constraints.only_averages && call.shape.one_in(6)) {
      user_ = &user_operator(call.shape.next());
      if (user_->combine != add_bytes) call.traits.insert("noncommutative");
      if (call.constraints.only_device_memory) call.traits.insert("custom");
      call.describe(fmt::format("op {} of {} B", user_->name, element_bytes()));
      return;
    }
    type_ = DataType(call.shape.below(std::size_t(DataType::custom)));
    do {
      op_ = call.shape.one_in(3) ? ReduceOp::sum
                                 : ReduceOp(call.shape.below(detail::kReduceOpNames.size()));
    } while (!reference::fits(type_, op_));
    if (call.constraints.only_averages) op_ = ReduceOp::average;
    rounds_ =
        reference::is_float(type_) && op_ == ReduceOp::sum && may_round && !call.shape.one_in(3);
    call.describe(std::string(name_of(type_)) + " " + std::string(name_of(op_)) +
                  (rounds_ ? " that rounds" : ""));
  }

  ringrun_type type() const { return ringrun_type(type_); }
  ringrun_op op() const { return user_ != nullptr ? user_->op.value_or(-1) : ringrun_op(op_); }
  std::size_t element_bytes() const {
    return user_ != nullptr ? user_->element_bytes : bytes_of(type_);
  }
  bool depends_on_order() const { return rounds_; }

  Pattern input(int rank, int block) const {
    Random random = call_.source_of(rank, block);
    Pattern pattern(period() * element_bytes());
    if (user_ != nullptr) {
      // An even factor would soon wipe out what the lower ranks gave.
      for (std::uint8_t& byte : pattern) byte = std::uint8_t(random.next() | 1);
      return pattern;
    }
    for (std::size_t index = 0; index < period(); ++index) {
      reference::store(
          type_, pattern.data(), index,
          op_ == ReduceOp::average ? share_of_mean(random, block, index) : element(random, rank));
    }
    return pattern;
  }

  // The reduction over ranks 0 to ranks - 1, in that order.
  Pattern result(int ranks, int block) const {
    std::vector<Pattern> inputs(ranks);
    for (int rank = 0; rank < ranks; ++rank) inputs[rank] = input(rank, block);
    if (user_ != nullptr) {
      for (int rank = 1; rank < ranks; ++rank) {
        user_->combine(inputs[rank - 1].data(), inputs[rank].data(), period(),
                       &user_->element_bytes);
      }
      return inputs.back();
    }
    Pattern pattern(inputs[0].size());
    std::vector<Bits> row(ranks);
    for (std::size_t index = 0; index < period(); ++index) {
      for (int rank = 0; rank < ranks; ++rank) {
        row[rank] = reference::load(type_, inputs[rank].data(), index);
      }
      reference::store(type_, pattern.data(), index, reference::reduce(type_, op_, row));
    }
    return pattern;
  }

  // Every order of the additions is this near the reference, and all ranks must use the same.
  void verify_rounded_sums(const std::uint8_t* sums, std::size_t count) const {
    const double epsilon = type_ == DataType::f16    ? 0x1p-10
                           : type_ == DataType::bf16 ? 0x1p-7
                           : type_ == DataType::f32  ? 0x1p-23
                                                     : 0x1p-52;
    const Pattern expected = result(call_.ranks, 0);
    for (std::size_t index = 0; index < count; index += 1 + count / 256) {
      const double got = reference::to_number(type_, reference::load(type_, sums, index));
      const double wanted =
          reference::to_number(type_, reference::load(type_, expected.data(), index % period()));
      require(std::fabs(got - wanted) <= wanted * epsilon * call_.ranks, "a sum is too far off");
    }
    const std::size_t bytes = count * element_bytes();
    const std::unique_ptr<std::uint8_t[]> first_ranks(new std::uint8_t[bytes]);
    std::memcpy(first_ranks.get(), sums, bytes);
    require_ok(ringrun_broadcast(call_.comm, first_ranks.get(), bytes, 0, nullptr));
    require(std::memcmp(first_ranks.get(), sums, bytes) == 0, "the bits differ from rank 0's");
  }

 private:
  std::size_t period() const { return element_bytes() > 64 ? 3 : kPeriodElements; }

  // Unless the sum is meant to round, floats are such that every order gives the same result.
  Bits element(Random& random, int rank) const {
    if (!reference::is_float(type_)) {
      const Bits bits = op_ == ReduceOp::product ? random.next() | 1 : random.next();
      return random.one_in(call_.ranks * 2) ? 0 : reference::truncated(type_, bits);
    }
    constexpr double kFactors[] = {1, -1, 2, -0.5};
    constexpr double kExtremes[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
    const int largest = std::max(1, 256 / call_.ranks);  // BF16 holds every integer up to 256
    double value = double(random.below(2 * largest + 1)) - largest;
    if (rounds_) value = 1 + double(random.below(1'000'003)) / 30'011;
    if (op_ == ReduceOp::product) value = kFactors[random.below(rank < 12 ? 4 : 2)];
    if ((op_ == ReduceOp::min || op_ == ReduceOp::max) && random.one_in(call_.ranks * 2)) {
      value = kExtremes[random.below(std::size(kExtremes))];
    }
    return reference::from_number(type_, value);
  }

  // Values from both ends of the type. All ranks' floats at one index are small integers times one
  // power of two, so no order of additions rounds, and the result must be the exact mean.
  Bits share_of_mean(Random& random, int block, std::size_t index) const {
    Random common = call_.source_of(-1, block);
    const bool may_overflow = common.one_in(2);  // so that only some ranks' blocks do
    common = common.branch(index);
    if (!reference::is_float(type_)) {
      const Bits ones = reference::truncated(type_, ~Bits{0});
      const Bits near = random.below(4);
      const Bits choices[] = {random.next() & ones, near, ones - near, ones / 2 - near,
                              ones / 2 + 1 + near};
      return choices[(common.one_in(3) ? random : common).below(std::size(choices))];
    }
    constexpr double kNotFinite[] = {NAN, INFINITY, -INFINITY};
    if (may_overflow && random.one_in(std::size_t{20} * call_.ranks)) {
      return reference::from_number(type_, kNotFinite[random.below(std::size(kNotFinite))]);
    }
    const reference::FloatLimits limits = reference::limits_of(type_);
    const int sum_bits = reference::limits_of(std::max(type_, DataType::f32)).significant_bits;
    const int bits =
        std::min(limits.significant_bits, sum_bits - int(std::bit_width(unsigned(call_.ranks))));
    const int exponents[] = {limits.least_exponent, -bits,
                             limits.most_exponent + limits.significant_bits - bits};
    const int exponent = exponents[common.below(may_overflow ? 3 : 2)];
    const std::size_t largest = (std::size_t{1} << bits) - 1;
    const std::size_t magnitudes[] = {random.below(largest + 1), random.below(4),
                                      largest - random.below(4)};
    const auto magnitude = double(magnitudes[common.below(std::size(magnitudes))]);
    const bool is_negative = (common.one_in(3) ? random : common).one_in(2);
    return reference::from_number(type_,
                                  std::ldexp(is_negative ? -magnitude : magnitude, exponent));
  }

  const Case& call_;
  UserOperator* user_ = nullptr;
  DataType type_ = DataType::custom;
  ReduceOp op_ = ReduceOp::sum;
  bool rounds_ = false;
};

void prepare_reduce_scatter(Case& call, const Arithmetic& arithmetic) {
  const std::size_t element_bytes = arithmetic.element_bytes();
  const std::size_t count = call.choose_count(element_bytes, call.ranks);
  const bool is_uneven = !call.edge && call.shape.one_in(2);
  if (is_uneven) call.traits.insert("uneven");
  call.describe(fmt::format("{} {}", is_uneven ? "uneven counts up to" : "count", count));
  std::vector<std::size_t> counts(call.ranks, count);
  std::vector<std::size_t> offsets{0};
  for (int rank = 0; rank < call.ranks; ++rank) {
    if (is_uneven) counts[rank] = call.uneven_count(0, rank, count);
    offsets.push_back(offsets.back() + counts[rank] * element_bytes);
  }

  const std::size_t placement = call.choose_each(4);
  const bool in_place = placement < 2;
  const std::size_t own_offset = placement == 0 ? offsets[call.rank] : 0;
  const std::size_t own_bytes = counts[call.rank] * element_bytes;
  if (in_place) call.describe(fmt::format("in place at {}", own_offset));
  Buffer& input = call.add_buffer(offsets.back());
  Buffer& output = in_place ? input : call.add_buffer(own_bytes);
  for (int rank = 0; rank < call.ranks; ++rank) {
    input.fill(offsets[rank], counts[rank] * element_bytes, arithmetic.input(call.rank, rank));
  }
  output.expect(own_offset, own_bytes, arithmetic.result(call.ranks, call.rank));
  output.check_only(own_offset, own_bytes);

  call.start = [=, &call, from = input.data(),
                to = output.data() + own_offset](ringrun_request** request) mutable {
    if (!is_uneven) {
      return ringrun_reduce_scatter(call.comm, from, to, count, arithmetic.type(), arithmetic.op(),
                                    request);
    }
    const ringrun_status status = ringrun_reduce_scatter_v(
        call.comm, from, to, counts.data(), arithmetic.type(), arithmetic.op(), request);
    counts.assign(counts.size(), 1);  // the library must have its own copy
    return status;
  };
}

}  // namespace

void prepare_reduction(Case& call, Collective collective) {
  call.needs_alignment = true;
  const Arithmetic arithmetic(call, collective == Collective::all_reduce || is_reproducible());
  if (collective == Collective::reduce_scatter) return prepare_reduce_scatter(call, arithmetic);

  const std::size_t count = call.choose_count(arithmetic.element_bytes(), 1);
  const std::size_t bytes = count * arithmetic.element_bytes();
  const int root = call.choose_root();
  call.describe(fmt::format("count {}", count));
  if (collective == Collective::reduce) call.describe(fmt::format("root {}", root));

  int reduced_ranks = call.ranks;
  if (collective == Collective::reduce && call.rank != root) reduced_ranks = 0;
  if (collective == Collective::scan) reduced_ranks = call.rank + 1;
  if (collective == Collective::exclusive_scan) reduced_ranks = call.rank;

  const bool in_place = call.choose_each(2) == 0;
  if (in_place) call.describe("in place");
  Buffer& input = call.add_buffer(bytes);
  Buffer& output = in_place ? input : call.add_buffer(bytes);
  input.fill(0, bytes, arithmetic.input(call.rank, 0));
  if (reduced_ranks > 0) output.expect(0, bytes, arithmetic.result(reduced_ranks, 0));
  if (arithmetic.depends_on_order() && !is_reproducible()) {
    output.check_only(0, 0);
    call.verify_more = [=, &output] { arithmetic.verify_rounded_sums(output.result(), count); };
  }

  const bool omits_output = call.choose_each(2) == 0 && reduced_ranks == 0;
  call.start = [=, &call, from = input.data(), to = output.data()](ringrun_request** request) {
    if (collective == Collective::reduce) {
      return ringrun_reduce(call.comm, from, omits_output ? nullptr : to, count, arithmetic.type(),
                            arithmetic.op(), root, request);
    }
    const auto function = collective == Collective::all_reduce ? ringrun_all_reduce
                          : collective == Collective::scan     ? ringrun_scan
                                                               : ringrun_exclusive_scan;
    return function(call.comm, from, to, count, arithmetic.type(), arithmetic.op(), request);
  };
}

}  // namespace ringrun::check
