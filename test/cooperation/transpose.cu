// Transpose through a padded shared tile; each thread moves several rows and
// reuses its index variables.
#include "gradcheck.h"

constexpr int TILE = 32, ROWS = 4;

__global__ void transpose(const float *in, float *out, int width, int height) {
  __shared__ float tile[TILE][TILE + 1];

  int x = blockIdx.x * TILE + threadIdx.x;
  int y = blockIdx.y * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += ROWS)
    if (x < width && y + j < height)
      tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * width + x];
  __syncthreads();

  x = blockIdx.y * TILE + threadIdx.x;
  y = blockIdx.x * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += ROWS)
    if (x < height && y + j < width)
      out[(y + j) * height + x] = tile[threadIdx.x][threadIdx.y + j];
}

int main() {
  const int width = 70, height = 37;
  dim3 block(TILE, ROWS),
      grid((width + TILE - 1) / TILE, (height + TILE - 1) / TILE);

  gradcheck::Case t("transpose");
  auto in = t.device<float>("in", width * height);
  auto out = t.device<float>("out", width * height);

  auto grad = GRADCHECK_GRADIENT(transpose, "in, out");
  return t.check(
      [&] { transpose<<<grid, block>>>(in.val, out.val, width, height); },
      [&] {
        grad.execute_kernel(grid, block, in.val, out.val, width, height, in.adj,
                            out.adj);
      });
}
