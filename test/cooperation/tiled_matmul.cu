// Tiled float GEMM: two shared tiles overwritten on every trip of the K loop,
// ragged edges, C = alpha*A*B + beta*C.
#include "gradcheck.h"

constexpr int TILE = 16;

__global__ void gemm(int M, int N, int K, float alpha, const float *A,
                     const float *B, float beta, float *C) {
  __shared__ float As[TILE][TILE];
  __shared__ float Bs[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;

  float acc = 0.f;
  for (int k0 = 0; k0 < K; k0 += TILE) {
    As[ty][tx] = (row < M && k0 + tx < K) ? A[row * K + k0 + tx] : 0.f;
    Bs[ty][tx] = (col < N && k0 + ty < K) ? B[(k0 + ty) * N + col] : 0.f;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE; ++k)
      acc += As[ty][k] * Bs[k][tx];
    __syncthreads();
  }
  if (row < M && col < N)
    C[row * N + col] = alpha * acc + beta * C[row * N + col];
}

int main() {
  const int M = 21, N = 35, K = 37;
  dim3 block(TILE, TILE), grid((N + TILE - 1) / TILE, (M + TILE - 1) / TILE);

  gradcheck::Case t("tiled_matmul");
  auto alpha = t.byValue<float>("alpha", 0.5, 1);
  auto A = t.device<float>("A", M * K);
  auto B = t.device<float>("B", K * N);
  auto beta = t.byValue<float>("beta", 0.3, 0.6);
  auto C = t.device<float>("C", M * N);

  auto grad = GRADCHECK_GRADIENT(gemm, "alpha, A, B, beta, C");
  return t.check(
      [&] {
        gemm<<<grid, block>>>(M, N, K, *alpha.val, A.val, B.val, *beta.val,
                              C.val);
      },
      [&] {
        grad.execute_kernel(grid, block, M, N, K, *alpha.val, A.val, B.val,
                            *beta.val, C.val, alpha.adj, A.adj, B.adj, beta.adj,
                            C.adj);
      });
}
