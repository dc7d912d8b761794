// Elementwise float kernel; two by-value scalars whose adjoints every thread
// adds to.
#include "gradcheck.h"

__global__ void axpby(float a, const float *x, float b, const float *y,
                      float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    out[i] = a * x[i] + b * y[i];
  }
}

int main() {
  const int n = 777;
  dim3 block(128), grid((n + block.x - 1) / block.x);

  gradcheck::Case t("saxpy_broadcast");
  auto a = t.byValue<float>("a", 1, 2);
  auto x = t.device<float>("x", n);
  auto b = t.byValue<float>("b", -2, -1);
  auto y = t.device<float>("y", n);
  auto out = t.device<float>("out", n);

  auto grad = GRADCHECK_GRADIENT(axpby, "a, x, b, y, out");
  return t.check(
      [&] { axpby<<<grid, block>>>(*a.val, x.val, *b.val, y.val, out.val, n); },
      [&] {
        grad.execute_kernel(grid, block, *a.val, x.val, *b.val, y.val, out.val,
                            n, a.adj, x.adj, b.adj, y.adj, out.adj);
      });
}
