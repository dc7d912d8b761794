// The form that each kind of update and of storage takes in the tuned kernel.
//
// RUN: %cladxx --cuda-device-only -fsyntax-only %s -fplugin-arg-clad--fno-join \
// RUN:   -fplugin-arg-clad--fno-owners -fplugin-arg-clad--fdump-derived-fn \
// RUN:   | FileCheck %s \
// RUN:   --implicit-check-not=atomic --implicit-check-not=tape \
// RUN:   --implicit-check-not=__syncthreads
#include "clad/Differentiator/Differentiator.h"

// CHECK-LABEL: void owned_grad
// CHECK:       d_x[{{.*}}] {{\+?}}=
// CHECK:       d_y[{{.*}}] = 0.0;
__global__ void owned(const double *x, double *y, int width, int height) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (col < width && row < height)
    y[row * width + col] = sin(x[col * height + row]);
}

// Each trip is reversed at once, so the overwritten value is still at hand.
// CHECK-LABEL: void in_place_grad
// CHECK:       for (
// CHECK-NOT:   for (
__global__ void in_place(double *u, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n;
       i += gridDim.x * blockDim.x)
    u[i] = exp(u[i]);
}

// CHECK-LABEL: void row_sums_grad
// CHECK:       warp_add(&d_w
__global__ void row_sums(const double *a, const double *w, double *y, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  double sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * w[k];
  y[row] = sum * sum;
}

// CHECK-LABEL: void short_loop_grad
// CHECK:       double v_saved[6];
__global__ void short_loop(const double *x, double *y) {
  double v = x[threadIdx.x];
  for (int k = 0; k < 6; ++k)
    v = sin(v);
  y[threadIdx.x] = v;
}

// A slope that may be infinite is not carried forwards. The first trips fit in
// an array. The tape has records for each later segment, and for its replay.
// CHECK-LABEL: void long_loop_grad
// CHECK:       device_tape tape(launch);
// CHECK:       step < 16
// CHECK-COUNT-4: tape.{{push|pop}}(
__global__ void long_loop(const double *x, double *y, int steps) {
  double v = x[threadIdx.x];
  for (int k = 0; k < steps; ++k)
    v = sqrt(v + 1);
  y[threadIdx.x] = v;
}

// One barrier follows the clearing of the adjoint, and one is mirrored. The
// forward sweep is gone, and its barrier with it.
// CHECK-LABEL:   void mirror_grad
// CHECK-COUNT-2: __syncthreads();
__global__ void mirror(const double *x, double *y) {
  __shared__ double s[64];
  s[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = s[63 - threadIdx.x];
}

// CHECK-LABEL: void neighbours_grad
// CHECK:       atomicAdd(
// CHECK:       atomicAdd(
__global__ void neighbours(const double *x, double *y) {
  y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x + 1];
}

int main() {
  constexpr auto only = clad::opts::adjoint_only;
  clad::gradient(owned, "x, y");
  clad::gradient(in_place, "u");
  clad::gradient(row_sums, "a, w, y");
  clad::gradient(short_loop, "x, y");
  clad::gradient(long_loop, "x, y");
  clad::gradient<only>(mirror, "x, y");
  clad::gradient(neighbours, "x, y");
}
