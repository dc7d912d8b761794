// Second derivatives of host programs, against differences of their gradients.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "clad/Differentiator/Differentiator.h"

#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

constexpr int n = 16;
constexpr size_t bytes = n * sizeof(double);

struct Field {
  double *values;
  double rate;
};

__global__ void diffuse(double *next, Field u, const double *k) {
  __shared__ double tile[n];
  int i = threadIdx.x;
  tile[i] = u.values[i];
  __syncthreads();
  next[i] = sin(tile[i]) + u.rate * k[i] * tile[(i + 1) % n];
}

__global__ void sumSquares(double *sum, const double *u) {
  extern __shared__ double squares[];
  squares[threadIdx.x] = u[threadIdx.x] * u[threadIdx.x];
  __syncthreads();
  atomicAdd(sum, squares[threadIdx.x] * squares[n - 1 - threadIdx.x]);
}

static const double *initial;

double timeLoop(const double *k, double rate) {
  double *u, *next, *sum, heard, misfit = 0;
  cudaMalloc(&u, bytes);
  cudaMalloc(&next, bytes);
  cudaMallocManaged(&sum, sizeof(double));
  cudaMemcpy(u, initial, bytes, cudaMemcpyDefault);
  *sum = rate;
  for (int step = 0; step < 30; ++step) {
    diffuse<<<1, n>>>(next, {u, rate * rate}, k);
    std::swap(u, next);
    cudaMemset(u + 2, 0, sizeof(double));
    cudaMemcpy(&heard, u + 5, sizeof heard, cudaMemcpyDeviceToHost);
    misfit += heard * heard * heard;
  }
  sumSquares<<<1, n, bytes>>>(sum, u);
  cudaDeviceSynchronize();
  misfit *= *sum;
  cudaFree(u);
  cudaFree(next);
  cudaFree(sum);
  return misfit;
}

double staged(const double *k, double rate) {
  std::vector<double> host(n, rate);
  double *u, *next;
  size_t pitch;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMallocPitch(&u, &pitch, bytes, 2);
  cudaMallocAsync(&next, bytes, stream);
  cudaMemcpy(u, host.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(u + 1, initial, sizeof(double), cudaMemcpyHostToDevice);
  diffuse<<<1, n, 0, stream>>>(next, {u, 2}, k);
  cudaMemcpyAsync(host.data(), next, bytes, cudaMemcpyDeviceToHost, stream);
  cudaFreeAsync(next, stream);
  cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  cudaFree(u);
  return host[0] * host[1] * host[7];
}

static int failures = 0;

static void expect(double got, double wanted) {
  if (std::fabs(got - wanted) <= 1e-6 * (1 + std::fabs(wanted)))
    return;
  std::printf("got %.12g, wanted %.12g\n", got, wanted);
  ++failures;
}

/// Each array has k, and then the rate.
template <class Gradient, class Product, class Hessian>
void check(Gradient gradient, Product product, Hessian hessian) {
  double *x, *dx, *v, *hv;
  for (double **array : {&x, &dx, &v, &hv})
    cudaMallocManaged(array, bytes + sizeof(double));
  double dRate = 0, vRate = 0, hRate = 0;
  auto moveTo = [&](double h, double alongK) {
    for (int i = 0; i <= n; ++i) {
      v[i] = i < n ? alongK * std::cos(i) : 1;
      x[i] = 0.5 + 0.01 * i + h * v[i];
      dx[i] = hv[i] = 0;
    }
    dRate = hRate = 0;
    vRate = v[n];
  };
  auto gradientAt = [&](double h, double alongK) {
    moveTo(h, alongK);
    gradient.execute(x, x[n], dx, &dRate);
    dx[n] = dRate;
    return std::vector<double>(dx, dx + n + 1);
  };
  const double h = 1e-6;
  auto up = gradientAt(h, 1), down = gradientAt(-h, 1), at = gradientAt(0, 1);
  moveTo(0, 1);
  product.execute(x, x[n], dx, &dRate, v, &vRate, hv, &hRate);
  dx[n] = dRate;
  hv[n] = hRate;
  for (int i = 0; i <= n; ++i) {
    expect(dx[i], at[i]);
    expect(hv[i], (up[i] - down[i]) / (2 * h));
  }
  double curvature = 0;
  hessian.execute(x, x[n], &curvature);
  expect(curvature, (gradientAt(h, 0)[n] - gradientAt(-h, 0)[n]) / (2 * h));
  for (double *array : {x, dx, v, hv})
    cudaFree(array);
}

#define CHECK(f)                                                               \
  check(clad::gradient(f), clad::hessian_vector_product(f),                    \
        clad::hessian(f, "rate"))

int main() {
  std::vector<double> start(n, 0.8);
  initial = start.data();
  CHECK(timeLoop);
  CHECK(staged);
  clad::set_memory_budget(24 * bytes);
  CHECK(timeLoop);
  return failures;
}
