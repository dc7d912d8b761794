// Each refusal here goes away when its advice is followed, and the gradient is
// then right.
//
// RUN: %cladxx -fsyntax-only --cuda-device-only -Qunused-arguments -DREFUSED \
// RUN:   -Xclang -verify -Xclang -verify-ignore-unexpected=note %s
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "clad/Differentiator/CheckGradient.h"
#include "clad/Differentiator/Solvers.h"
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void bits(const double *x, double *y) {
#ifdef REFUSED
  // expected-error@+1 {{use arithmetic}}
  *y = __longlong_as_double(__double_as_longlong(*x) + (1LL << 52));
#else
  *y = 2 * *x;
#endif
}

__global__ void address(const double *x, double *y) {
  __shared__ long place[2];
#ifdef REFUSED
  place[threadIdx.x] = reinterpret_cast<long>(x + threadIdx.x);
  __syncthreads();
  // expected-error@+1 {{use pointer arithmetic}}
  y[threadIdx.x] = *reinterpret_cast<const double *>(place[1 - threadIdx.x]);
#else
  place[threadIdx.x] = threadIdx.x;
  __syncthreads();
  y[threadIdx.x] = *(x + place[1 - threadIdx.x]);
#endif
}

__device__ double *second(double *y)
#ifdef REFUSED
    ;
#else
{
  return y + 1;
}
#endif
__global__ void hidden(const double *x, double *y) {
  // expected-error@+1 {{cannot differentiate}}
  *second(y) = *x * *x;
}

__global__ void handOver(const double *x, double *y) {
  __shared__ double part;
  __shared__ volatile int isReady;
  if (threadIdx.x == 0)
    isReady = 0;
  __syncthreads();
  if (threadIdx.x == 0)
    part = *x * *x;
#ifdef REFUSED
  __threadfence_block();
  if (threadIdx.x == 0)
    isReady = 1;
  while (!isReady) {
  }
#else
  __syncthreads();
#endif
  // expected-error@+1 {{use a barrier or another launch}}
  y[threadIdx.x] = part * x[threadIdx.x];
}

__device__ double power(double v, int n) {
#ifdef REFUSED
  // expected-error@+1 {{write it as a loop}}
  __syncthreads();
  return n ? power(v, n - 1) * v : v;
#else
  double product = v;
  for (; n; --n, product *= v)
    __syncthreads();
  return product;
#endif
}
__global__ void recursion(const double *x, double *y) {
  y[threadIdx.x] = power(x[threadIdx.x], blockDim.x);
}

__global__ void marked(const double *x, double *y) {
  CLAD_NONDIFFERENTIABLE const double *floor = x + 1;
#ifdef REFUSED
  // expected-error@+1 {{copy the values instead}}
  *y = *(*x > 1 ? x : floor);
#else
  *y = *x > 1 ? +*x : +*floor;
#endif
}

__global__ void search(const double *x, double *y) {
  auto excess = [&](double w) { return w * w - *x; };
  double low = 0, high = 4;
  // expected-error@+1 {{mark its result with}}
  for (int i = 0; i < 50; ++i) {
    double middle = (low + high) / 2;
    if (excess(middle) > 0)
      high = middle;
    else
      low = middle;
  }
#ifdef REFUSED
  *y = low;
#else
  *y = clad::root(excess, low);
#endif
}

#ifdef REFUSED
using Target = void;
#else
using Target = double;
#endif
void untyped(const void *x, Target *y) {
  // expected-error@+1 {{pass a pointer to that type on one side}}
  cudaMemcpy(y, x, sizeof(double), cudaMemcpyDefault);
}

__global__ void number(int *slot, int *count) { *slot = atomicMax(count, 1); }
__global__ void place(const double *x, double *y, int *slot) {
#ifdef REFUSED
  // expected-error@+1 {{compute that in a kernel of its own}}
  y[atomicMax(slot + 1, 1)] = *x * *x;
#else
  y[*slot] = *x * *x;
#endif
}
void unrepeatable(const double *x, double *y) {
  int *slot;
  cudaMalloc(&slot, 2 * sizeof(int));
  cudaMemset(slot, 0, 2 * sizeof(int));
  number<<<1, 1>>>(slot, slot + 1);
  place<<<1, 1>>>(x, y, slot);
  cudaFree(slot);
}

// expected-error@+1 {{use clad::jacobian_vector_product}}
__global__ void inPlace(double *x) { *x *= *x; }

int main() {
  Cells<> x{1.5, 2}, y(2, 0), d_x(2, 0), d_y(2, 1);
  auto check = [&](auto gradient, auto... shape) {
    auto result = clad::check_gradient(gradient, shape..., x.get(), y.get());
    require(result.passed, result.message.c_str());
  };
  check(clad::gradient(bits), 1, 1);
  check(clad::gradient(address), 1, 2);
  check(clad::gradient(hidden), 1, 1);
  check(clad::gradient(handOver), 1, 2);
  check(clad::gradient(recursion), 1, 2);
  check(clad::gradient(marked), 1, 1);
  check(clad::gradient(search), 1, 1);
  check(clad::gradient(unrepeatable));
  clad::gradient(untyped).execute(x.get(), y.get(), d_x.get(), d_y.get());
  d_x.expect("a typed copy", {1, 0});

#ifdef REFUSED
  clad::differentiate(inPlace, "x[0]");
#else
  require(clad::jacobian_vector_product(inPlace).execute_kernel(1, 1, x.get(),
                                                                d_x.get()));
  d_x.expect("a tangent in place", {3, 0});
#endif
}
