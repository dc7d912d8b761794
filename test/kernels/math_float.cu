// Single-precision intrinsics: __expf, __logf, __fdividef, rsqrtf, sincosf,
// fmaf, powf, erff, tanhf.
#include "gradcheck.h"

__global__ void features(const float *x, const float *scale, float *out,
                         int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;

  float v = x[i], a = scale[i], s, c;
  sincosf(a * v, &s, &c);
  out[i] = 0.5f * v * (1.f + erff(v * 0.70710678f));
  out[n + i] = v * tanhf(__logf(1.f + __expf(v)));
  out[2 * n + i] = fmaf(s, a, c) * rsqrtf(fmaf(v, v, 1.f));
  out[3 * n + i] = __fdividef(powf(a, v), 1.f + a);
}

int main() {
  const int n = 270;
  dim3 block(64), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("math_float");
  auto x = t.device<float>("x", n, -1.5, 1.5);
  auto scale = t.device<float>("scale", n, 0.8, 1.5);
  auto out = t.device<float>("out", 4 * n);

  auto grad = GRADCHECK_GRADIENT(features, "x, scale, out");
  return t.check(
      [&] { features<<<grid, block>>>(x.val, scale.val, out.val, n); },
      [&] {
        grad.execute_kernel(grid, block, x.val, scale.val, out.val, n, x.adj,
                            scale.adj, out.adj);
      });
}
