// Recursive device functions: a doubly recursive Bezier evaluation of
// per-thread degree, and integer powers.
#include "gradcheck.h"

__device__ double bezier(const double *control, int degree, double u) {
  if (degree == 0)
    return control[0];
  return (1 - u) * bezier(control, degree - 1, u) +
         u * bezier(control + 1, degree - 1, u);
}

__device__ double ipow(double x, int e) {
  if (e == 0)
    return 1.0;
  double half = ipow(x, e / 2);
  return e % 2 ? half * half * x : half * half;
}

__global__ void eval_curves(const double *control, const double *u, double *out,
                            int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = bezier(control + i % 7, 1 + i % 4, ipow(u[i], 1 + i % 5));
}

int main() {
  const int n = 150;
  dim3 block(64), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("recursion");
  t.cuda(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  auto control = t.device<double>("control", 11);
  auto u = t.device<double>("u", n, 0.3, 1);
  auto out = t.device<double>("out", n);

  auto grad = GRADCHECK_GRADIENT(eval_curves, "control, u, out");
  return t.check(
      [&] { eval_curves<<<grid, block>>>(control.val, u.val, out.val, n); },
      [&] {
        grad.execute_kernel(grid, block, control.val, u.val, out.val, n,
                            control.adj, u.adj, out.adj);
      });
}
