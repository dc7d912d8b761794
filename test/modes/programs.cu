// Forward mode of host functions that allocate, copy and launch.
// In C++20 the runtime brings in POSIX's `link`, which overloads a kernel here.
// RUN: %cladxx -std=c++20 -O2 -Xarch_host -O0 -Wall -Wextra -Werror %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int n = 40;
constexpr size_t bytes = n * sizeof(double);
__constant__ double forcing;

struct Medium {
  double viscosity;
  const int *next;
};
__global__ void link(int *next) { next[threadIdx.x] = (threadIdx.x + 1) % n; }
__global__ void advance(const double *u, double *v, Medium m) {
  int i = threadIdx.x;
  v[i] = u[i] + m.viscosity * sin(u[m.next[i]] - u[i]) + forcing * u[i];
}
__global__ void square(const double *u, double *sum) {
  atomicAdd(sum, u[threadIdx.x] * u[threadIdx.x]);
}

double simulate(const double *initial, double viscosity, int steps) {
  double *u, *v, *sum, *pinned, force = 0.1 * viscosity * viscosity;
  int *next;
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaMalloc(&u, bytes);
  cudaMalloc(&v, bytes);
  cudaMalloc(&next, n * sizeof(int));
  cudaMallocManaged(&sum, sizeof(double));
  cudaMallocHost(&pinned, bytes);
  cudaMemcpy(u, initial, bytes, cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(forcing, &force, sizeof force);
  link<<<1, n>>>(next);
  cudaDeviceSynchronize();
  double total = 0;
  for (int step = 0; step < steps; ++step) {
    advance<<<1, n, 0, stream>>>(u, v, {viscosity, next});
    std::swap(u, v);
    cudaMemsetAsync(sum, 0, sizeof(double), stream);
    square<<<1, n, 0, stream>>>(u, sum);
    cudaStreamSynchronize(stream);
    total += *sum;
  }
  cudaMemcpyAsync(pinned, u, bytes, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  std::vector<double> last(n);
  cudaMemcpy(last.data(), v, bytes, cudaMemcpyDeviceToHost);
  total += pinned[3] * last[4];
  for (void *buffer : {(void *)u, (void *)v, (void *)next, (void *)sum})
    cudaFree(buffer);
  cudaFreeHost(pinned);
  cudaStreamDestroy(stream);
  return total;
}

double onDevice(const double *x, double *sum) {
  square<<<1, 2>>>(x, sum);
  double result;
  cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
  return result;
}

bool agrees(double a, double b) {
  return std::fabs(a - b) < 1e-6 * std::fabs(b);
}

int main() {
  Case random("");
  const std::vector<double> u = random.random<double>(n, -1, 1),
                            du = random.random<double>(n, -1, 1);
  auto slope = [&](const std::vector<double> &along, double dViscosity) {
    auto at = [&](double h) {
      std::vector<double> moved = u;
      for (int i = 0; i < n; ++i)
        moved[i] += h * along[i];
      return simulate(moved.data(), 0.3 + h * dViscosity, 3);
    };
    return (at(1e-6) - at(-1e-6)) / 2e-6;
  };
  std::vector<double> unit(n);
  require(
      agrees(
          clad::differentiate(simulate, "viscosity").execute(u.data(), 0.3, 3),
          slope(unit, 1)),
      "by a number");
  unit[4] = 1;
  require(
      agrees(
          clad::differentiate(simulate, "initial[4]").execute(u.data(), 0.3, 3),
          slope(unit, 0)),
      "by an element");
  const double dViscosity = 2;
  auto [value, status] =
      clad::jacobian_vector_product(simulate, "initial, viscosity")
          .evaluate(u.data(), 0.3, 3, du.data(), &dViscosity);
  require(status);
  require(agrees(value, slope(du, 2)), "along a direction");

  Cells<> x{2, 3}, sum{0}, dx{1, 10}, dSum{100};
  require(clad::differentiate(onDevice, "x[1]").execute(x.get(), sum.get()) ==
              6,
          "by an element on the device");
  auto product = clad::jacobian_vector_product(onDevice);
  require(product.execute(x.get(), sum.get(), dx.get(), dSum.get()) == 164,
          "with tangents on the device");
  dSum.expect("the output's tangent", {164});
  double pageable[2] = {};
  require(std::isnan(product.execute(x.get(), sum.get(), pageable, dSum.get())),
          "a tangent that the GPU cannot reach");
  sum.expect("the primal runs each time", {39});
}
