// float4 loads and stores through reinterpret_cast, float2 arithmetic and a
// scalar tail: rotary embedding.
#include "gradcheck.h"

__device__ float2 cmul(float2 a, float2 b) {
  return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

__global__ void rotary(const float *x, const float2 *phase, float *y, int n,
                       int phases) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n / 4) {
    float4 v = reinterpret_cast<const float4 *>(x)[i];
    float2 lo = cmul(make_float2(v.x, v.y), phase[(2 * i) % phases]);
    float2 hi = cmul({v.z, v.w}, phase[(2 * i + 1) % phases]);
    reinterpret_cast<float4 *>(y)[i] = make_float4(lo.x, lo.y, hi.x, hi.y);
  }
  if (i < n % 4)
    y[n - 1 - i] = x[n - 1 - i];
}

int main() {
  const int n = 1003, phases = 13;
  dim3 block(96), grid((n / 4 + block.x - 1) / block.x);

  gradcheck::Case t("vector_loads");
  auto x = t.device<float>("x", n);
  auto phase = t.device<float2, float>("phase", phases);
  auto y = t.device<float>("y", n);

  auto grad = GRADCHECK_GRADIENT(rotary, "x, phase, y");
  return t.check(
      [&] { rotary<<<grid, block>>>(x.val, phase.val, y.val, n, phases); },
      [&] {
        grad.execute_kernel(grid, block, x.val, phase.val, y.val, n, phases,
                            x.adj, phase.adj, y.adj);
      });
}
