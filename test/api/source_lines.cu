// Generated code cites the user's lines and is named after the user's values.
// With debug information, tools see those lines too.
//
// RUN: %cladxx -Qunused-arguments --cuda-device-only -fsyntax-only -g %s \
// RUN:   -fplugin-arg-clad--fdump-derived-fn | FileCheck %s --implicit-check-not=tmp --implicit-check-not="#line"
// RUN: %cladxx -O2 -gline-tables-only %s -o %t
// RUN: not %sim %t 2>&1 | FileCheck %s --check-prefix=TOOL
#include "clad/Differentiator/Differentiator.h"

// CHECK: diffuse_grad
__global__ void diffuse(const float *u, const float *k, float *next, int n) {
  int i = threadIdx.x;
  if (i < 1 || i >= n - 1)
    return;
  // CHECK-DAG: // source_lines.cu:[[@LINE+1]]
  float left = (k[i] + k[i - 1]) * (u[i] - u[i - 1]);
  // CHECK-DAG: // source_lines.cu:[[@LINE+1]]
  float right = (k[i] + k[i + 1]) * (u[i + 1] - u[i]);
  // TOOL: diffuse_grad
  // TOOL: source_lines.cu:[[@LINE+1]]
  next[i] = u[i] + tanhf(right - left) / (1 + u[i] * u[i]);
}

int main() {
  float *buffers[6];
  // The last seed is too short.
  for (int i = 0; i < 6; ++i) {
    size_t bytes = (i == 5 ? 2 : 8) * sizeof(float);
    cudaMalloc(&buffers[i], bytes);
    cudaMemset(buffers[i], 0, bytes);
  }
  clad::gradient(diffuse, "u, k, next")
      .execute_kernel(1, 8, buffers[0], buffers[1], buffers[2], 8, buffers[3],
                      buffers[4], buffers[5]);
}
