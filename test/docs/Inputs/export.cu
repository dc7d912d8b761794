#include "export/scale_grad.cu"

#include "clad/Differentiator/LoadedGradient.h"

#include "export.top"

// This is only compiled; test/export/nvrtc.test runs the like.
cudaError_t load(const char *ptx, dim3 grid, dim3 block, cudaStream_t stream,
                 float *y, float *x, float *d_y, float *d_x, float *d_s) {
  cudaLibrary_t library;
#include "export.run-time-compilation"
  return status;
}

int main() {
  float *v;
  cudaMallocManaged(&v, 5 * sizeof(float));
  v[0] = v[3] = v[4] = 0, v[1] = 3, v[2] = 1;
  return scale_grad(1, 1, v, v + 1, 2, v + 2, v + 3, v + 4) ||
         cudaDeviceSynchronize() || v[3] != 2 || v[4] != 3;
}
