// Double-precision library calls: norm3d, atan2, acos, sincos, rsqrt, fma,
// fmin, fmax, erf, pow of a negative base.
#include "gradcheck.h"

__global__ void antenna_gain(const double *xyz, double sharpness, double *gain,
                             int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;

  double x = xyz[3 * i], y = xyz[3 * i + 1], z = xyz[3 * i + 2];
  double r = norm3d(x, y, z), azimuth = atan2(y, x), polar = acos(z / r);
  double s, c;
  sincos(3 * azimuth, &s, &c);
  double lobe = pow(fmax(c, 0.1), sharpness) + pow(s, 2.0) + pow(z, 3);
  double window = fmin(erf(polar), 0.98);
  gain[i] = fma(lobe, window, log1p(r)) * rsqrt(1 + r * r);
}

int main() {
  const int n = 345;
  dim3 block(128), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("math_double");
  auto xyz = t.device<double>("xyz", 3 * n, -2, 2);
  auto sharpness = t.byValue<double>("sharpness", 1.5, 2.5);
  auto gain = t.device<double>("gain", n);

  auto grad = GRADCHECK_GRADIENT(antenna_gain, "xyz, sharpness, gain");
  return t.check(
      [&] {
        antenna_gain<<<grid, block>>>(xyz.val, *sharpness.val, gain.val, n);
      },
      [&] {
        grad.execute_kernel(grid, block, xyz.val, *sharpness.val, gain.val, n,
                            xyz.adj, sharpness.adj, gain.adj);
      });
}
