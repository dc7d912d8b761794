#ifndef DEVICE_CUH
#define DEVICE_CUH

// Each file has its own.
static __constant__ double bias;

inline __device__ double raised(double x) {
  double product = 1;
  for (int i = 0; i < POWER; ++i)
    product *= x;
  return product + bias;
}

__global__ void fill(double *cell);

#endif
