// The kernel for large launches, made to serve small ones. Each kernel is also
// launched in a shape that it must leave to the tuned one.
//
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fassume-large \
// RUN:   -Rpass=clad 2>&1 | FileCheck %s --check-prefix=SAYS
// RUN: %run %t
// RUN: %sim --stats %t count 2>&1 | FileCheck %s
#include "kernelcheck.h"
using namespace gradcheck;

// SAYS-DAG: :[[@LINE+1]]:{{.*}} in a large launch, each element gathers its terms
__global__ void walls(const double *x, double *y, int nx, int ny) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < 1 || j < 1 || i > nx - 2 || j > ny - 2)
    return;
  int c = j * nx + i;
  y[c] = x[c - nx] + 2 * x[c - 1] + x[c] * x[c] + 3 * x[c + 1] + x[c + nx];
}

// Periodic along x and clamped along y, with a parameter.
// SAYS-DAG: :[[@LINE+1]]:{{.*}} in a large launch, each element gathers its terms
__global__ void edges(const double *x, double *y, double w, int nx, int ny) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= nx || j >= ny)
    return;
  int left = i == 0 ? nx - 1 : i - 1, right = i == nx - 1 ? 0 : i + 1;
  y[j * nx + i] = w * (x[j * nx + left] - 2 * x[j * nx + right]) +
                  x[max(j - 1, 0) * nx + i] * x[j * nx + i] +
                  3 * x[min(j + 1, ny - 1) * nx + i];
}

// SAYS-DAG: :[[@LINE+1]]:{{.*}} in a large launch, each element gathers its terms
__global__ void flat(const double *x, double *y, int pitch, int n) {
  int c = blockIdx.x * blockDim.x + threadIdx.x;
  if (c >= pitch && c < n - pitch)
    y[c] = x[c - pitch] + 2 * x[c] + x[c + 1] * x[c + pitch];
}

__global__ void halo(const double *x, double *y, int nx) {
  __shared__ double tile[6][10];
  int tx = threadIdx.x, ty = threadIdx.y;
  int c = (blockIdx.y * 4 + ty + 1) * nx + blockIdx.x * 8 + tx + 1;
  tile[ty + 1][tx + 1] = x[c];
  if (tx == 0)
    tile[ty + 1][0] = x[c - 1], tile[ty + 1][9] = x[c + 8];
  if (ty == 0)
    tile[0][tx + 1] = x[c - nx], tile[5][tx + 1] = x[c + 4 * nx];
  __syncthreads();
  y[c] = tile[ty][tx + 1] * tile[ty + 2][tx + 1] + 2 * tile[ty + 1][tx] +
         tile[ty + 1][tx + 2] * tile[ty + 1][tx + 1];
}

// SAYS-DAG: :[[@LINE+1]]:{{.*}} in a large launch, long rows stay in registers
__global__ void normalise(const double *x, double *y, const double *gain,
                          int rows, int columns) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (row >= rows)
    return;
  double squares = 0;
  for (int c = threadIdx.x % 32; c < columns; c += 32)
    squares += x[row * columns + c] * x[row * columns + c];
  for (int lanes = 16; lanes > 0; lanes /= 2)
    squares += __shfl_xor_sync(0xffffffff, squares, lanes);
  for (int c = threadIdx.x % 32; c < columns; c += 32)
    y[row * columns + c] = x[row * columns + c] * gain[c] / sqrt(squares);
}

// A tape in the joined loop, and threads that part ways at the guard.
// SAYS-DAG: :[[@LINE+1]]:{{.*}} each thread does the work of 4
__global__ void blend(const double *x, double *y, int layers, int n) {
  __shared__ double tile[8];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double clear = 1, colour = 0;
  for (int base = 0; base < layers; base += 4) {
    if (threadIdx.x < 8)
      tile[threadIdx.x] = x[2 * base + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < min(4, layers - base); ++j) {
      double alpha = 0.001 * i * tile[2 * j];
      colour += clear * alpha * tile[2 * j + 1];
      clear *= 1 - alpha;
    }
    __syncthreads();
  }
  if (i < n)
    y[i] = colour;
}

// SAYS-DAG: :[[@LINE+1]]:{{.*}} each thread does the work of 4
__global__ void weigh(const double *x, double *y, const double *w, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  double own = x[i], sum = 0;
  for (int k = 0; k < 12; ++k)
    sum += w[k] * own + k * w[k] * w[k + 1];
  y[i] = sum;
}

int main(int argc, char **) {
  if (argc > 1) {
    Cells<> x(256, 1), y(256, 0), d_x(256, 0), d_y(256, 1), d_z(256, 1);
    // CHECK: halo_grad{{.*}}_large
    // CHECK: shared-atomics: 0{{$}}
    require(clad::gradient(halo, "x, y")
                .execute_kernel(1, dim3(8, 4), x.get(), y.get(), 10, d_x.get(),
                                d_z.get()));
    // One update for each of the 16 * 16 cells but the corners, against five
    // for each of the 14 * 14 inner ones.
    // CHECK: walls_grad{{.*}}_large
    // CHECK: global-atomics: 252{{$}}
    require(clad::gradient(walls, "x, y")
                .execute_kernel(dim3(2, 8), dim3(8, 2), x.get(), y.get(), 16,
                                16, d_x.get(), d_y.get()));
    require(cudaDeviceSynchronize());
    return 0;
  }
  Case test("large_kernels");
  auto x = test.device<double>("x", 1700);
  auto y = test.device<double>("y", 1700);
  auto w = test.device<double>("w", 560);
  auto rate = test.byValue<double>("rate", 0.5, 1);
  for (dim3 block : {dim3(8, 2), dim3(3, 5)}) {
    dim3 grid((11 + block.x) / block.x, (8 + block.y) / block.y);
    CHECK_KERNEL(test, walls, "x, y", {grid, block}, x, y, 11, 9);
    CHECK_KERNEL(test, edges, "x, y, w", {grid, block}, x, y, rate, 11, 9);
  }
  // The grid ends before the domain does, so some cells have no owner.
  CHECK_KERNEL(test, walls, "x, y", {1, dim3(5, 4)}, x, y, 11, 9);
  CHECK_KERNEL(test, flat, "x, y", {3, 20}, x, y, 7, 58);
  CHECK_KERNEL(test, halo, "x, y", {dim3(2, 2), dim3(8, 4)}, x, y, 18);
  for (int columns : {40, 300, 560})
    CHECK_KERNEL(test, normalise, "x, y, gain", {2, 64}, x, y, w, 3, columns);
  for (unsigned block : {128, 96}) {
    CHECK_KERNEL(test, blend, "x, y", {2, block}, x, y, 7, 170);
    CHECK_KERNEL(test, weigh, "x, y, w", {2, block}, x, y, w, 170);
  }
}
