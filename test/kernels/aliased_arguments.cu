// An out-of-place kernel called in place: one buffer, and one adjoint, passed
// as two arguments.
#include "gradcheck.h"

__global__ void gated_product(const double *a, const double *gate, double *out,
                              int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    out[i] = a[i] * a[i] / (1.0 + exp(-gate[i]));
  }
}

int main() {
  const int n = 523;
  dim3 block(64), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("aliased_arguments");
  auto x = t.device<double>("x", n, -2, 2);
  auto gate = t.device<double>("gate", n, -2, 2);

  auto grad = GRADCHECK_GRADIENT(gated_product, "a, gate, out");
  return t.check(
      [&] { gated_product<<<grid, block>>>(x.val, gate.val, x.val, n); },
      [&] {
        grad.execute_kernel(grid, block, x.val, gate.val, x.val, n, x.adj,
                            gate.adj, x.adj);
      });
}
