// Lambdas inside a kernel: captures by value and by reference, one handed to a
// function template.
#include "gradcheck.h"

template <class F>
__device__ double simpson(F f, double a, double b, int intervals) {
  double h = (b - a) / intervals, sum = f(a) + f(b);
  for (int k = 1; k < intervals; ++k)
    sum += (k % 2 ? 4 : 2) * f(a + k * h);
  return sum * h / 3;
}

__global__ void line_flux(const double *centre, const double *width,
                          double cutoff, double *flux, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;

  double w = width[i];
  auto profile = [=](double x) {
    double z = (x - centre[i]) / w;
    return exp(-0.5 * z * z);
  };
  w *= 2; // The lambda above keeps the old width.

  double total = 0;
  auto add_band = [&](double lo, double hi) {
    total += simpson(profile, lo, hi, 6) / w;
  };
  add_band(-cutoff, 0.0);
  w += total;
  add_band(0.0, cutoff);
  flux[i] = total;
}

int main() {
  const int n = 210;
  dim3 block(64), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("lambdas");
  auto centre = t.device<double>("centre", n);
  auto width = t.device<double>("width", n, 0.4, 1);
  auto cutoff = t.byValue<double>("cutoff", 1, 1.5);
  auto flux = t.device<double>("flux", n);

  auto grad = GRADCHECK_GRADIENT(line_flux, "centre, width, cutoff, flux");
  return t.check(
      [&] {
        line_flux<<<grid, block>>>(centre.val, width.val, *cutoff.val, flux.val,
                                   n);
      },
      [&] {
        grad.execute_kernel(grid, block, centre.val, width.val, *cutoff.val,
                            flux.val, n, centre.adj, width.adj, cutoff.adj,
                            flux.adj);
      });
}
