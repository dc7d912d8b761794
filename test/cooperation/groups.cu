// Cooperative groups: scans, reductions, tile shuffles and the grid's barrier.
#include "kernelcheck.h"
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
using namespace gradcheck;
namespace cg = cooperative_groups;

constexpr int BLOCK = 64, N = 2 * BLOCK;

__global__ void scans(const double *x, double *y) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  auto eight = cg::tiled_partition<8>(warp);
  int i = blockIdx.x * BLOCK + threadIdx.x;
  double product = cg::inclusive_scan(eight, 1 + 0.5 * x[i],
                                      [](double a, double b) { return a * b; });
  y[i] = product * cg::inclusive_scan(warp, x[i]) +
         sin(cg::exclusive_scan(eight, x[i] * x[i]));
}

__global__ void tiles(const double *x, double *y) {
  __shared__ double s[BLOCK];
  auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  double v = x[i];
  s[t] = v * cg::reduce(tile, v, cg::greater<double>());
  tile.sync();
  v = s[t ^ 5] * tile.shfl(v, 3) + tile.shfl_up(v, 2) * tile.shfl_xor(v, 9);
  double2 pair = tile.shfl_down(make_double2(v, x[i]), 1);
  if (tile.any(x[i] > 0.9))
    pair.x *= cg::reduce(tile, x[i], cg::less<double>());
  y[i] = pair.x * pair.y;
}

// Each step reads what other blocks wrote in the step before.
__global__ void across_the_grid(double *x, double *y) {
  cg::grid_group grid = cg::this_grid();
  int i = grid.thread_rank(), n = grid.size();
  for (int step = 0; step < 3; ++step) {
    y[i] = x[i] * cos(x[(i + BLOCK + step) % n]);
    grid.sync();
    x[i] += sin(y[n - 1 - i]);
    cg::sync(grid);
  }
}

#define CHECK_MAP(kernel, cooperative)                                         \
  {                                                                            \
    Case t(#kernel);                                                           \
    auto x = t.device<double>("x", N), y = t.device<double>("y", N);           \
    CHECK_KERNEL(t, kernel, "x, y", {2, BLOCK, 0, cooperative}, x, y);         \
  }

int main() {
  CHECK_MAP(scans, false);
  CHECK_MAP(tiles, false);
  CHECK_MAP(across_the_grid, true);
}
