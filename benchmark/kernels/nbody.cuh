// All-pairs softened gravity; each block stages a tile of bodies in shared
// memory. pos holds x, y, z, mass for each body; acc holds three components for
// each body.
//
// Size: n = 32768 floats (a multiple of the tile), all of pos uniform in [0.1,
// 1], softening = 0.01.
//
// Launch: <<<n / NBODY_TILE, NBODY_TILE>>>.
//
// Differentiate acc with respect to pos (positions and masses).
#pragma once

#define NBODY_TILE 128

__global__ void nbody(float *__restrict__ acc, const float *__restrict__ pos,
                      float softening, int n) {
  __shared__ float tile[4 * NBODY_TILE];
  int t = threadIdx.x;
  int i = blockIdx.x * NBODY_TILE + t;
  float x = pos[4 * i], y = pos[4 * i + 1], z = pos[4 * i + 2];
  float ax = 0.0f, ay = 0.0f, az = 0.0f;
  for (int base = 0; base < n; base += NBODY_TILE) {
    for (int c = 0; c < 4; c++)
      tile[4 * t + c] = pos[4 * (base + t) + c];
    __syncthreads();
    for (int j = 0; j < NBODY_TILE; j++) {
      float dx = tile[4 * j] - x;
      float dy = tile[4 * j + 1] - y;
      float dz = tile[4 * j + 2] - z;
      float inv = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
      float s = tile[4 * j + 3] * inv * inv * inv;
      ax += dx * s;
      ay += dy * s;
      az += dz * s;
    }
    __syncthreads();
  }
  acc[3 * i] = ax;
  acc[3 * i + 1] = ay;
  acc[3 * i + 2] = az;
}
