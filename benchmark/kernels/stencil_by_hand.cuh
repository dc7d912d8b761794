// Adjoint of stencil.cuh. Adds to d_in, clears the interior of d_out, does not
// write out. Gather form: each point collects from the interior points that
// read it, so there are no atomics. Neighbours still need d_out during that
// pass, so a second launch clears it.
#pragma once

__device__ inline bool stencil_inside(int i, int n) {
  return i > 0 && i < n - 1;
}

__global__ void stencil_adjoint(double c0, double c1, int nx, int ny, int nz,
                                const double *__restrict__ d_out,
                                double *__restrict__ d_in) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x >= nx || y >= ny || z >= nz)
    return;
  int i = (z * ny + y) * nx + x;
  bool ix = stencil_inside(x, nx), iy = stencil_inside(y, ny),
       iz = stencil_inside(z, nz);
  double old = d_in[i];
  double centre = ix && iy && iz ? d_out[i] : 0.0;
  double west = stencil_inside(x - 1, nx) && iy && iz ? d_out[i - 1] : 0.0;
  double east = stencil_inside(x + 1, nx) && iy && iz ? d_out[i + 1] : 0.0;
  double south = ix && stencil_inside(y - 1, ny) && iz ? d_out[i - nx] : 0.0;
  double north = ix && stencil_inside(y + 1, ny) && iz ? d_out[i + nx] : 0.0;
  double below =
      ix && iy && stencil_inside(z - 1, nz) ? d_out[i - nx * ny] : 0.0;
  double above =
      ix && iy && stencil_inside(z + 1, nz) ? d_out[i + nx * ny] : 0.0;
  d_in[i] =
      old + c0 * centre + c1 * (west + east + south + north + below + above);
}

// One block per interior row.
__global__ void stencil_clear_interior(double *d_out, int nx, int ny) {
  double *row = d_out + ((blockIdx.y + 1) * ny + blockIdx.x + 1) * nx;
  for (int x = threadIdx.x; x < nx - 1; x += blockDim.x)
    if (x > 0)
      row[x] = 0.0;
}

inline void stencil_by_hand(double c0, double c1, int nx, int ny, int nz,
                            double *d_out, double *d_in) {
  dim3 block(64, 2, 2), grid((nx + 63) / 64, (ny + 1) / 2, (nz + 1) / 2);
  stencil_adjoint<<<grid, block>>>(c0, c1, nx, ny, nz, d_out, d_in);
  stencil_clear_interior<<<dim3(ny - 2, nz - 2), 128>>>(d_out, nx, ny);
}
