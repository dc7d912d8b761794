// Stencils hand their updates to the neighbouring threads, whatever the edges
// and the shape of the launch.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
// RUN: %sim --stats %t count 2>&1 | FileCheck %s
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fno-gather
// RUN: %sim --stats %t count 2>&1 | FileCheck %s --check-prefix=SCATTER
#include "kernelcheck.h"
using namespace gradcheck;

// Of 64 x 16 points, in blocks of 32 x 8: one update for each point, and one
// for each side of a block that it lies on.
// CHECK-DAG:   global-atomics: 1344{{$}}
// SCATTER-DAG: global-atomics: 5120{{$}}
__global__ void periodic(const double *u, double *out, int nx, int ny) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= nx || y >= ny)
    return;
  auto at = [&](int dx, int dy) {
    return u[(y + dy + ny) % ny * nx + (x + dx + nx) % nx];
  };
  out[y * nx + x] = at(0, 0) * (at(-1, 0) + at(1, 0)) + at(0, -1) * at(0, 1);
}

// The sum for `rate` makes the gradient loop over blocks.
__global__ void clamped(const double *u, double rate, double *out, int nx,
                        int ny, int nz) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x < nx && y < ny && z < nz) {
    int i = (z * ny + y) * nx + x;
    double sum = u[x > 0 ? i - 1 : i] * u[i - x + min(x + 2, nx - 1)];
    if (y > 0)
      sum += u[i - nx] * (x > 0 ? u[i - nx - 1] : 1);
    if (z < nz - 1)
      sum *= u[i + nx * ny];
    out[i] = u[i] + rate * sum;
  }
}

// Loops over the neighbours are unrolled: 1024 updates for the points, 92
// across the blocks' border in x, and 128 across that in y.
// CHECK-DAG:   global-atomics: 1244{{$}}
// SCATTER-DAG: global-atomics: 8740{{$}}
__global__ void window(const double *u, double *out, int nx, int ny) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= nx || y >= ny)
    return;
  double sum = 0;
  for (int dy = -1; dy <= 1; ++dy)
    for (int dx = -1; dx <= 1; ++dx)
      if (x + dx >= 0 && x + dx < nx && y + dy >= 0 && y + dy < ny)
        sum += (5 + 3 * dy + dx) * u[(y + dy) * nx + x + dx];
  out[y * nx + x] = sum * sum;
}

// The lanes leave the loop at different trips.
__global__ void strided(const double *u, double *out, int n) {
  for (int i = 1 + blockIdx.x * blockDim.x + threadIdx.x; i < n - 1;
       i += gridDim.x * blockDim.x)
    out[i] = u[i - 1] * u[i] * u[i + 1];
}

int main(int argc, char **) {
  if (argc > 1) {
    Cells<> u(1024, 1), out(1024, 0), d_u(1024, 0), d_out(1024, 1);
    require(clad::gradient(periodic, "u, out")
                .execute_kernel(dim3(2, 2), dim3(32, 8), u.get(), out.get(), 64,
                                16, d_u.get(), d_out.get()));
    d_u.expect("the adjoint", std::vector<double>(1024, 6));
    Cells<> seeds(1024, 1);
    require(clad::gradient(window, "u, out")
                .execute_kernel(dim3(2, 2), dim3(32, 8), u.get(), out.get(), 64,
                                16, d_u.get(), seeds.get()));
    return 0;
  }
  Case test("neighbours");
  auto u = test.device<double>("u", 13 * 5 * 3);
  auto rate = test.byValue<double>("rate", 0.5, 1);
  auto out = test.device<double>("out", 13 * 5 * 3);
  for (dim3 block : {dim3(8, 4), dim3(5, 3), dim3(32, 1), dim3(1, 9)})
    CHECK_KERNEL(test, periodic, "u, out",
                 {dim3(12 / block.x + 1, 14 / block.y + 1), block}, u, out, 13,
                 15);
  CHECK_KERNEL(test, periodic, "u, out", {1, dim3(4, 4)}, u, out, 2, 1);
  CHECK_KERNEL(test, clamped, "u, rate, out", {dim3(2, 2, 2), dim3(7, 3, 2)}, u,
               rate, out, 13, 5, 3);
  CHECK_KERNEL(test, window, "u, out", {dim3(2, 3), dim3(8, 6)}, u, out, 13,
               15);
  CHECK_KERNEL(test, strided, "u, out", {2, 40}, u, out, 195);
}
