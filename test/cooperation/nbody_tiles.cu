// All-pairs gravity over tiles of float4 bodies in dynamic shared memory, each
// tile read by every thread.
#include "gradcheck.h"

__device__ float3 interact(float4 me, float4 other, float3 acc,
                           float softening) {
  float3 r = {other.x - me.x, other.y - me.y, other.z - me.z};
  float inv = rsqrtf(r.x * r.x + r.y * r.y + r.z * r.z + softening);
  float s = other.w * inv * inv * inv;
  acc.x += r.x * s;
  acc.y += r.y * s;
  acc.z += r.z * s;
  return acc;
}

__global__ void accelerations(const float4 *bodies, float softening,
                              float3 *accel, int n) {
  extern __shared__ float4 tile[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 me = i < n ? bodies[i] : make_float4(0, 0, 0, 0);
  float3 acc = {0.f, 0.f, 0.f};

  for (int start = 0; start < n; start += blockDim.x) {
    if (start + threadIdx.x < n)
      tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    int count = min((int)blockDim.x, n - start);
    for (int j = 0; j < count; j++)
      acc = interact(me, tile[j], acc, softening);
    __syncthreads();
  }
  if (i < n)
    accel[i] = acc;
}

int main() {
  const int n = 75;
  dim3 block(32), grid((n + block.x - 1) / block.x);
  size_t smem = block.x * sizeof(float4);
  cudaStream_t stream = nullptr;

  gradcheck::Case t("nbody_tiles");
  auto bodies = t.device<float4, float>("bodies", n, 0.2, 3);
  auto softening = t.byValue<float>("softening", 1.5, 2);
  auto accel = t.device<float3, float>("accel", n);

  auto grad = GRADCHECK_GRADIENT(accelerations, "bodies, softening, accel");
  return t.check(
      [&] {
        accelerations<<<grid, block, smem, stream>>>(bodies.val, *softening.val,
                                                     accel.val, n);
      },
      [&] {
        grad.execute_kernel(grid, block, smem, stream, bodies.val,
                            *softening.val, accel.val, n, bodies.adj,
                            softening.adj, accel.adj);
      });
}
