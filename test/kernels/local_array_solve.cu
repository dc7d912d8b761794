// Local 1D and 2D arrays overwritten in place: batched 4x4 Gaussian elimination
// with pivoting.
#include "gradcheck.h"

constexpr int N = 4;

__global__ void solve_batched(const double *matrices, const double *rhs,
                              double *solutions, int batch) {
  int b = blockIdx.x * blockDim.x + threadIdx.x;
  if (b >= batch)
    return;

  double A[N][N + 1];
  for (int r = 0; r < N; r++) {
    for (int c = 0; c < N; c++)
      A[r][c] = matrices[(b * N + r) * N + c] + ((r + b) % N == c ? 4.0 : 0.0);
    A[r][N] = rhs[b * N + r];
  }
  for (int c = 0; c < N; c++) {
    int pivot = c;
    for (int r = c + 1; r < N; r++)
      if (fabs(A[r][c]) > fabs(A[pivot][c]))
        pivot = r;
    for (int k = c; k <= N; k++) {
      double tmp = A[c][k];
      A[c][k] = A[pivot][k];
      A[pivot][k] = tmp;
    }
    for (int r = c + 1; r < N; r++) {
      double f = A[r][c] / A[c][c];
      for (int k = c; k <= N; k++)
        A[r][k] -= f * A[c][k];
    }
  }
  double x[N] = {0};
  for (int r = N - 1; r >= 0; r--) {
    x[r] = A[r][N];
    for (int c = r + 1; c < N; c++)
      x[r] -= A[r][c] * x[c];
    x[r] /= A[r][r];
  }
#pragma unroll
  for (int r = 0; r < N; r++)
    solutions[b * N + r] = x[r];
}

int main() {
  const int batch = 83;
  dim3 block(32), grid((batch + block.x - 1) / block.x);

  gradcheck::Case t("local_array_solve");
  auto matrices = t.device<double>("matrices", batch * N * N);
  auto rhs = t.device<double>("rhs", batch * N, -3, 3);
  auto solutions = t.device<double>("solutions", batch * N);

  auto grad = GRADCHECK_GRADIENT(solve_batched, "matrices, rhs, solutions");
  return t.check(
      [&] {
        solve_batched<<<grid, block>>>(matrices.val, rhs.val, solutions.val,
                                       batch);
      },
      [&] {
        grad.execute_kernel(grid, block, matrices.val, rhs.val, solutions.val,
                            batch, matrices.adj, rhs.adj, solutions.adj);
      });
}
