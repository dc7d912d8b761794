// The cache hints that Clang lacks compile, and are differentiated.
//
// RUN: %quickxx %s -o %t
// RUN: %sim %t
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void hinted(const double *x, double *y) {
  double2 pair = __ldcs(reinterpret_cast<const double2 *>(x) + threadIdx.x);
  __stcs(reinterpret_cast<double2 *>(y) + threadIdx.x,
         {pair.x * pair.y, pair.x});
  __stcg(y + 8 + threadIdx.x, __ldca(x + threadIdx.x) * __ldlu(x + 1));
}

int main() {
  Case test("cache hints");
  auto x = test.device<double>("x", 8);
  auto y = test.device<double>("y", 12);
  CHECK_KERNEL(test, hinted, "x, y", {1, 4}, x, y);
}
