// Acoustic waves in three dimensions, of the eighth order in space and the
// second in time. A sponge absorbs them near the faces, and receivers record
// them in a plane.
#pragma once

#include <cmath>
#include <utility>

namespace acoustic {

constexpr int kReach = 4;

__host__ __device__ constexpr float tap(int distance) {
  constexpr float taps[] = {-205.f / 72, 8.f / 5, -1.f / 5, 8.f / 315,
                            -1.f / 560};
  return taps[distance];
}

struct Survey {
  int n, steps, source, receivers;
  const int *places;
  // The share of the wave that each cell keeps in a step.
  const float *sponge;

  size_t cells() const { return size_t(n) * n * n; }
  static dim3 block() { return {32, 4, 2}; }
  dim3 grid() const {
    unsigned inner = n - 2 * kReach;
    return {(inner + 31) / 32, (inner + 3) / 4, (inner + 1) / 2};
  }
};

// Returns whether this thread has one.
__device__ inline bool find_cell(int n, int &cell) {
  int x = blockIdx.x * blockDim.x + threadIdx.x + kReach,
      y = blockIdx.y * blockDim.y + threadIdx.y + kReach,
      z = blockIdx.z * blockDim.z + threadIdx.z + kReach;
  cell = (z * n + y) * n + x;
  return x < n - kReach && y < n - kReach && z < n - kReach;
}

__device__ inline float laplacian(const float *u, int n) {
  float sum = 3 * tap(0) * u[0];
#pragma unroll
  for (int d = 1; d <= kReach; ++d)
    sum += tap(d) *
           (u[-d] + u[d] + u[-d * n] + u[d * n] + u[-d * n * n] + u[d * n * n]);
  return sum;
}

// `other` goes from the last field to the next. `speed` is the square of the
// Courant number.
__global__ void propagate(float *other, const float *u, const float *speed,
                          const float *sponge, int n) {
  if (int i = 0; find_cell(n, i))
    other[i] = sponge[i] * (2 * u[i] - sponge[i] * other[i] +
                            speed[i] * laplacian(u + i, n));
}

__global__ void inject(float *u, int place, float amount) {
  u[place] += amount;
}

__global__ void record(float *trace, const float *u, const int *places,
                       int receivers) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r < receivers)
    trace[r] = u[places[r]];
}

// Ricker's.
inline float wavelet(int step) {
  float phase = float(step) / 10 - 2;
  return (1 - 2 * phase * phase) * std::exp(-phase * phase);
}

inline void simulate(float *traces, const float *speed, Survey s) {
  float *u = nullptr, *other = nullptr;
  for (float **field : {&u, &other}) {
    cudaMallocAsync(field, s.cells() * sizeof(float), nullptr);
    cudaMemsetAsync(*field, 0, s.cells() * sizeof(float));
  }
  for (int step = 0; step < s.steps; ++step) {
    propagate<<<s.grid(), Survey::block()>>>(other, u, speed, s.sponge, s.n);
    std::swap(u, other);
    inject<<<1, 1>>>(u, s.source, wavelet(step));
    record<<<(s.receivers + 255) / 256, 256>>>(
        traces + size_t(step) * s.receivers, u, s.places, s.receivers);
  }
  cudaFreeAsync(u, nullptr);
  cudaFreeAsync(other, nullptr);
}

} // namespace acoustic
