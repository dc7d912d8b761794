// C = A * B for square row-major matrices, through 16x16 tiles in shared
// memory.
//
// Size: n = 2048 floats (n is a multiple of 16), entries uniform in [-1, 1].
//
// Launch: <<<dim3(n / 16, n / 16), dim3(16, 16)>>>.
//
// Differentiate C with respect to A and B.
#pragma once

#define MATMUL_TILE 16

__global__ void matmul(float *__restrict__ C, const float *__restrict__ A,
                       const float *__restrict__ B, int n) {
  __shared__ float a[MATMUL_TILE][MATMUL_TILE];
  __shared__ float b[MATMUL_TILE][MATMUL_TILE];
  int tx = threadIdx.x;
  int ty = threadIdx.y;
  int row = blockIdx.y * MATMUL_TILE + ty;
  int col = blockIdx.x * MATMUL_TILE + tx;
  float sum = 0.0f;
  for (int base = 0; base < n; base += MATMUL_TILE) {
    a[ty][tx] = A[row * n + base + tx];
    b[ty][tx] = B[(base + ty) * n + col];
    __syncthreads();
    for (int k = 0; k < MATMUL_TILE; k++)
      sum += a[ty][k] * b[k][tx];
    __syncthreads();
  }
  C[row * n + col] = sum;
}
