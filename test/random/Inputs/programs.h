// What the random host programs have in common. The checks are in programs.cpp,
// which is compiled once.
#ifndef RANDOM_PROGRAMS_H
#define RANDOM_PROGRAMS_H

#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

struct Pair {
  double *p, *q;
};

// A program takes some of these. Each buffer has n elements, and kernels can
// reach those before `initial`.
struct Arguments {
  double *x, *c;  // Only read.
  double *u, *y;  // Read and written.
  Pair pair;      // The same, in a struct.
  double *work;   // Never listed, and written before it is read.
  double **table; // Two more such buffers.
  std::vector<double> initial;
  double *trace; // An output of the host's.
  double k;
  int n, steps, receiver;
};

struct Plan {
  unsigned seed;
  int n, steps, receiver;
  bool hostTouchesArguments, hasTable;
  // The program is also free of races if `second` is `first + offset`.
  int offset;
  const char *spec, *first, *second;
};

struct Outcome {
  double value;
  int status;
};

enum class Mode { Gradient, AdjointOnly, Tangent };
using Primal = double (*)(Arguments &);
using Derivative = Outcome (*)(Arguments &, Arguments &derivatives);

int addProgram(const Plan &, Primal);
int addDerivative(unsigned seed, const char *form, Mode, Derivative);
extern void (*setMemoryBudget)(size_t);

// Only its rules tell the derivative, since programs.cpp has its body.
double roughness(const double *v, int n);

#ifdef __CUDA__

#include "clad/Differentiator/Differentiator.h"

#define EVALUATE(request, ...)                                                 \
  [](Arguments &a, Arguments &d) {                                             \
    auto [value, status] = (request).evaluate(__VA_ARGS__);                    \
    return Outcome{value, status};                                             \
  }

__host__ __device__ inline double square(double a) { return a * a; }
__host__ __device__ inline double soft(double a) { return a / sqrt(1 + a * a); }

// a / (2 + a^2), in a way that only its rules can differentiate.
__host__ __device__ inline double ruled(double a) {
#ifdef __CUDA_ARCH__
  asm("mov.f64 %0, %0;" : "+d"(a));
#endif
  return a / (2 + a * a);
}

static const auto linked = setMemoryBudget = clad::set_memory_budget;

namespace clad::custom_derivatives {

__host__ __device__ inline void ruled_pullback(double a, double d_result,
                                               double *d_a) {
  *d_a += d_result * (2 - a * a) / square(2 + a * a);
}

__host__ __device__ inline ValueAndPushforward<double, double>
ruled_pushforward(double a, double d_a) {
  return {a / (2 + a * a), d_a * (2 - a * a) / square(2 + a * a)};
}

inline void roughness_pullback(const double *v, int n, double d_result,
                               double *d_v, int *) {
  for (int i = 1; i < n; ++i) {
    d_v[i] += d_result * 2 * (v[i] - v[i - 1]) / n;
    d_v[i - 1] -= d_result * 2 * (v[i] - v[i - 1]) / n;
  }
}

inline ValueAndPushforward<double, double>
roughness_pushforward(const double *v, int n, const double *d_v, int) {
  double value = 0, slope = 0;
  for (int i = 1; i < n; ++i) {
    value += square(v[i] - v[i - 1]) / n;
    slope += 2 * (v[i] - v[i - 1]) * (d_v[i] - d_v[i - 1]) / n;
  }
  return {value, slope};
}

} // namespace clad::custom_derivatives

struct Operands {
  double *out;
  const double *a, *b;
  double k;
  int n;
};

template <class F> __global__ void for_each(int n, F f) {
  if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n)
    f(i);
}

inline cudaStream_t make_stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

inline double *allocate(int n) {
  double *data;
  cudaMalloc(&data, n * sizeof(double));
  return data;
}

struct Free {
  void operator()(double *data) const { cudaFree(data); }
};

class DeviceArray {
public:
  explicit DeviceArray(int n) : data_(allocate(n)) {}
  DeviceArray(DeviceArray &&other) noexcept
      : data_(std::exchange(other.data_, nullptr)) {}
  ~DeviceArray() { cudaFree(data_); }

  double *data() const { return data_; }
  void swap(DeviceArray &other) { std::swap(data_, other.data_); }

private:
  double *data_;
};

class Arena {
public:
  explicit Arena(size_t bytes) { cudaMalloc(&base_, bytes); }
  Arena(const Arena &) = delete;
  ~Arena() { cudaFree(base_); }

  template <class T> T *take(int n) {
    char *block = base_ + used_;
    used_ += (n * sizeof(T) + 255) / 256 * 256;
    return reinterpret_cast<T *>(block);
  }

private:
  char *base_;
  size_t used_ = 0;
};

#endif // __CUDA__
#endif
