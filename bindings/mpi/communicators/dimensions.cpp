// MPI_Dims_create.
#include <algorithm>
#include <span>
#include <vector>

#include "bindings/mpi/communicators/api.hpp"

namespace ringrun::detail::mpi {
namespace {

// Finds the falling sequence of factors whose first and last are closest. Of two such, the one
// whose small factors are larger is nearer to a cube.
class Factoring {
 public:
  Factoring(int product, std::size_t count) : current_(count, 1) {
    for (int divisor = 1; divisor <= product / divisor; ++divisor) {
      if (product % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != product / divisor) divisors_.push_back(product / divisor);
    }
    std::ranges::sort(divisors_);
    for (const int divisor : divisors_) {
      if (divisor == 1 || !can_reach(divisor, count, product + std::int64_t{1}))
        largest_last_ = divisor;
    }
    search(0, product, product);
  }

  const std::vector<int>& best() const { return best_; }

 private:
  static int spread(const std::vector<int>& factors) { return factors.front() - factors.back(); }

  bool is_better() const {
    if (best_.empty()) return true;
    if (spread(current_) != spread(best_)) return spread(current_) < spread(best_);
    return std::lexicographical_compare(best_.rbegin(), best_.rend(), current_.rbegin(),
                                        current_.rend());
  }

  // Whether `count` factors that are no larger than this one can multiply to `product`.
  static bool can_reach(int factor, std::size_t count, std::int64_t product) {
    std::int64_t power = 1;
    for (; count > 0 && power < product; --count) power *= factor;
    return power >= product;
  }

  void search(std::size_t axis, int rest, int largest) {
    if (rest == 1) {
      if (is_better()) best_ = current_;
      return;
    }
    for (const int factor : divisors_) {
      if (factor > largest) break;
      if (factor == 1 || rest % factor != 0 || !can_reach(factor, current_.size() - axis, rest))
        continue;
      current_[axis] = factor;
      // No sequence that starts so can be better.
      if (!best_.empty() && current_.front() - largest_last_ > spread(best_)) break;
      search(axis + 1, rest / factor, factor);
    }
    if (axis < current_.size()) current_[axis] = 1;
  }

  std::vector<int> divisors_;
  int largest_last_ = 1;  // the last factor is at most the product's root
  std::vector<int> current_;
  std::vector<int> best_;
};

void fill_dimensions(int ranks, std::span<int> lengths) {
  if (ranks < 1) fail_value(MPI_ERR_ARG, "the number of ranks", ranks, "must be positive");
  int rest = ranks;
  for (const int length : lengths) {
    if (length < 0 || (length > 0 && rest % length != 0)) {
      fail_value(MPI_ERR_DIMS, "a dimension", length, "must divide the number of ranks");
    }
    rest /= std::max(length, 1);
  }
  const std::size_t open = std::ranges::count(lengths, 0);
  if (open == 0) {
    if (rest != 1) fail(MPI_ERR_DIMS, "the dimensions do not multiply to the number of ranks");
    return;
  }
  const Factoring factoring(rest, open);
  auto factor = factoring.best().begin();
  for (int& length : lengths) {
    if (length == 0) length = *factor++;
  }
}

}  // namespace

void api::Dims_create(int nnodes, int ndims, int* dims) {
  if (ndims < 0) fail_value(MPI_ERR_DIMS, "ndims", ndims, "must not be negative");
  fill_dimensions(nnodes, {dims, static_cast<std::size_t>(ndims)});
}

}  // namespace ringrun::detail::mpi
