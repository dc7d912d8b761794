// Both forms of execute_kernel, and the mistakes that it reports.
// RUN: %cladxx -Wall -Wextra -Werror %s -o %t
// RUN: %run %t 2> %t.errors | FileCheck %s
// RUN: FileCheck %s --check-prefix=ERRORS --input-file %t.errors
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void scale(int first, float *y, const float *x, float s) {
  int i = first + threadIdx.x;
  y[i] = s * x[i];
}

// Each pass of the compiler sees another body.
__host__ __device__ double slope(double x) {
#ifdef __CUDA_ARCH__
  return 2 * x;
#else
  return 3 * x;
#endif
}
// The launch has nothing to do with the derivative, and happens once.
__global__ void tick(int *count) { ++*count; }
double counted(double x, int *count) {
  tick<<<1, 1>>>(count);
  cudaDeviceSynchronize();
  return x * x;
}

template <class F> __global__ void apply(F f, double *v) { *v = f(*v); }

template <class F> double derivativeOnDevice(F f) {
  Cells<> v{5}, d{1};
  require(
      clad::gradient(apply<F>, "v").execute_kernel(1, 1, f, v.get(), d.get()));
  return d.read()[0];
}

int main() {
  Cells<float> x{1, 2}, y{0, 0}, dx{0, 0}, dy{1, 1}, ds{0};
  auto all = clad::gradient(scale, "y, x, s");
  // The arguments are converted to the parameters' types.
  require(all.execute_kernel(1, 1, 0L, y.get(), x.get(), 3.0, dy.get(),
                             dx.get(), ds.get()));
  cudaStream_t stream;
  require(cudaStreamCreate(&stream));
  require(all.execute_kernel(1, 1, 0, stream, 1, y.get(), x.get(), 4, dy.get(),
                             dx.get(), ds.get()));
  require(cudaStreamDestroy(stream));
  y.expect("y", {3, 8});
  dx.expect("dx", {3, 4});
  ds.expect("ds", {3});

  // ERRORS: clad: scale_grad_1_2_3 takes 3 adjoints, but was given 2
  require(all.execute_kernel(1, 1, 0, 0, 0, y.get(), x.get(), 1, dy.get(),
                             dx.get()) == cudaErrorInvalidValue,
          "too few adjoints");
  // CHECK: Use execute_kernel() for global CUDA kernels
  all.execute(0, y.get(), x.get(), 1, dy.get(), dx.get(), ds.get());
  double d = 0;
  // CHECK: Use execute() for non-global CUDA kernels
  require(clad::gradient(slope).execute_kernel(1, 1, 1, &d) != cudaSuccess,
          "a host function is not launched");
  // CHECK: The code is:
  // CHECK: __global__ void {{.*}}scale_grad_1_2_3(
  all.dump();

  clad::gradient(slope).execute(1, &d);
  require(d == 3, "the host's body");
  Cells<int> count{0};
  clad::gradient(counted, "x").execute(2, count.get(), &d);
  require(d == 3 + 4 && count.read()[0] == 1, "a launch in host code");

  double k = 7;
  require(derivativeOnDevice([] __device__(double v) { return slope(v); }) == 2,
          "the device's body");
  require(derivativeOnDevice([=] __device__(double v) { return k * v; }) == 7,
          "another lambda");
}
