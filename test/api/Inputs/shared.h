#include "clad/Differentiator/Differentiator.h"

#ifdef __CUDA__
template <class T> __global__ void cube(T *v) { *v *= *v * *v; }

inline double slopeOfCube(double at) {
  double cells[] = {at, 1}, *device;
  cudaMalloc(&device, sizeof cells);
  cudaMemcpy(device, cells, sizeof cells, cudaMemcpyHostToDevice);
  clad::gradient(cube<double>).execute_kernel(1, 1, device, device + 1);
  cudaMemcpy(cells, device, sizeof cells, cudaMemcpyDeviceToHost);
  cudaFree(device);
  return cells[1];
}
#else
inline double cube(double v) { return v * v * v; }

inline double slopeOfCube(double at) {
  double slope = 0;
  clad::gradient(cube).execute(at, &slope);
  return slope;
}
#endif
