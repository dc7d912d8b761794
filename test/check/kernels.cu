// clad::check_gradient on kernels and host programs, in every kind of memory.
//
// RUN: %cladxx -O2 -Xarch_host -O0 -Wall -Wextra -Werror %s -o %t
// RUN: %run %t

#include "expect.h"

#include <cuda_fp16.h>

using clad::check_gradient;
using clad::gradient;

__device__ float square(float x, [[maybe_unused]] bool isWrong) {
  return x * x;
}
namespace clad::custom_derivatives {
__device__ void square_pullback(float x, bool isWrong, float seed, float *d_x,
                                bool *) {
  *d_x += (isWrong ? 1 : 2) * x * seed;
}
} // namespace clad::custom_derivatives

struct Weights {
  const float *__restrict__ each;
  float2 common;
};

__global__ void loss(float *total, float *y, const float *x, Weights w,
                     const int *order, int n, int wrong) {
  extern __shared__ float tile[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = i < n ? square(x[order[i]], i == wrong) : 0;
  __syncthreads();
  if (i < n) {
    y[i] = w.each[i] * tile[threadIdx.x ^ 1] + w.common.x * y[i];
    atomicAdd(total, tanhf(w.common.y * y[i]));
  }
}

__global__ void halve(__half *y, const __half *x) {
  y[threadIdx.x] =
      __float2half(0.5f * square(__half2float(x[threadIdx.x]), false));
}

__global__ void smooth(double *next, const double *u, double rate) {
  int i = threadIdx.x;
  next[i] = u[i] + rate * sin(u[i - 1] - 2 * u[i] + u[i + 1]);
}

// `u` has a cell before and after its 8.
double simulate(const double *u, const std::vector<double> &weights,
                double rate) {
  double *next, last[8], sum = 0;
  cudaMalloc(&next, sizeof last);
  smooth<<<1, 8>>>(next, u + 1, rate);
  cudaMemcpy(last, next, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(next);
  for (int i = 0; i < 8; ++i)
    sum += weights[i] * last[i] * last[i];
  return sum;
}

enum Space { Device, Managed, Pinned };

template <class T> T *place(const std::vector<T> &values, Space space) {
  T *buffer = nullptr;
  std::size_t bytes = values.size() * sizeof(T);
  space == Device    ? cudaMalloc(&buffer, bytes)
  : space == Managed ? cudaMallocManaged(&buffer, bytes)
                     : cudaMallocHost(&buffer, bytes);
  cudaMemcpy(buffer, values.data(), bytes, cudaMemcpyDefault);
  return buffer;
}

template <class T> bool holds(const T *buffer, const std::vector<T> &values) {
  std::vector<T> found(values.size());
  cudaMemcpy(found.data(), buffer, found.size() * sizeof(T), cudaMemcpyDefault);
  return found == values;
}

static void checkKernel(Space space, cudaStream_t stream) {
  const int n = 50;
  const std::vector<float> zero(1), xs = randomValues<float>(n, 0.5, 1),
                                    ys = randomValues<float>(n, -1, 1);
  std::vector<int> order(n);
  for (int i = 0; i < n; ++i)
    order[i] = n - 1 - i;
  float *total = place(zero, space), *y = place(ys, space),
        *x = place(xs, space);
  Weights w = {place(randomValues<float>(n, 1, 2), space), {0.5f, 0.3f}};
  auto g = gradient(loss, "total, y, x, w");
  for (int wrong : {-1, 12}) {
    clad::check_result result =
        check_gradient(g, 2, 32, 32 * sizeof(float), stream, total, y, x, w,
                       place(order, space), n, wrong);
    wrong < 0 ? expectPass(result) : expectWrong(result, "x[37]");
  }
  expect(holds(total, zero) && holds(x, xs) && holds(y, ys),
         "memory is as it was");
}

int main() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  checkKernel(Device, nullptr);
  checkKernel(Managed, stream);
  checkKernel(Pinned, stream);

  __half *halves = place(std::vector<__half>{1.f, 2.f, -3.f, 4.f}, Device);
  expectPass(check_gradient(gradient(halve), 1, 4, 0, 0, halves, halves));
  expectRefusal(check_gradient(gradient(halve), 1, 4, 0, 7, halves, halves),
                "must be a cudaStream_t");

  // Parts of one pool, of which one is read before its start.
  const std::vector<double> values = randomValues<double>(18, -1, 1);
  double *pool = place(values, Device);
  auto step = gradient(smooth);
  expectPass(check_gradient(step, 1, 8, pool + 10, pool + 1, 0.25));
  for (Space space : {Device, Managed})
    expectPass(check_gradient(gradient(simulate), place(values, space),
                              randomValues<double>(8, 1, 2), 0.25));
  expect(holds(pool, values), "the pool is as it was");

  expectRefusal(check_gradient(step, pool, pool, 1), "pass the grid");
  expectRefusal(check_gradient(gradient(simulate), 1, 8, pool, values, 1),
                "leave out the grid");
  expectRefusal(check_gradient(step, 1, 2000, pool + 10, pool + 1, 1),
                "invalid");
  return failures;
}
