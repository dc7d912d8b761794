// Adjoint of nbody.cuh. Adds to d_pos, clears d_acc, does not write acc.
// Gather form: thread i handles both roles of body i (attracted and attracting)
// in one sweep, recomputing each distance once. No tape and no atomics.
#pragma once

constexpr int kNbodyAdjointTile = 128;

__global__ void nbody_adjoint(const float4 *__restrict__ pos, float softening,
                              int n, const float *__restrict__ d_acc,
                              float4 *__restrict__ d_pos) {
  __shared__ float4 bodies[kNbodyAdjointTile], seeds[kNbodyAdjointTile];
  int t = threadIdx.x, i = blockIdx.x * kNbodyAdjointTile + t;
  float4 me = pos[i], sum = {0.0f, 0.0f, 0.0f, 0.0f};
  float wx = d_acc[3 * i], wy = d_acc[3 * i + 1], wz = d_acc[3 * i + 2];
  for (int base = 0; base < n; base += kNbodyAdjointTile) {
    const float *seed = d_acc + 3 * (base + t);
    bodies[t] = pos[base + t];
    seeds[t] = make_float4(seed[0], seed[1], seed[2], 0.0f);
    __syncthreads();
#pragma unroll 16
    for (int j = 0; j < kNbodyAdjointTile; j++) {
      float4 other = bodies[j], w = seeds[j];
      float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
      float inv = rsqrtf(softening + dx * dx + dy * dy + dz * dz);
      float inv2 = inv * inv, inv3 = inv2 * inv;
      // The pair contributes (g . d) / r^3 to the seeded sum.
      float gx = other.w * wx - me.w * w.x;
      float gy = other.w * wy - me.w * w.y;
      float gz = other.w * wz - me.w * w.z;
      float radial = 3.0f * inv2 * (gx * dx + gy * dy + gz * dz);
      sum.x += inv3 * (radial * dx - gx);
      sum.y += inv3 * (radial * dy - gy);
      sum.z += inv3 * (radial * dz - gz);
      sum.w -= inv3 * (w.x * dx + w.y * dy + w.z * dz);
    }
    __syncthreads();
  }
  float4 old = d_pos[i];
  d_pos[i] =
      make_float4(old.x + sum.x, old.y + sum.y, old.z + sum.z, old.w + sum.w);
}

inline void nbody_by_hand(const float *pos, float softening, int n,
                          float *d_acc, float *d_pos) {
  nbody_adjoint<<<n / kNbodyAdjointTile, kNbodyAdjointTile>>>(
      reinterpret_cast<const float4 *>(pos), softening, n, d_acc,
      reinterpret_cast<float4 *>(d_pos));
  cudaMemsetAsync(d_acc, 0, sizeof(float) * 3 * n);
}
