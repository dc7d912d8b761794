// The less usual forms of cooperative groups.
// RUN: %cladxx -O1 %s -o %t
// RUN: %run %t
#include "Inputs/map.h"

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

// The affine map t -> a * t + b. Composition is not commutative.
struct Affine {
  double a, b;
};

__global__ void functors(const double *x, double *y) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  auto tile = cg::tiled_partition<4>(warp);
  int i = cell();
  double v = x[i], bias = 0.1 * x[i];
  Affine map = cg::inclusive_scan(tile, Affine{v, 1}, [](Affine f, Affine g) {
    return Affine{f.a * g.a, f.a * g.b + f.b};
  });
  double product =
      cg::reduce(tile, v, [&](auto a, const auto &b) { return a * b + bias; });
  y[i] =
      map.b + tile.shfl_xor(map, 1).a + product * tile.meta_group_rank() +
      cg::exclusive_scan(tile, v * v) * cg::reduce(tile, i, cg::less<int>()) +
      v * (tile.ballot(i % 3) + tile.any(i == 5) + tile.match_any(i / 2));
}

// The group's kind is known only at run time.
__device__ double sumOf(cg::thread_group group, double *cells, double v) {
  int rank = group.thread_rank();
  for (int half = group.size() / 2; half > 0; half /= 2) {
    cells[rank] = v;
    group.sync();
    if (rank < half)
      v += cells[rank + half];
    group.sync();
  }
  return v;
}
__global__ void genericGroups(const double *x, double *y) {
  __shared__ double cells[32];
  cg::thread_block block = cg::this_thread_block();
  int i = cell();
  double whole = sumOf(block, cells, x[i] * x[i]);
  y[i] = whole * sumOf(cg::tiled_partition(block, 8),
                       cells + threadIdx.x / 8 * 8, x[i]);
}

__global__ void coalesced(const double *x, double *y) {
  int i = cell();
  cg::coalesced_group group = cg::coalesced_threads();
  y[i] = group.shfl(x[i], 0) * cg::reduce(group, x[i], cg::plus<double>());
}

int main() {
  CHECK_MAP(double, coalesced, 5);
  CHECK_MAP(double, functors, 32);
  CHECK_MAP(double, genericGroups, 32);
}
