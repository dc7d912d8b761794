// The updates of shared tiles that many threads read. The values are checked by
// the tiled cases.
//
// RUN: %cladxx --cuda-device-only -fsyntax-only %s -fplugin-arg-clad--fno-join \
// RUN:   -fplugin-arg-clad--fdump-derived-fn | FileCheck %s
#include "clad/Differentiator/Differentiator.h"

// Rows and columns both collide, so each thread starts at another trip.
// CHECK-LABEL: void product_grad
// CHECK:       (step + skew) % 8
// CHECK-NOT:   warp_add
__global__ void product(const float *x, float *y) {
  __shared__ float t[8][8];
  t[threadIdx.y][threadIdx.x] = x[8 * threadIdx.y + threadIdx.x];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 8; ++k)
    sum += t[threadIdx.y][k] * t[k][threadIdx.x];
  y[8 * threadIdx.y + threadIdx.x] = sum;
}

// Three fields of one element share a warp sum.
// CHECK-LABEL: void distances_grad
// CHECK:       warp_add({{.*}}.z, {{.*}}.y, {{.*}}.x,
// CHECK-NOT:   warp_add
__global__ void distances(const float3 *points, float *y, int n) {
  float sum = 0;
  for (int j = 0; j < n; ++j)
    sum += norm3df(points[j].x, points[j].y, points[j].z + threadIdx.x);
  y[threadIdx.x] = sum;
}

int main() {
  clad::gradient(product, "x, y");
  clad::gradient(distances, "points, y");
}
