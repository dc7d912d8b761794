// The gradient of a kernel of __half or __nv_bfloat16 is that of the same
// kernel of floats, up to rounding, even where a cell has thousands of terms.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
// RUN: %cladxx -O2 -Xarch_host -O0 -fplugin-arg-clad--fplain -DFEW %s -o %t.plain
// RUN: %run %t.plain
#include "clad/Differentiator/Differentiator.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <vector>

constexpr int Block = 512, N = 4 * Block;

// What the intrinsics mean, for floats.
#define FOR_FLOATS(name, parameters, result)                                   \
  __device__ float name parameters { return result; }
FOR_FLOATS(hexp, (float x), expf(x))
FOR_FLOATS(hlog, (float x), logf(x))
FOR_FLOATS(hsin, (float x), sinf(x))
FOR_FLOATS(hrsqrt, (float x), rsqrtf(x))
FOR_FLOATS(hrcp, (float x), 1 / x)
// NOLINTBEGIN(clang-diagnostic-reserved-identifier)
FOR_FLOATS(__hmax, (float x, float y), fmaxf(x, y))
FOR_FLOATS(__hfma_relu, (float x, float y, float z), fmaxf(x *y + z, 0))
FOR_FLOATS(__hadd_sat, (float x, float y), __saturatef(x + y))
// NOLINTEND(clang-diagnostic-reserved-identifier)

template <class T> __global__ void elementwise(const T *x, T *y, T a) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  T v = x[i], one = 1;
  T sum = hexp(-v) * a + hlog(v + one) + hsin(v) / (a + one);
  sum += hrsqrt(v + a) * hrcp(a + a) + __hfma_relu(v, a, T(-0.3F));
  sum -= v > a ? __hmax(v, T(0.8F)) : __hadd_sat(v, T(0.7F));
  y[i] = ++sum * y[i];
}

// Every cell of x's adjoint, of the tiles' and of the array's has many terms.
template <class T> __global__ void crowded(const T *x, T *y, T a) {
  __shared__ T tile[3];
  extern __shared__ char bytes[];
  T *dynamic = reinterpret_cast<T *>(bytes);
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x < 3) {
    tile[threadIdx.x] = x[threadIdx.x] * a;
    dynamic[threadIdx.x] = x[3 + threadIdx.x];
  }
  __syncthreads();
  T own[2] = {x[6 + i % 2], y[i]};
  float sum = 0;
  for (int k = 0; k < (i < 2 ? 1000 : 2); ++k)
    sum += float(own[k % 2]);
  T near = __shfl_xor_sync(~0U, tile[i % 3], 1);
  y[i] = T(sum / 8) + near + dynamic[i % 3];
}

template <class T> __global__ void scattered(const T *x, T *y, T a) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&y[i / 2], x[i] * x[(i + 1) % N] * a);
}

__device__ float2 widen(__half2 v) { return __half22float2(v); }
__device__ float2 widen(__nv_bfloat162 v) { return __bfloat1622float2(v); }

// Eight reals travel in a float4, and are computed on in pairs.
template <class T, class Pair> __global__ void packed(const T *x, T *y, T a) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= N / 8)
    return;
  float4 word = reinterpret_cast<const float4 *>(x)[i];
  auto *pairs = reinterpret_cast<Pair *>(&word);
  for (int k = 0; k < 4; ++k) {
    Pair v = __hfma2(pairs[k], Pair(a, a), h2exp(__lowhigh2highlow(pairs[k])));
    v *= Pair(T(widen(pairs[k]).y), T(__low2float(pairs[k])));
    pairs[k] = v;
  }
  reinterpret_cast<float4 *>(y)[i] = word;
}
__global__ void unpacked(const float *x, float *y, float a) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = (x[i] * a + expf(x[i ^ 1])) * x[i ^ 1];
}

template <class T> __global__ void product(const T *x, T *y, T a) {
  y[blockIdx.x * blockDim.x + threadIdx.x] *= x[threadIdx.x] + a;
}
template <class T> float program(const T *x, T *y, T a) {
  T *copy = nullptr, last;
  cudaMalloc(&copy, Block * sizeof(T));
  cudaMemcpy(copy, x, Block * sizeof(T), cudaMemcpyDefault);
  for (int step = 0; step < 2; ++step)
    product<<<N / Block, Block>>>(copy, y, a * T(0.5F));
  cudaMemcpy(&last, y + N - 1, sizeof last, cudaMemcpyDefault);
  cudaFree(copy);
  return float(last) * float(a);
}

/// The adjoint of a, the new y, and the adjoints of x and y. All inputs are
/// exact in any T.
template <class T, bool IsKernel = true, class Gradient>
std::vector<float> results(Gradient gradient) {
  T *x, *y, *d_x, *d_y, *d_a, a = 0.625F;
  for (T **buffer : {&x, &y, &d_x, &d_y, &d_a})
    cudaMallocManaged(buffer, N * sizeof(T));
  for (int i = 0; i < N; ++i) {
    x[i] = float(1 + 2 * (i * 37 % 32)) / 64;
    y[i] = float(1 + i % 3) / 4;
    d_x[i] = 0.25F;
    d_y[i] = float(2 + i % 5) / 4;
  }
  *d_a = 1;
  if constexpr (IsKernel)
    gradient.execute_kernel(N / Block, Block, 3 * sizeof(T), nullptr, x, y, a,
                            d_x, d_y, d_a);
  else
    gradient.execute(x, y, a, d_x, d_y, d_a);
  cudaDeviceSynchronize();
  std::vector<float> all = {*d_a};
  for (T *buffer : {y, d_x, d_y})
    all.insert(all.end(), buffer, buffer + N);
  for (T *buffer : {x, y, d_x, d_y, d_a})
    cudaFree(buffer);
  return all;
}

bool hasFailed = false;
void compare(const char *name, const std::vector<float> &got,
             const std::vector<float> &expected, float unit) {
  for (size_t i = 0; i < got.size(); ++i) {
    if (!(std::abs(got[i] - expected[i]) <=
          8 * unit * (1 + std::abs(expected[i])))) {
      std::printf("%s, %zu: %g, but %g in floats\n", name, i, got[i],
                  expected[i]);
      hasFailed = true;
      return;
    }
  }
}

using bfloat = __nv_bfloat16;
#define CHECK(IsKernel, ofFloats, ofHalves, ofBfloats)                         \
  {                                                                            \
    auto expected = results<float, IsKernel>(clad::gradient(ofFloats));        \
    compare(#ofHalves, results<half, IsKernel>(clad::gradient(ofHalves)),      \
            expected, 0x1p-11F);                                               \
    compare(#ofBfloats, results<bfloat, IsKernel>(clad::gradient(ofBfloats)),  \
            expected, 0x1p-8F);                                                \
  }
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CHECK_ALL(IsKernel, name)                                              \
  CHECK(IsKernel, name<float>, name<half>, name<bfloat>)
// NOLINTEND(bugprone-macro-parentheses)

// The adjoints that a record leads to are summed in float too.
struct Weighted {
  const bfloat *x;
  bfloat weight;
};
__global__ void weigh(Weighted w, float *y) {
  y[threadIdx.x] = *w.x * w.weight;
}

void checkRecord() {
  struct Memory {
    Weighted d_w;
    bfloat x, d_x;
    float y[Block], d_y[Block];
  } *m = nullptr;
  cudaMallocManaged(&m, sizeof *m);
  *m = {{&m->d_x, 0.0F}, 3.0F, 0.0F, {}, {}};
  std::fill_n(m->d_y, Block, 1);
  clad::gradient(weigh).execute_kernel(1, Block, Weighted{&m->x, 1.0F}, m->y,
                                       &m->d_w, m->d_y);
  cudaDeviceSynchronize();
  compare("weigh", {m->d_x, m->d_w.weight}, {Block, 3 * Block}, 0);
  cudaFree(m);
}

// Threads might share these elements, so adjoint_only logs what each held.
__global__ void squareTwice(half *y, const int *index) {
  for (int k = 0; k < 2; ++k)
    y[index[k]] *= y[index[k]];
}

void checkUndo() {
  struct Memory {
    half y, d_y;
    int index[2];
  } *m = nullptr;
  cudaMallocManaged(&m, sizeof *m);
  *m = {3.0F, 1.0F, {0, 0}};
  clad::gradient<clad::opts::adjoint_only>(squareTwice, "y")
      .execute_kernel(1, 1, &m->y, m->index, &m->d_y);
  cudaDeviceSynchronize();
  compare("squareTwice", {m->y, m->d_y}, {3, 108}, 0);
  cudaFree(m);
}

float power(float a) {
  half *x = nullptr;
  cudaMallocManaged(&x, 2 * sizeof(half));
  x[0] = x[1] = a;
  product<<<1, 1>>>(x, x + 1, half(a));
  cudaDeviceSynchronize();
  float result = x[1];
  cudaFree(x);
  return result;
}

int main() {
  compare("forward", {clad::differentiate(power).execute(3)}, {12}, 0);
  checkRecord();
  checkUndo();
  CHECK_ALL(true, crowded)
#ifndef FEW
  CHECK_ALL(true, elementwise)
  CHECK_ALL(true, scattered)
  CHECK(true, unpacked, (packed<half, __half2>),
        (packed<bfloat, __nv_bfloat162>))
  CHECK_ALL(false, program)
#endif
  return hasFailed;
}
