// CSR matrix-vector product: gather through an index array with repeats, rows
// stored through a permutation.
#include "gradcheck.h"

__global__ void spmv(int rows, const int *row_start, const int *col,
                     const int *row_of, const double *values, const double *x,
                     double *y) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r < rows) {
    double sum = 0;
    for (int j = row_start[r]; j < row_start[r + 1]; j++)
      sum += values[j] * x[col[j]];
    y[row_of[r]] = sum;
  }
}

int main() {
  const int rows = 301, cols = 47;
  dim3 block(64), grid((rows + block.x - 1) / block.x);

  gradcheck::Case t("gather_spmv");
  std::vector<int> starts(rows + 1, 0);
  for (int r = 0; r < rows; r++)
    starts[r + 1] = starts[r] + t.below(9); // Some rows are empty.
  const int nnz = starts[rows];
  int *row_start = t.passive(starts);
  int *col = t.passive(t.random<int>(nnz, 0, cols));
  int *row_of = t.passive(t.permutation(rows));
  auto values = t.device<double>("values", nnz);
  auto x = t.device<double>("x", cols);
  auto y = t.device<double>("y", rows);

  auto grad = GRADCHECK_GRADIENT(spmv, "values, x, y");
  return t.check(
      [&] {
        spmv<<<grid, block>>>(rows, row_start, col, row_of, values.val, x.val,
                              y.val);
      },
      [&] {
        grad.execute_kernel(grid, block, rows, row_start, col, row_of,
                            values.val, x.val, y.val, values.adj, x.adj, y.adj);
      });
}
