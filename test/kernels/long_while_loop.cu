// Data-dependent while loop: each thread flies a projectile to the ground in
// about 500 to 4000 steps.
#include "gradcheck.h"

__global__ void landing_point(const double *speed, const double *angle,
                              double drag, double *range, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;

  const double dt = 1e-3, g = 9.81;
  double x = 0, y = 1, x_old = x, y_old = y;
  double vx = speed[i] * cos(angle[i]), vy = speed[i] * sin(angle[i]);
  while (y > 0) {
    double friction = drag * sqrt(vx * vx + vy * vy);
    vx -= dt * friction * vx;
    vy -= dt * (friction * vy + g);
    x_old = x;
    y_old = y;
    x += dt * vx;
    y += dt * vy;
  }
  range[i] = x_old + (x - x_old) * y_old / (y_old - y);
}

int main() {
  const int n = 75;
  dim3 block(32), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("long_while_loop");
  auto speed = t.device<double>("speed", n, 2, 25);
  auto angle = t.device<double>("angle", n, 0.1, 1.3);
  auto drag = t.byValue<double>("drag", 0.02, 0.03);
  auto range = t.device<double>("range", n);

  auto grad = GRADCHECK_GRADIENT(landing_point, "speed, angle, drag, range");
  return t.check(
      [&] {
        landing_point<<<grid, block>>>(speed.val, angle.val, *drag.val,
                                       range.val, n);
      },
      [&] {
        grad.execute_kernel(grid, block, speed.val, angle.val, *drag.val,
                            range.val, n, speed.adj, angle.adj, drag.adj,
                            range.adj);
      });
}
