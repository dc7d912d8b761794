// 3D grid, seven-point stencil through an index macro, early returns for
// outside and boundary cells.
#include "gradcheck.h"

#define AT(i, j, k) (((k) * ny + (j)) * nx + (i))

__global__ void diffuse(const double *u, const double *kappa, double *next,
                        int nx, int ny, int nz) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int j = blockIdx.y * blockDim.y + threadIdx.y;
  int k = blockIdx.z * blockDim.z + threadIdx.z;
  if (i >= nx || j >= ny || k >= nz)
    return;

  if (i == 0 || j == 0 || k == 0 || i == nx - 1 || j == ny - 1 || k == nz - 1) {
    next[AT(i, j, k)] = u[AT(i, j, k)];
    return;
  }
  double c = u[AT(i, j, k)];
  double lap = u[AT(i - 1, j, k)] + u[AT(i + 1, j, k)] + u[AT(i, j - 1, k)] +
               u[AT(i, j + 1, k)] + u[AT(i, j, k - 1)] + u[AT(i, j, k + 1)] -
               6.0 * c;
  next[AT(i, j, k)] = c + kappa[AT(i, j, k)] * (1.0 + c * c) * lap;
}

int main() {
  const int nx = 13, ny = 9, nz = 7, n = nx * ny * nz;
  dim3 block(8, 4, 2), grid(2, 3, 4);

  gradcheck::Case t("diffusion_3d");
  auto u = t.device<double>("u", n);
  auto kappa = t.device<double>("kappa", n, 0.05, 0.15);
  auto next = t.device<double>("next", n);

  auto grad = GRADCHECK_GRADIENT(diffuse, "u, kappa, next");
  return t.check(
      [&] { diffuse<<<grid, block>>>(u.val, kappa.val, next.val, nx, ny, nz); },
      [&] {
        grad.execute_kernel(grid, block, u.val, kappa.val, next.val, nx, ny, nz,
                            u.adj, kappa.adj, next.adj);
      });
}
