// Seven-point stencil on the interior of a 3D grid; the boundary of out is left
// alone.
//
// Size: nx = ny = 512, nz = 256 doubles (x fastest), c0 = 0.4, c1 = 0.1.
//
// Launch: block (64, 2, 2), one thread per grid point.
//
// Differentiate out with respect to in.
#pragma once

__global__ void stencil(double *__restrict__ out, const double *__restrict__ in,
                        double c0, double c1, int nx, int ny, int nz) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1 && z > 0 && z < nz - 1) {
    int i = (z * ny + y) * nx + x;
    out[i] = c0 * in[i] + c1 * (in[i - 1] + in[i + 1] + in[i - nx] +
                                in[i + nx] + in[i - nx * ny] + in[i + nx * ny]);
  }
}
