// clad::opts::backward assigns what adjoint_only adds, and keeps the seeds.
//
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fassume-large
// RUN: %run %t 2>&1 | FileCheck %s
// RUN: not %cladxx -fsyntax-only -DREFUSED %s 2>&1 | FileCheck %s --check-prefix=REFUSED
//
// It makes three passes over 4096 bytes.
// RUN: %sim --stats %t count 2>&1 | FileCheck %s --check-prefix=COUNT
// COUNT:      stats for {{.*}}packed_grad
// COUNT:      global-atomics: 0
// COUNT:      global-bytes-loaded: 8192
// COUNT-NEXT: global-bytes-stored: 4096
//
// The owner of each element of a stencil stores its sum.
// RUN: %sim --stats %t count stencil 2>&1 | FileCheck %s --check-prefix=STENCIL
// STENCIL: stats for {{.*}}bordered_grad
// STENCIL: global-atomics: 0
// STENCIL: global-bytes-stored: 4096
#include "clad/Differentiator/CheckGradient.h"
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int size = 1024;

__global__ void packed(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n / 4) {
    float4 v = reinterpret_cast<const float4 *>(x)[i];
    reinterpret_cast<float4 *>(y)[i] = {v.x * v.x, v.y * v.y, v.z * v.z,
                                        v.w * v.w};
  }
  for (int j = n / 4 * 4 + i; j < n; j += blockDim.x)
    y[j] = x[j] * x[j];
}

// All lanes read the first element of their row, besides their own.
__global__ void shifted(const float *x, float *y, int n) {
  const float *row = x + blockIdx.x * (n / 8);
  float first = row[0];
  for (int c = threadIdx.x; c < n / 8; c += 32)
    y[blockIdx.x * (n / 8) + c] = row[c] * first;
}

// Several threads store one value, and half of x is not read.
__global__ void repeated(const float *x, float *y, int n) {
  int i = (blockIdx.x * blockDim.x + threadIdx.x) / 2;
  y[i] = x[2 * i] * x[2 * i];
}

__global__ void adds(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += x[i] * x[n - 1 - i];
}

__device__ int2 place() {
  return {int(blockIdx.x * blockDim.x + threadIdx.x),
          int(blockIdx.y * blockDim.y + threadIdx.y)};
}

__global__ void bordered(const float *x, float *y, int n) {
  auto [c, r] = place();
  if (c >= n || r >= n)
    return;
  int i = r * n + c;
  float change = 0;
  if (c > 0 && r > 0 && c < n - 1 && r < n - 1)
    change = x[i - 1] * x[i + 1] + x[i - n] * x[i] + x[i + n];
  y[i] = x[i] + change;
}

// The border gets terms from threads within, and the corners get none.
__global__ void interior(const float *x, float *y, int n) {
  auto [c, r] = place();
  int i = r * n + c;
  if (c > 0 && r > 0 && c < n - 1 && r < n - 1)
    y[i] = x[i - 1] * x[i + 1] + x[i - n] * x[i] + x[i + n];
}

// The element left of a row is the last of the row before.
__global__ void wrapping(const float *x, float *y, int n) {
  auto [c, r] = place();
  int i = r * n + c;
  if (r > 0 && c < n && r < n - 1)
    y[i] = x[i - 1] * x[i + 1] + x[i - n] * x[i] + x[i + n];
}

// It reads an element that is no part of the stencil.
__global__ void anchored(const float *x, float *y, int n) {
  auto [c, r] = place();
  int i = r * n + c;
  if (c > 0 && r > 0 && c < n - 1 && r < n - 1)
    y[i] = x[i - n] * x[i] + x[i + n] * x[c * n + r];
}

template <class Backward, class Adds>
void compare(const char *name, Backward backward, Adds adjointOnly, int n,
             dim3 grid = 8, dim3 block = 32, int touched = 0) {
  std::vector<float> ramp(size);
  for (int i = 0; i < size; ++i)
    ramp[i] = float(i % 13 + 1);
  Cells<float> x(ramp), y(size, 0), seeds(ramp), assigned(size, NAN),
      added(size, 0);
  require(backward.execute_kernel(grid, block, x.get(), y.get(), n,
                                  clad::array_ref<float>(assigned.get(), size),
                                  seeds.get()));
  seeds.expect("the seeds", ramp);
  require(adjointOnly.execute_kernel(grid, block, x.get(), y.get(), n,
                                     added.get(), seeds.get()));
  require(added.read()[touched] != 0, name);
  assigned.expect(name, added.read());
}
#define COMPARE(kernel, ...)                                                   \
  compare(#kernel, clad::gradient<clad::opts::backward>(kernel, "x, y"),       \
          clad::gradient<clad::opts::adjoint_only>(kernel, "x, y"),            \
          __VA_ARGS__)

#ifdef REFUSED
__global__ void inPlace(float *x) {
  // REFUSED: :[[@LINE+1]]:{{.*}} error: the option 'backward' runs after the kernel
  x[threadIdx.x] *= x[threadIdx.x];
}
auto refused = clad::gradient<clad::opts::backward>(inPlace);
#endif

int main(int argc, char **) {
  Cells<float> x(size, 3), y(size, 0), d_x(size, NAN), d_y(size, 1);
  if (argc > 2)
    return clad::gradient<clad::opts::backward>(bordered, "x, y")
        .execute_kernel(dim3(1, 4), dim3(32, 8), x.get(), y.get(), 32,
                        clad::array_ref<float>(d_x.get(), size), d_y.get());
  auto gradient = clad::gradient<clad::opts::backward>(packed, "x, y");
  // A bare pointer does where the launch reads all of a range.
  require(gradient.execute_kernel(8, 32, x.get(), y.get(), size, d_x.get(),
                                  d_y.get()));
  d_x.expect("a bare pointer", std::vector<float>(size, 6));
  if (argc > 1)
    return 0;
  // The last grid stops short of the owners of some terms.
  for (auto [n, rows] : {std::pair(32, 4), {29, 5}, {3, 1}, {32, 3}}) {
    dim3 grid(1, rows), block(32, 8);
    COMPARE(bordered, n, grid, block, n + 1);
    COMPARE(interior, n, grid, block, n + 1);
    COMPARE(wrapping, n, grid, block, n + 1);
    COMPARE(anchored, n, grid, block, n + 1);
  }
  for (int n : {size, size - 1, 500})
    COMPARE(packed, n);
  COMPARE(shifted, size);
  COMPARE(repeated, size);
  COMPARE(adds, 300);

  // CHECK-DAG: the size of an input's adjoint does not follow from the launch
  require(clad::gradient<clad::opts::backward>(repeated, "x, y")
                  .execute_kernel(8, 32, x.get(), y.get(), size, d_x.get(),
                                  d_y.get()) == cudaErrorInvalidValue,
          "gaps");
  // CHECK-DAG: the kernel may have overwritten an input
  require(gradient.execute_kernel(8, 32, x.get(), x.get(), size, d_x.get(),
                                  d_y.get()) == cudaErrorInvalidValue,
          "in place");
  // CHECK-DAG: check the same request without the option 'backward'
  require(!clad::check_gradient(gradient, 8, 32, x.get(), y.get(), size),
          "a check");
}
