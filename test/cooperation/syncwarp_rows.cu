// One warp per row, exchanging through its own slice of shared memory with
// __syncwarp only; row lengths differ.
#include "gradcheck.h"

constexpr int WARPS = 3;

__global__ void row_norms(const double *values, const int *row_start,
                          double *norms, int rows) {
  __shared__ double scratch[WARPS][32];
  int warp = threadIdx.x >> 5, lane = threadIdx.x & 31,
      row = blockIdx.x * WARPS + warp;
  if (row >= rows)
    return;

  double *mine = scratch[warp];
  mine[lane] = 0;
  for (int j = row_start[row] + lane; j < row_start[row + 1]; j += 32)
    mine[lane] += values[j] * values[j];
  __syncwarp();
  for (int step = 16; step > 0; step >>= 1) {
    double other = mine[lane ^ step];
    __syncwarp();
    mine[lane] += other;
    __syncwarp();
  }
  if (lane == 0)
    norms[row] = sqrt(mine[0]);
}

int main() {
  const int rows = 11;
  dim3 block(32 * WARPS), grid((rows + WARPS - 1) / WARPS);

  gradcheck::Case t("syncwarp_rows");
  std::vector<int> starts(rows + 1, 0);
  for (int r = 0; r < rows; r++)
    starts[r + 1] = starts[r] + 1 + t.below(100);
  int *row_start = t.passive(starts);
  auto values = t.device<double>("values", starts[rows]);
  auto norms = t.device<double>("norms", rows);

  auto grad = GRADCHECK_GRADIENT(row_norms, "values, norms");
  return t.check(
      [&] {
        row_norms<<<grid, block>>>(values.val, row_start, norms.val, rows);
      },
      [&] {
        grad.execute_kernel(grid, block, values.val, row_start, norms.val, rows,
                            values.adj, norms.adj);
      });
}
