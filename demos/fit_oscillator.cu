// Fits a damped oscillation to noisy samples by gradient descent. The loss is
// an ordinary CUDA kernel, and its gradient comes from clad::gradient.
#include "clad/Differentiator/Differentiator.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

enum { Amplitude, Damping, Frequency, Phase, NumParams };

__host__ __device__ double model(const double *params, double t) {
  return params[Amplitude] * exp(-params[Damping] * t) *
         cos(params[Frequency] * t + params[Phase]);
}

__global__ void mean_squared_error(double *loss, const double *params,
                                   const double *times, const double *samples,
                                   int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    double residual = model(params, times[i]) - samples[i];
    atomicAdd(loss, residual * residual / n);
  }
}

static void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
    std::exit(1);
  }
}

constexpr int kSamples = 256, kBlock = 128, kGrid = kSamples / kBlock;
constexpr double kTruth[NumParams] = {1.5, 0.4, 3.0, 0.5};
constexpr const char *kNames[NumParams] = {"amplitude", "damping", "frequency",
                                           "phase"};

// Lives in managed memory, which both the host and the kernels can use.
struct Problem {
  double times[kSamples], samples[kSamples];
  double params[NumParams], d_params[NumParams];
  double loss, d_loss;
};

static void make_samples(Problem &p) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 0.02);
  for (int i = 0; i < kSamples; ++i) {
    p.times[i] = 4.0 * i / kSamples;
    p.samples[i] = model(kTruth, p.times[i]) + noise(random);
  }
}

static double evaluate_loss(Problem &p) {
  p.loss = 0;
  mean_squared_error<<<kGrid, kBlock>>>(&p.loss, p.params, p.times, p.samples,
                                        kSamples);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  return p.loss;
}

// One launch gives both p.loss and p.d_params.
static void evaluate_gradient(Problem &p) {
  auto gradient = clad::gradient(mean_squared_error, "loss, params");

  // The output's adjoint holds the seed. Those of the inputs are added to.
  p.loss = 0;
  p.d_loss = 1;
  std::fill_n(p.d_params, NumParams, 0.0);
  check(gradient.execute_kernel(dim3(kGrid), dim3(kBlock), &p.loss, p.params,
                                p.times, p.samples, kSamples, &p.d_loss,
                                p.d_params));
  check(cudaDeviceSynchronize());
}

static bool gradient_matches_differences(Problem &p) {
  const double step = 1e-5;
  bool matches = true;
  evaluate_gradient(p);
  std::printf("%-10s %14s %20s\n", "parameter", "gradient",
              "finite differences");
  for (int k = 0; k < NumParams; ++k) {
    double value = p.params[k];
    p.params[k] = value + step;
    double above = evaluate_loss(p);
    p.params[k] = value - step;
    double below = evaluate_loss(p);
    p.params[k] = value;
    double estimate = (above - below) / (2 * step);
    std::printf("%-10s %14.9f %20.9f\n", kNames[k], p.d_params[k], estimate);
    matches &= std::fabs(p.d_params[k] - estimate) < 1e-8;
  }
  std::printf("gradient check %s\n\n", matches ? "passed" : "FAILED");
  return matches;
}

// Gradient descent with momentum.
static void descend(Problem &p) {
  const double rate = 0.15, momentum = 0.8;
  double velocity[NumParams] = {};
  for (int step = 0; step <= 100; ++step) {
    evaluate_gradient(p);
    if (step % 10 == 0)
      std::printf("step %3d  loss %.6f\n", step, p.loss);
    for (int k = 0; k < NumParams; ++k) {
      velocity[k] = momentum * velocity[k] - rate * p.d_params[k];
      p.params[k] += velocity[k];
    }
  }
}

static bool found_truth(const Problem &p) {
  bool close = true;
  std::printf("\n%-10s %7s %7s\n", "parameter", "fitted", "true");
  for (int k = 0; k < NumParams; ++k) {
    std::printf("%-10s %7.3f %7.3f\n", kNames[k], p.params[k], kTruth[k]);
    close &= std::fabs(p.params[k] - kTruth[k]) < 0.02;
  }
  std::printf("fit %s\n", close ? "converged" : "FAILED");
  return close;
}

int main() {
  Problem *p = nullptr;
  check(cudaMallocManaged(&p, sizeof(Problem)));
  make_samples(*p);
  const double guess[NumParams] = {1.0, 0.8, 2.5, 0.0};
  std::copy_n(guess, NumParams, p->params);

  bool right = gradient_matches_differences(*p);
  descend(*p);
  right &= found_truth(*p);
  check(cudaFree(p));
  return right ? 0 : 1;
}
