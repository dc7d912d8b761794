// Adjoints of 16-bit data are summed in float wherever they are. A sum in
// bfloat16 would stop at 256, and a derivative of 1e-9 is 0 in half.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
using namespace gradcheck;

using Short = __nv_bfloat16;
constexpr int Terms = 1024;

template <class T> T *managed(int count, float value) {
  T *data = nullptr;
  require(cudaMallocManaged(&data, count * sizeof(T)));
  for (int i = 0; i < count; ++i)
    data[i] = T(value);
  return data;
}

template <class T> void expect(const char *what, const T *got, float wanted) {
  require(cudaDeviceSynchronize());
  if (!(std::abs(float(*got) - wanted) <= wanted / 64)) {
    std::printf("FAIL %s: %g, not %g\n", what, float(*got), wanted);
    std::exit(1);
  }
}

__host__ __device__ float repeated(const Short *w, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i)
    sum += float(w[i % 2]);
  return sum;
}
__host__ __device__ float recursive(const Short *w, int depth) {
  return depth ? recursive(w, depth - 1) : repeated(w, 2 * Terms);
}

__global__ void small(float *y, const float *x, int place) {
  __shared__ __half tile[32];
  __half own[4];
  for (int i = 0; i < 4; ++i)
    own[(i + place) % 4] = __float2half(x[threadIdx.x]);
  tile[threadIdx.x] = own[place];
  __syncthreads();
  atomicAdd(y, 1e-9F * __half2float(tile[31 - threadIdx.x]));
}

__global__ void in_callees(float *y, const float *x, int depth) {
  __shared__ Short tile[2];
  Short own[2] = {Short(x[0]), Short(0.0F)};
  tile[threadIdx.x] = Short(x[0]);
  __syncthreads();
  atomicAdd(y, recursive(tile, depth) + repeated(own, 2 * Terms));
}

__global__ void local_in_callee(float *y, const float *x, int depth) {
  Short own[2] = {Short(x[0]), Short(0.0F)};
  *y = recursive(own, depth);
}

__device__ Short relay;
__global__ void in_variable(float *y, const float *x, int) {
  if (threadIdx.x == 0)
    relay = Short(x[0]);
  __syncthreads();
  atomicAdd(y, float(relay));
}

__global__ void chosen(float *y, const Short *a, const Short *b) {
  atomicAdd(y, float(*(blockIdx.x % 2 ? a : b)));
}

__global__ void from_table(float *y, Short *const *table) {
  atomicAdd(y, float(*table[blockIdx.x]));
}

__device__ float weighted(const Short *w, int n) { return repeated(w, n); }
__global__ void requests(const Short *w, Short *d_w, int n) {
  clad::gradient(weighted, "w").execute(w, n, d_w);
}

float on_heap(const Short *w, int depth) {
  float sum = 0;
  for (int i = 0; i < 2; ++i) {
    std::vector<Short> copy(w, w + 2);
    sum += recursive(copy.data(), depth);
  }
  return sum + repeated(w, 2 * Terms);
}

__global__ void addWeight(float *y, const Short *w) { *y += float(*w); }
__global__ void narrow(__half *to, const float *x) { *to = __float2half(*x); }
__global__ void widen(float *y, const __half *from) {
  *y += 1e-9F * __half2float(*from);
}
void launches(float *y, const float *x, const Short *w, int steps) {
  __half *between = nullptr;
  cudaMalloc(&between, sizeof *between);
  narrow<<<1, 1>>>(between, x);
  widen<<<1, 1>>>(y, between);
  cudaFree(between);
  for (int step = 0; step < steps; ++step)
    addWeight<<<1, 1>>>(y, w);
}

template <class Gradient>
void through(const char *what, Gradient gradient, int threads, float wanted) {
  float *d_x = managed<float>(32, 0);
  require(gradient.execute_kernel(1, threads, managed<float>(1, 0),
                                  managed<float>(32, 1), 1,
                                  managed<float>(1, 1), d_x));
  expect(what, d_x, wanted);
}
#define THROUGH(kernel, ...)                                                   \
  through(#kernel, clad::gradient(kernel, "y, x"), __VA_ARGS__)

int main() {
  THROUGH(small, 32, 1e-9F);
  THROUGH(in_callees, 2, 6 * Terms);
  THROUGH(local_in_callee, 1, Terms);
  THROUGH(in_variable, 512, 512);

  float *y = managed<float>(1, 0), *d_y = managed<float>(1, 1);
  Short *w = managed<Short>(2, 1), *d_w = managed<Short>(2, 0);
  require(clad::gradient(chosen).execute_kernel(8, Terms / 4, y, w,
                                                managed<Short>(1, 1), d_y, d_w,
                                                managed<Short>(1, 0)));
  expect("chosen", d_w, Terms);

  Short **table = nullptr, **d_table = nullptr;
  require(cudaMallocManaged(&table, 4 * sizeof *table));
  require(cudaMallocManaged(&d_table, 4 * sizeof *table));
  d_w = managed<Short>(2, 0);
  std::fill_n(table, 4, w);
  std::fill_n(d_table, 4, d_w);
  require(clad::gradient(from_table)
              .execute_kernel(4, Terms / 4, y, table, d_y, d_table));
  expect("from a table", d_w, Terms);

  for (int threads : {1, Terms / 4}) {
    d_w = managed<Short>(2, 0);
    requests<<<4, threads>>>(w, d_w, Terms / threads / 2);
    expect("inside a kernel", d_w, Terms);
  }

  d_w = managed<Short>(2, 0);
  float *d_x = managed<float>(1, 0);
  clad::gradient(launches, "y, x, w")
      .execute(y, managed<float>(1, 1), w, 600, d_y, d_x, d_w);
  expect("over launches", d_w, 600);
  expect("between launches", d_x, 1e-9F);

  d_w = managed<Short>(2, 0);
  clad::gradient(on_heap, "w").execute(w, 1, d_w);
  expect("on the host", d_w, 3 * Terms);
}
