// Adjoint of matmul.cuh: d_A += d_C * B^T and d_B += A^T * d_C as two more
// tiled products, then d_C is cleared. C is not written. No atomics and nothing
// saved from the forward pass. R = 1 keeps the primal's tiling (one output per
// thread). R = 4 gives each thread a 4x4 patch in registers, a retuning that
// would speed up the primal as well. n must be a multiple of 16 * R.
#pragma once

// out += op(P) * op(Q), where op transposes when its flag is set.
template <int R, bool TransposeP, bool TransposeQ>
__global__ void matmul_accumulate(float *__restrict__ out,
                                  const float *__restrict__ P,
                                  const float *__restrict__ Q, int n) {
  constexpr int W = 16 * R;
  // R = 1 reads along k and R = 4 along the other index; each layout allows
  // 16-byte loads.
  constexpr int Rows = R == 1 ? W : 16, Pitch = (R == 1 ? 16 : W) + 4;
  __shared__ __align__(16) float p_tile[Rows][Pitch],
      q_tile[16][W + (R == 1 ? 1 : 4)];
  auto p = [&](int i, int k) -> float & {
    return R == 1 ? p_tile[i][k] : p_tile[k][i];
  };
  int tx = threadIdx.x, ty = threadIdx.y;
  int row0 = blockIdx.y * W, col0 = blockIdx.x * W;
  float sum[R][R] = {};
  for (int base = 0; base < n; base += 16) {
#pragma unroll
    for (int r = 0; r < W; r += 16) {
      if (TransposeP)
        p(r + tx, ty) = P[(base + ty) * n + row0 + r + tx];
      else
        p(r + ty, tx) = P[(row0 + r + ty) * n + base + tx];
      if (TransposeQ)
        q_tile[tx][r + ty] = Q[(col0 + r + ty) * n + base + tx];
      else
        q_tile[ty][r + tx] = Q[(base + ty) * n + col0 + r + tx];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16; k++)
#pragma unroll
      for (int i = 0; i < R; i++)
#pragma unroll
        for (int j = 0; j < R; j++)
          sum[i][j] += p(ty * R + i, k) * q_tile[k][tx * R + j];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < R; i++)
#pragma unroll
    for (int j = 0; j < R; j++)
      out[(row0 + ty * R + i) * n + col0 + tx * R + j] += sum[i][j];
}

template <int R = 1>
void matmul_by_hand(const float *A, const float *B, int n, float *d_C,
                    float *d_A, float *d_B) {
  dim3 grid(n / (16 * R), n / (16 * R)), block(16, 16);
  matmul_accumulate<R, false, true><<<grid, block>>>(d_A, d_C, B, n);
  matmul_accumulate<R, true, false><<<grid, block>>>(d_B, A, d_C, n);
  cudaMemsetAsync(d_C, 0, sizeof(float) * n * n);
}
