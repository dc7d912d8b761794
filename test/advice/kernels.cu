// RUN: %cladxx %refused --cuda-device-only %s
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "advice.h"
#include "clad/Differentiator/Solvers.h"
#include "kernelcheck.h"

#include <cooperative_groups.h>
#include <cuda_fp16.h>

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

__global__ void runningSum(const double *x, double *y) {
#ifdef REFUSED
  // expected-error@+1 {{do not use the value that it returns}}
  y[1] = atomicAdd(y, *x * *x);
#else
  y[1] = *y;
  atomicAdd(y, *x * *x);
#endif
}

__global__ void exchanges(const double *x, double *y) {
  __shared__ unsigned long long most;
#ifdef REFUSED
  most = 0;
  __syncthreads();
  // expected-error@+1 {{use a reduction}}
  atomicMax(&most, __double_as_longlong(x[threadIdx.x]));
  __syncthreads();
  y[threadIdx.x] = __longlong_as_double(most);
#else
  y[threadIdx.x] = fmax(x[threadIdx.x], __shfl_xor_sync(3, x[threadIdx.x], 1));
#endif
}

__global__ void grows(const double *x, double *y) {
  for (int i = 0; i < blockDim.x; ++i)
    y[1] += x[i] * y[1];
#ifdef REFUSED
  // expected-error@+1 {{make it in a launch that reads nothing that it writes}}
  atomicMax((long long *)y, __double_as_longlong(y[1]));
#endif
}
__global__ void offers(const double *value, double *most) {
  atomicMax((long long *)most, __double_as_longlong(*value));
}
void growsAndOffers(const double *x, double *y, double *most) {
  grows<<<1, 1>>>(x, y);
  offers<<<1, 1>>>(y + 1, most);
}

__global__ void assembly(const double *x, double *y) {
#ifdef REFUSED
  // expected-error@+1 {{write the operation in C++}}
  asm("testp.notanumber.f64 p, %1; mul.f64 %0, %1, %1;" : "=d"(*y) : "d"(*x));
#else
  *y = *x * *x;
#endif
}

__device__ void wait() {
#ifdef REFUSED
  goto barrier;
#endif
  {
  barrier:
    __syncthreads();
  }
}
__global__ void waits(const double *x, double *y) {
  y[threadIdx.x] = x[threadIdx.x];
  wait(); // expected-error {{rewrite that}}
}

__global__ void votes(const double *x, double *y) {
  const int i = threadIdx.x % 2;
#ifdef REFUSED
  namespace cg = cooperative_groups;
  // expected-error@+1 {{cooperate through whole blocks, or their tiles}}
  bool isLarge = cg::tiled_partition<64>(cg::this_thread_block()).any(x[i] > 1);
#else
  bool isLarge = __syncthreads_or(x[i] > 1);
#endif
  y[i] = isLarge ? x[i] * x[i] : 0;
}

__global__ void nestedScratch(const double *x, double *y, double **rows) {
  // expected-error@+1 {{list it in the request}}
  double *row = rows[threadIdx.x];
  row[0] = *x * *x;
  *y = row[threadIdx.x];
}

#ifdef REFUSED
using Short = _Float16;
#else
using Short = __half;
#endif
// expected-error@+1 {{so use one of those}}
__global__ void widens(const Short *x, float *y) { *y = 3 * float(*x); }

__global__ void narrows(const double *x, double *y) {
  __shared__ __half common[2];
  __half own[] = {*x, *x};
  common[0] = common[1] = 2 * *x;
#ifdef REFUSED
  __half *both[] = {common, own};
#else
  __half copy[] = {common[0], common[1]}, *both[] = {copy, own};
#endif
  // expected-error@+1 {{copy them into a local variable first}}
  *y = float(both[blockIdx.x][threadIdx.x]);
}

int main() {
  using gradcheck::Cells;
  using gradcheck::require;
  Cells<> x{1.5, 2}, y(2, 0), d_x(2, 0), d_y(2, 1);
  auto checkWith = [&](auto gradient, int threads) {
    check(gradient, 1, threads, x.get(), y.get());
  };
  checkWith(clad::gradient(bits), 1);
  checkWith(clad::gradient(address), 2);
  checkWith(clad::gradient(hidden), 1);
  checkWith(clad::gradient(handOver), 2);
  checkWith(clad::gradient(recursion), 2);
  checkWith(clad::gradient(marked), 1);
  checkWith(clad::gradient(search), 1);
  checkWith(clad::gradient(runningSum), 1);
  checkWith(clad::gradient(exchanges), 2);
  checkWith(clad::gradient(assembly), 1);
  checkWith(clad::gradient(waits), 2);
  checkWith(clad::gradient(votes), 2);

  require(clad::gradient(narrows).execute_kernel(1, 1, x.get(), y.get(),
                                                 d_x.get(), d_y.get()));
  d_x.expect("a local copy", {2, 0});

#ifdef REFUSED
  clad::gradient(nestedScratch, "x, y");
  clad::gradient(widens);
  clad::gradient(grows);
#else
  Cells<> state{0, 3}, most{1};
  check(clad::gradient(growsAndOffers), x.get(), state.get(), most.get());
  Cells<> row{0}, d_row{0}, seed{1};
  Cells<double *> rows{row.get()}, d_rows{d_row.get()};
  require(clad::gradient(nestedScratch)
              .execute_kernel(1, 1, x.get(), y.get(), rows.get(), d_x.get(),
                              seed.get(), d_rows.get()));
  d_x.expect("a listed table", {5, 0});
  Cells<Short> small{1.0f};
  Cells<float> large{0};
  check(clad::gradient(widens), 1, 1, small.get(), large.get());
#endif
}
