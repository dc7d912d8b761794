// A user's file with much that an export must carry, and much that it must not.
#include "clad/Differentiator/Differentiator.h"

#include <cstdio>
#include <vector>

typedef double real;
#include "material.h"

#define TILE 32
#define launch(kernel) kernel<<<1, TILE>>> // Generated code has a `launch` too.
#ifdef __CUDA_ARCH__
#define SIDE 2
#else
#define SIDE 3
#endif

#ifndef SCALE
#error "SCALE is set by the command line"
#endif

namespace physics {
__constant__ real weights[3] = {0.25, 0.5, 0.25};
constexpr real offsets[2] = {1, 10};

class Spring {
public:
  __host__ __device__ explicit Spring(real rest) : rest_(rest) {}
  __host__ __device__ real energy(real x) const {
    return (x - rest_) * (x - rest_);
  }
  __host__ __device__ real rest() const { return rest_; }
  void tune() const { clad::gradient(&Spring::energy); }

private:
  real rest_;
};

template <class T, int Width>
__global__ void smooth(T *out, const T *in, Material m) {
  __shared__ T tile[Width + 2];
  int i = threadIdx.x;
  tile[i + 1] = in[i] * in[i];
  if (i < 2)
    tile[i * (Width + 1)] = 0;
  __syncthreads();
  T sum = 0;
  for (int k = 0; k < 3; ++k)
    sum += weights[k] * tile[i + k];
  out[i] = SCALE * SIDE * m.stiffness * sum;
}
} // namespace physics

namespace {
struct Counter {
  int calls;
};
} // namespace

// It is opaque, so the export calls a copy of it.
static int checked(int steps, Counter *counter) try {
  ++counter->calls;
  return std::vector<int>(1, steps).at(0);
} catch (...) {
  return 0;
}

__host__ __device__ real polynomial(real x, int degree) {
  static const real coefficients[] = {0.1, 1.0 / 3, -2e-3, 5};
  real sum = 0;
  for (int k = degree; k >= 0; --k)
    sum = sum * x + coefficients[k];
  return sum + physics::offsets[degree % 2];
}

// Its trips depend on data, so it needs the tape.
__global__ void decay(real *u, real rate, int steps) {
  real v = u[threadIdx.x];
  for (int k = 0; k < steps + int(threadIdx.x) % 3; ++k)
    v = sin(v) * rate + sqrt(v * v + 1);
  u[threadIdx.x] = v;
}

// Its instances have no names, so the export writes them again.
template <class F> __global__ void mirrored(F f) {
  __shared__ real cells[TILE];
  cells[threadIdx.x] = f.from[threadIdx.x];
  __syncthreads();
  f.from[threadIdx.x] = f.change(cells[TILE - 1 - threadIdx.x]);
}
template <class Change> struct Job {
  real *from;
  Change change;
};

real simulate(const real *initial, real rate, int steps) {
  struct Buffers {
    real *device, host[TILE];
  } b;
  Counter counter{0};
  cudaMalloc(&b.device, sizeof b.host);
  cudaMemcpy(b.device, initial, sizeof b.host, cudaMemcpyHostToDevice);
  for (int k = checked(steps, &counter); k > 0; --k)
    launch(decay)(b.device, rate, 1);
  auto scale = [rate] __device__(real v) { return v * rate; };
  launch(mirrored)(Job<decltype(scale)>{b.device, scale});
  cudaMemcpy(b.host, b.device, sizeof b.host, cudaMemcpyDeviceToHost);
  cudaFree(b.device);
  real sum = 0;
  for (real v : b.host)
    sum += v * v;
  return sum * counter.calls;
}

// A program without kernels.
real round_trip(real v) {
  real *device, back;
  cudaMalloc(&device, sizeof v);
  cudaMemcpy(device, &v, sizeof v, cudaMemcpyHostToDevice);
  cudaMemcpy(&back, device, sizeof v, cudaMemcpyDeviceToHost);
  cudaFree(device);
  return back * v;
}

void rotate(real angle, const real *in, real *out) {
  out[0] = cos(angle) * in[0] - sin(angle) * in[1];
  out[1] = sin(angle) * in[0] + cos(angle) * in[1];
}

real unrelated(real x) { return x; }

__host__ __device__ void on_both_sides() {
  clad::gradient(polynomial, "x");
  clad::differentiate<2>(polynomial, "x");
  clad::hessian(polynomial, "x");
}

int main() {
  clad::gradient(physics::smooth<real, TILE>);
  clad::gradient(decay, "u, rate");
  clad::gradient<clad::opts::adjoint_only>(decay, "u, rate");
  clad::gradient<clad::opts::deterministic>(decay, "u, rate");
  clad::jacobian_vector_product(decay, "u, rate");
  clad::hessian_vector_product(decay, "u, rate");
  clad::gradient(simulate, "initial, rate");
  clad::differentiate(simulate, "rate");
  clad::gradient(round_trip);
  clad::jacobian(rotate, "angle, out");
}
