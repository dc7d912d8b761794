// Static 2D shared tile with a halo, loaded by the edge threads: one
// Perona-Malik smoothing step.
#include "gradcheck.h"

#define TILE_X 16
#define TILE_Y 8

__device__ double flux(double d, double k) { return d / (1.0 + k * d * d); }

__global__ void smooth(const double *in, double k, double *out, int w, int h) {
  __shared__ double tile[TILE_Y + 2][TILE_X + 2];
  int x = blockIdx.x * TILE_X + threadIdx.x,
      y = blockIdx.y * TILE_Y + threadIdx.y;
  int tx = threadIdx.x + 1, ty = threadIdx.y + 1;
  bool inside = x < w && y < h;

  tile[ty][tx] = inside ? in[y * w + x] : 0.0;
  if (threadIdx.x == 0) {
    tile[ty][0] = (x > 0 && y < h) ? in[y * w + x - 1] : 0.0;
    tile[ty][TILE_X + 1] =
        (x + TILE_X < w && y < h) ? in[y * w + x + TILE_X] : 0.0;
  }
  if (threadIdx.y == 0) {
    tile[0][tx] = (y > 0 && x < w) ? in[(y - 1) * w + x] : 0.0;
    tile[TILE_Y + 1][tx] =
        (y + TILE_Y < h && x < w) ? in[(y + TILE_Y) * w + x] : 0.0;
  }
  __syncthreads();

  if (inside) {
    double c = tile[ty][tx];
    out[y * w + x] =
        c +
        0.2 * (flux(tile[ty][tx - 1] - c, k) + flux(tile[ty][tx + 1] - c, k) +
               flux(tile[ty - 1][tx] - c, k) + flux(tile[ty + 1][tx] - c, k));
  }
}

int main() {
  const int w = 41, h = 19;
  dim3 block(TILE_X, TILE_Y),
      grid((w + TILE_X - 1) / TILE_X, (h + TILE_Y - 1) / TILE_Y);

  gradcheck::Case t("halo_stencil");
  auto in = t.device<double>("in", w * h);
  auto k = t.byValue<double>("k", 1, 2);
  auto out = t.device<double>("out", w * h);

  auto grad = GRADCHECK_GRADIENT(smooth, "in, k, out");
  return t.check(
      [&] { smooth<<<grid, block>>>(in.val, *k.val, out.val, w, h); },
      [&] {
        grad.execute_kernel(grid, block, in.val, *k.val, out.val, w, h, in.adj,
                            k.adj, out.adj);
      });
}
