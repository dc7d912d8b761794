// What the random kernels have in common. The checks are in kernels.cpp, which
// is compiled once, so this stays small.
#ifndef RANDOM_KERNELS_H
#define RANDOM_KERNELS_H

#include <cuda_runtime.h>

struct Reals {
  double *x, *y; // Only read, anywhere. y may point into x.
  double *u, *v; // Read at the thread's own cells, and u written. v may alias.
  double *out;   // The thread's own cells, which it may also add to.
  double *board; // A slice for each block, used like shared memory.
  double *sum;   // Never read.
  double *w;     // Passed by value.
};

struct Plan {
  unsigned seed;
  dim3 grid, block, domain;
  size_t sharedBytes;
  int m, cells;
  int yOffset; // y is x + yOffset, unless that is negative.
  char vBuffer;
};

struct Call {
  Plan plan;
  Reals primal;
  const int *index; // Any numbers below 8.
  const int *order; // A permutation of the elements.
  int n, nx, ny, nz;
};

using Gradient = cudaError_t (*)(const Call &, const Reals &adjoints);

int addKernel(const void *kernel, const char *spec, const Plan &plan);
int addGradient(unsigned seed, const char *form, bool adjointOnly, Gradient);
// Forward mode, whose call has the same form.
int addTangent(unsigned seed, Gradient);
using Hessian = cudaError_t (*)(const Call &, const Reals &adjoints,
                                const Reals &tangents, const Reals &products);
int addHessian(unsigned seed, Hessian);

#ifdef __CUDA__

#define PARAMETERS                                                             \
  const double *x, const double *y, double *u, const double *v, double *out,   \
      double *board, double *sum, double w, const int *index,                  \
      const int *order, int n, int nx, int ny, int nz, int m

#include "clad/Differentiator/Differentiator.h"

#define LAUNCH(request, ...)                                                   \
  (request).execute_kernel(c.plan.grid, c.plan.block, c.plan.sharedBytes,      \
                           cudaStream_t(), c.primal.x, c.primal.y, c.primal.u, \
                           c.primal.v, c.primal.out, c.primal.board,           \
                           c.primal.sum, *c.primal.w, c.index, c.order, c.n,   \
                           c.nx, c.ny, c.nz, c.plan.m, __VA_ARGS__)
#define GRADIENT(request, ...)                                                 \
  [](const Call &c, const Reals &d) { return LAUNCH(request, __VA_ARGS__); }
#define ALL(r) r.x, r.y, r.u, r.v, r.out, r.board, r.sum, r.w
#define HESSIAN(kernel)                                                        \
  [](const Call &c, const Reals &d, const Reals &t, const Reals &h) {          \
    return LAUNCH(clad::hessian_vector_product(                                \
                      kernel, "x, y, u, v, out, board, sum, w"),               \
                  ALL(d), ALL(t), ALL(h));                                     \
  }

extern __shared__ double pool[];

__device__ inline double square(double a) { return a * a; }
__device__ inline double soft(double a) { return 1.5 * a / sqrt(1 + a * a); }

__device__ inline double descend(double a, int depth) {
  return depth == 0 ? a : soft(a * descend(0.9 - 0.5 * a, depth - 1));
}

__device__ inline double from_thread(double value, int self, int source) {
  __shared__ double line[128];
  line[self] = value;
  __syncthreads();
  value = line[source];
  __syncthreads();
  return value;
}

struct Point {
  double mass;
  int axis;
  double at[2];

  __device__ void absorb(const Point &other) {
    at[axis] *= 0.5 * other.mass;
    mass = 0.5 * (mass + other.at[1]);
  }
};

__device__ inline Point turned(Point p, double by) {
  p.at[p.axis] *= 0.5 * by;
  return {p.at[1], 1 - p.axis, {p.mass, p.at[0]}};
}

#endif // __CUDA__
#endif
