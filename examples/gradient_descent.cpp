// Data-parallel gradient descent. Each rank holds its own samples and a copy of a linear model.
// Averaging the gradients keeps the copies equal, bit for bit.
//
// ringcxx -O2 gradient_descent.cpp -o gradient_descent && ringrun -np 4 ./gradient_descent
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <ringrun/ringrun.hpp>
#include <vector>

namespace {

constexpr std::size_t kFeatures = 32;
constexpr std::size_t kSamplesPerRank = 256;
constexpr int kSteps = 100;
constexpr double kLearningRate = 0.2;

using Vector = std::array<double, kFeatures>;

struct Sample {
  Vector features;
  double label;
};

double dot(const Vector& left, const Vector& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

std::vector<Sample> make_samples(const Vector& true_weights, int seed) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  std::vector<Sample> samples(kSamplesPerRank);
  for (Sample& sample : samples) {
    for (double& feature : sample.features) feature = normal(random);
    sample.label = dot(true_weights, sample.features) + 0.01 * normal(random);
  }
  return samples;
}

}  // namespace

int main() {
  ringrun::Runtime runtime;
  auto world = runtime.world();

  Vector true_weights;
  for (std::size_t i = 0; i < kFeatures; ++i) true_weights[i] = std::sin(double(i));
  const std::vector<Sample> samples = make_samples(true_weights, world.rank());

  Vector weights{};
  for (int step = 0; step <= kSteps; ++step) {
    Vector gradient{};
    double loss = 0;
    for (const Sample& sample : samples) {
      const double residual = dot(weights, sample.features) - sample.label;
      loss += residual * residual / kSamplesPerRank;
      for (std::size_t i = 0; i < kFeatures; ++i) {
        gradient[i] += 2 * residual * sample.features[i] / kSamplesPerRank;
      }
    }

    // The gradient travels while the loss is reported.
    auto averaging = world.start().all_reduce(gradient, ringrun::Op::average);
    if (step % 10 == 0) {
      loss = world.all_reduce_value(loss, ringrun::Op::average);
      if (world.rank() == 0) std::printf("step %3d  loss %.6f\n", step, loss);
    }
    averaging.wait();
    for (std::size_t i = 0; i < kFeatures; ++i) weights[i] -= kLearningRate * gradient[i];
  }

  double error = 0;
  for (std::size_t i = 0; i < kFeatures; ++i) {
    error = std::max(error, std::fabs(weights[i] - true_weights[i]));
  }
  if (world.rank() == 0) std::printf("largest error of a weight: %.5f\n", error);
  return error < 0.01 ? 0 : 1;
}
