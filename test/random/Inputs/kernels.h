// What the random kernels have in common. The checks are in kernels.cpp, which
// is compiled once, so this stays small.
#ifndef RANDOM_KERNELS_H
#define RANDOM_KERNELS_H

#include <cuda_runtime.h>

template <class Element, class Real> struct BuffersOf {
  Element *x, *y; // Only read, anywhere. y may point into x.
  Element *u, *v; // Read at the thread's own cells, and u written. v may alias.
  Element *out;   // The thread's own cells, which it may also add to.
  Element *board; // A slice for each block, used like shared memory.
  Real *sum;      // Never read.
  Real *w;        // Passed by value.
};
using Reals = BuffersOf<void, void>;

// Of each lane of an element. Real is float unless this is Double.
enum class Encoding { Double, Float, Half, Bfloat };

struct Plan {
  unsigned seed;
  dim3 grid, block, domain;
  size_t sharedElements;
  int m, cells;
  int yOffset; // y is x + yOffset, unless that is negative.
  char vBuffer;
  Encoding encoding;
  int lanes;
};

struct Call {
  Plan plan;
  Reals primal;
  const int *index; // Any numbers below 8.
  const int *order; // A permutation of the elements.
  int n, nx, ny, nz;
};

using Gradient = cudaError_t (*)(const Call &, const Reals &adjoints);

// The kernel is of doubles: one of narrow reals passes its twin.
int addKernel(const void *kernel, const char *spec, const Plan &plan);
int addGradient(unsigned seed, const char *form, bool adjointOnly,
                bool isNarrow, Gradient);
// Forward mode, whose call has the same form.
int addTangent(unsigned seed, Gradient);
using Hessian = cudaError_t (*)(const Call &, const Reals &adjoints,
                                const Reals &tangents, const Reals &products);
int addHessian(unsigned seed, Hessian);

#ifdef __CUDA__

#include "elements.h"

#include "clad/Differentiator/Differentiator.h"

// Each kernel is in a namespace that defines `element` and `real`.
#define PARAMETERS                                                             \
  const element *x, const element *y, element *u, const element *v,            \
      element *out, element *board, real *sum, real w, const int *index,       \
      const int *order, int n, int nx, int ny, int nz, int m

#define TYPED(r) (__builtin_bit_cast(BuffersOf<element, real>, r))
#define BUFFERS(r)                                                             \
  TYPED(r).x, TYPED(r).y, TYPED(r).u, TYPED(r).v, TYPED(r).out,                \
      TYPED(r).board, TYPED(r).sum
#define LAUNCH(request, ...)                                                   \
  (request).execute_kernel(                                                    \
      c.plan.grid, c.plan.block, c.plan.sharedElements * sizeof(element),      \
      cudaStream_t(), BUFFERS(c.primal), *TYPED(c.primal).w, c.index, c.order, \
      c.n, c.nx, c.ny, c.nz, c.plan.m, __VA_ARGS__)
#define GRADIENT(request, ...)                                                 \
  [](const Call &c, const Reals &d) { return LAUNCH(request, __VA_ARGS__); }
#define ALL(r) BUFFERS(r), TYPED(r).w
#define HESSIAN(kernel)                                                        \
  [](const Call &c, const Reals &d, const Reals &t, const Reals &h) {          \
    return LAUNCH(clad::hessian_vector_product(                                \
                      kernel, "x, y, u, v, out, board, sum, w"),               \
                  ALL(d), ALL(t), ALL(h));                                     \
  }

extern __shared__ __align__(16) double pool[];

template <class R> __device__ R square(R a) { return a * a; }
template <class R> __device__ R soft(R a) {
  return R(1.5) * a / sqrt(1 + a * a);
}

template <class R> __device__ R descend(R a, int depth) {
  return depth == 0 ? a : soft(a * descend(R(0.9) - a / 2, depth - 1));
}

template <class R> __device__ R from_thread(R value, int self, int source) {
  __shared__ R line[128];
  line[self] = value;
  __syncthreads();
  value = line[source];
  __syncthreads();
  return value;
}

template <class R> struct PointOf {
  R mass;
  int axis;
  R at[2];

  __device__ void absorb(const PointOf &other) {
    at[axis] *= other.mass / 2;
    mass = (mass + other.at[1]) / 2;
  }
};

template <class R> __device__ PointOf<R> turned(PointOf<R> p, R by) {
  p.at[p.axis] *= by / 2;
  return {p.at[1], 1 - p.axis, {p.mass, p.at[0]}};
}

#endif // __CUDA__
#endif
