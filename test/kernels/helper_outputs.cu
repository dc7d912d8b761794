// Device helpers with reference and pointer outputs, given locals on one call
// and global cells on the next.
#include "gradcheck.h"

__device__ bool givens(double a, double b, double *c, double *s) {
  double r = sqrt(a * a + b * b);
  if (r < 0.25)
    return false;
  *c = a / r;
  *s = b / r;
  return true;
}

__device__ void rotate(double &x, double &y, double c, double s) {
  double t = c * x + s * y;
  y = c * y - s * x;
  x = t;
}

__device__ void add_square(double *total, const double &v) { *total += v * v; }

__global__ void apply_rotations(const double *a, const double *b, double *xy,
                                double *energy, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  double c, s;
  if (givens(a[i], b[i], &c, &s)) {
    double u = a[i] + 1, v = b[i] * b[i];
    rotate(u, v, c, s);
    rotate(xy[2 * i], xy[2 * i + 1], c, s);
    rotate(xy[2 * i], v, s, u);
    add_square(&u, v);
    add_square(&energy[i], u);
  }
  add_square(energy + i, xy[2 * i]);
}

int main() {
  const int n = 411;
  dim3 block(128), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("helper_outputs");
  auto a = t.device<double>("a", n);
  auto b = t.device<double>("b", n);
  auto xy = t.device<double>("xy", 2 * n);
  auto energy = t.device<double>("energy", n);

  auto grad = GRADCHECK_GRADIENT(apply_rotations, "a, b, xy, energy");
  return t.check(
      [&] {
        apply_rotations<<<grid, block>>>(a.val, b.val, xy.val, energy.val, n);
      },
      [&] {
        grad.execute_kernel(grid, block, a.val, b.val, xy.val, energy.val, n,
                            a.adj, b.adj, xy.adj, energy.adj);
      });
}
