// Trains a logistic regression by gradient descent. The loss is written with
// Thrust, and its gradient comes from clad::gradient.
//
//   clad-thrust-demo [--tiny]
#include "clad/Differentiator/ThrustBuiltins.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <thrust/for_each.h>
#include <thrust/host_vector.h>
#include <thrust/inner_product.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/random.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>
#include <vector>

using Vector = thrust::device_vector<float>;

// The last weight is the bias.
constexpr int kFeatures = 4, kWeights = kFeatures + 1;
constexpr float kPenalty = 1e-5F;

struct Samples {
  /// One feature of all samples after another.
  Vector features;
  /// 1 or -1.
  Vector labels;
};

__host__ __device__ float score(const float *weights, const float *features,
                                int count, int sample) {
  float sum = weights[kFeatures];
  for (int j = 0; j < kFeatures; ++j)
    sum += weights[j] * features[j * count + sample];
  return sum;
}

float loss(const Vector &weights, const Samples &samples) {
  int count = static_cast<int>(samples.labels.size());
  const float *w = weights.data().get(), *x = samples.features.data().get(),
              *y = samples.labels.data().get();
  auto surprise = [=] __host__ __device__(int i) {
    return log1pf(expf(-y[i] * score(w, x, count, i)));
  };
  thrust::counting_iterator<int> first(0);
  float total = thrust::transform_reduce(first, first + count, surprise, 0.0F,
                                         thrust::plus<float>());
  return total / static_cast<float>(count) +
         kPenalty * thrust::inner_product(weights.begin(), weights.end(),
                                          weights.begin(), 0.0F);
}

static Samples draw_samples(const Vector &truth, int count) {
  Samples samples = {Vector(size_t{kFeatures} * count), Vector(count)};
  const float *w = truth.data().get();
  float *x = samples.features.data().get(), *y = samples.labels.data().get();
  thrust::for_each_n(
      thrust::counting_iterator<int>(0), count, [=] __device__(int i) {
        thrust::default_random_engine random;
        random.discard((kFeatures + 1ULL) * i);
        thrust::uniform_real_distribution<float> uniform(-1, 1);
        for (int j = 0; j < kFeatures; ++j)
          x[j * count + i] = 2 * uniform(random);
        y[i] = uniform(random) < tanhf(score(w, x, count, i) / 2) ? 1 : -1;
      });
  return samples;
}

/// The largest difference between \p gradient and central differences.
static float check(const Vector &gradient, Vector weights,
                   const Samples &samples) {
  constexpr float step = 0.02F;
  float worst = 0;
  for (int j = 0; j < kWeights; ++j) {
    weights[j] += step;
    float above = loss(weights, samples);
    weights[j] -= 2 * step;
    float below = loss(weights, samples);
    weights[j] += step;
    worst =
        std::max(worst, std::abs((above - below) / (2 * step) - gradient[j]));
  }
  return worst;
}

/// The median time of a call, which must wait for its own work.
template <class Call> static double milliseconds(Call call, int repeats) {
  std::vector<double> times(repeats);
  for (double &time : times) {
    auto start = std::chrono::steady_clock::now();
    call();
    time = std::chrono::duration<double, std::milli>(
               std::chrono::steady_clock::now() - start)
               .count();
  }
  std::sort(times.begin(), times.end());
  return times[repeats / 2];
}

int main(int argc, char **argv) try {
  bool is_tiny = argc == 2 && std::strcmp(argv[1], "--tiny") == 0;
  if (argc > 1 && !is_tiny) {
    std::fprintf(stderr, "usage: %s [--tiny]\n", argv[0]);
    return 2;
  }
  const thrust::host_vector<float> truth = {1.0F, -0.5F, 0.25F, 0.75F, -0.4F};
  const int count = is_tiny ? 1 << 12 : 1 << 24, iterations = 30;
  const Samples samples = draw_samples(truth, count);

  auto gradient = clad::gradient(loss, "weights");
  Vector weights(kWeights), d_weights(kWeights);
  for (int iteration = 0; iteration <= iterations; ++iteration) {
    clad::zero_init(d_weights);
    auto [value, status] = gradient.evaluate(weights, samples, &d_weights);
    if (status != cudaSuccess)
      return 1;
    if (iteration == 0 && !(check(d_weights, weights, samples) < 1e-3F)) {
      std::puts("the gradient disagrees with finite differences");
      return 1;
    }
    if (iteration % 10 == 0)
      std::printf("iteration %2d  loss %.5f\n", iteration, value);
    thrust::transform(
        weights.begin(), weights.end(), d_weights.begin(), weights.begin(),
        [] __device__(float w, float d_w) { return w - 3 * d_w; });
  }

  float error = 0;
  for (int j = 0; j < kWeights; ++j) {
    float weight = weights[j];
    std::printf("weight %d  %6.3f  (true: %6.3f)\n", j, weight, truth[j]);
    error = std::max(error, std::abs(weight - truth[j]));
  }
  // Sampling leaves an error that falls as the root of the count.
  if (!(error < 0.001 + 8 / std::sqrt(count))) {
    std::puts("training did not converge");
    return 1;
  }
  std::puts("training converged");

  if (!is_tiny) {
    double primal = milliseconds([&] { loss(weights, samples); }, 101);
    double both = milliseconds(
        [&] { gradient.execute(weights, samples, &d_weights); }, 101);
    std::printf("%d samples: loss %.3f ms, loss and gradient %.3f ms (%.2fx)\n",
                count, primal, both, both / primal);
  }
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
