// CUDA's built-in variables, intrinsics and warp functions.
// RUN: %cladxx -O1 %s -o %t
// RUN: %run %t
#include "Inputs/map.h"

#include <cassert>
#include <cuda/atomic>
#include <curand_kernel.h>

__global__ void geometry(const double *x, double *y) {
  dim3 extent = blockDim;
  uint3 thread = threadIdx;
  int i = cell();
  y[i] = x[i] * (extent.y + thread.y * gridDim.x + thread.x % warpSize);
}

__global__ void rounding(const double *x, double *y) {
  int i = cell();
  double v = x[i], s, c, parts[] = {v, 1, v * v};
  sincospi(v, &s, &c);
  y[i] = __dmul_rn(v, __dadd_rz(s, 2)) + __fma_rd(v, v, c) +
         __ddiv_ru(__dsqrt_rn(2 + v), __drcp_rn(3 + v)) +
         norm(3, parts) * rnorm(2, parts) + max(v, 0.1f) * min(v, 0.3) +
         abs(v) + pow(v, 3);
}

__global__ void singlePrecision(const float *x, float *y) {
  int i = cell();
  float v = x[i], s, c;
  __sincosf(v, &s, &c);
  y[i] = __fmaf_rn(s, c, v) + __saturatef(0.3f * v + 0.5f) +
         __double2float_rd(double(v) * v) + __double2float_rn(0.5 * v) +
         fdividef(v, 2 + v) + __frsqrt_rn(2 + v);
}

__global__ void integers(const double *x, double *y) {
  unsigned i = cell();
  double v = x[i];
  y[i] = v *
         (__popc(i) + __clz(i) + __ffs(i) + __mul24(i, 2) + umin(i, 3u) +
          abs(3 - int(i)) + llmax(i, 2) + __double2int_rd(v * 3) + isnan(v) +
          signbit(v) + (__double_as_longlong(v) < 0)) *
         __longlong_as_double(0x3fe0000000000000);
}

__global__ void cachedAccesses(const double *x, double *y) {
  int i = cell();
  double2 pair = __ldg(reinterpret_cast<const double2 *>(x) + i / 2);
  __stwt(y + i, pair.x * pair.y + __ldcg(x + i) * __ldcs(x + i));
}

__global__ void votes(const double *x, double *y) {
  int i = cell(), same;
  unsigned all = 0xffffffff;
  unsigned count = __reduce_add_sync(all, unsigned(i % 3)) +
                   __popc(__match_any_sync(all, i / 4)) +
                   (__match_all_sync(all, i / 32, &same) != 0) +
                   __uni_sync(all, i < 40) + __shfl_sync(all, i, 3);
  y[i] = x[i] * x[i] * (count + same);
}

__device__ unsigned g_visits;
__global__ void inactive(const double *x, double *y) {
  int i = cell();
  assert(x[i] < 10);
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  __threadfence();
  atomicInc(&g_visits, 1000);
  if (x[i] > 10)
    printf("%f\n", x[i]);
  curandStatePhilox4_32_10_t state;
  curand_init(1, i, 0, &state);
  y[i] = x[i] * x[i] * lane + curand_uniform_double(&state) * x[i];
}

// A counter that nobody looks at hands nothing over.
__global__ void libraryAtomics(const double *x, double *y) {
  __shared__ double sum;
  int i = cell();
  y[i] = x[i];
  sum = 0;
  __syncthreads();
  cuda::atomic_ref<double, cuda::thread_scope_block>(sum) += x[i] * x[i];
  cuda::atomic_ref<double>(y[i ^ 1]).fetch_sub(2 * x[i]);
  ++cuda::atomic_ref<unsigned, cuda::thread_scope_device>(g_visits);
  __syncthreads();
  y[i] *= sum;
}

__device__ double cube(double v) { return v * v * v; }
__device__ double applyTo(double (*f)(double), double v) { return f(v); }
__global__ void language(const double *x, double *y) {
  static const double weights[] = {0.5, 2};
  constexpr double offsets[] = {1, 3};
  int i = cell();
  double copy[2];
  memset(copy, 0, sizeof copy);
  memcpy(copy, x + i, sizeof(double));
  alignas(8) static const char bytes[] = {0, 2, 0, 0, 0, 3, 0, 0, 0};
  int unaligned;
  memcpy(&unaligned, bytes + 1 + i % 2 * 4, sizeof unaligned);
  y[i] = unaligned * applyTo(cube, copy[0]) * weights[i % 2] +
         offsets[i % 2] * copy[0] + copy[1];
}

int main() {
  CHECK_MAP(double, geometry, 4, 2);
  CHECK_MAP(double, rounding, 4);
  CHECK_MAP(float, singlePrecision, 4);
  CHECK_MAP(double, integers, 8);
  CHECK_MAP(double, cachedAccesses, 4);
  CHECK_MAP(double, votes, 32);
  CHECK_MAP(double, inactive, 4);
  CHECK_MAP(double, libraryAtomics, 4);
  CHECK_MAP(double, language, 4);
}
