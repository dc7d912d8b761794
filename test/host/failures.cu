// Whichever allocation or launch fails, the call says so and leaks nothing, and
// the next call is right.
#include "kernelcheck.h"

#include <stdexcept>

using gradcheck::require;

constexpr int n = 8;
constexpr size_t bytes = n * sizeof(double);

static void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(status));
}

struct Buffer {
  Buffer() { check(cudaMalloc(&data, bytes)); }
  Buffer(const Buffer &) = delete;
  Buffer &operator=(const Buffer &) = delete;
  ~Buffer() { cudaFree(data); }
  double *data = nullptr;
};

__global__ void square(const double *in, double *out) {
  out[threadIdx.x] = in[threadIdx.x] * in[threadIdx.x];
}

double eighthPower(double x) {
  std::vector<double> values(n, x);
  Buffer a, b;
  check(cudaMemcpy(a.data, values.data(), bytes, cudaMemcpyHostToDevice));
  for (int step = 0; step < 3; ++step) {
    square<<<1, n>>>(a.data, b.data);
    check(cudaGetLastError());
    std::swap(a.data, b.data);
  }
  check(cudaMemcpy(values.data(), a.data, bytes, cudaMemcpyDeviceToHost));
  return values[1];
}

// This one takes no notice of a launch that fails.
double careless(double x, int threads) {
  double *cells;
  if (cudaMallocManaged(&cells, 2 * bytes) != cudaSuccess)
    return 0;
  cells[0] = cells[n] = x;
  square<<<1, threads>>>(cells, cells + n);
  cudaDeviceSynchronize();
  double result = cells[n];
  cudaFree(cells);
  return result;
}

int main(int argc, char **) {
  auto gradient = clad::gradient(eighthPower);
  double slope = 0;
  try {
    auto [value, status] = gradient.evaluate(2, &slope);
    require(value == 256, "the primal was cut short");
    require(status != cudaSuccess || slope == 1024, "a wrong gradient passed");
    std::puts(status == cudaSuccess ? "fine" : "reported");
  } catch (const std::runtime_error &) {
    std::puts("reported");
  }
  if (argc > 1) {
    cudaGetLastError();
    slope = 0;
    auto [value, status] = gradient.evaluate(2, &slope);
    require(!status && value == 256 && slope == 1024, "the next call failed");
    return 0;
  }

  auto other = clad::gradient(careless, "x");
  slope = 0;
  require(other.evaluate(3, 1, &slope).status == cudaSuccess && slope == 6,
          "a good launch failed");
  require(other.evaluate(3, 4096, &slope).status != cudaSuccess,
          "a bad launch passed");
}

// The primal makes two allocations. The three that save its buffers are tried
// again with less kept, and the reverse sweep makes two more.
// RUN: bash -c 'for i in $(seq 7); do %sim --leak-check --fail-alloc $i %t.tuned again || exit; done' \
// RUN:   2>%t.errors | FileCheck %s --check-prefix=ALLOCATION
// ALLOCATION-COUNT-2: reported
// ALLOCATION-COUNT-3: fine
// ALLOCATION-COUNT-2: reported
// RUN: bash -c 'for i in $(seq 7); do %sim --leak-check --fail-launch $i %t.tuned again || exit; done' \
// RUN:   2>%t.errors | FileCheck %s --check-prefix=LAUNCH
// LAUNCH-COUNT-7: reported

// RUN: %sim --fail-alloc 6 %t.tuned again 2>&1 | FileCheck %s --check-prefix=OURS
// OURS: clad: eighthPower_grad: there is no gradient: out of memory
// RUN: %sim --leak-check %t.tuned 2>&1 | FileCheck %s --check-prefix=IGNORED
// IGNORED: clad: careless_grad_0: square failed: invalid
