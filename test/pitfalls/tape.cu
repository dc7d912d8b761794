// The tape is not on the device heap, is reused, and says when it is full. A
// loop that only sums does without it.
//
// RUN: %quickxx %s -o %t.tuned
// RUN: %run %t.tuned long
// RUN: %run %t.tuned repeat
// RUN: %run %t.tuned sum
//
// The plain form saves every value, so it fills the tape that the sum is given.
// RUN: %quickxx -fplugin-arg-clad--fplain %s -o %t.plain
// RUN: %run %t.plain long
// RUN: %run %t.plain repeat
// RUN: not %run %t.plain sum 2>&1 | FileCheck %s
// CHECK-NOT: illegal
// CHECK:     the tape is out of memory; see clad::set_tape_limit
// CHECK-NOT: illegal
#include "kernelcheck.h"
using namespace gradcheck;

// After n trips v = x / (1 + n x), so dv/dx = (v / x)^2. The root keeps the
// derivative from being carried forwards.
__global__ void decay(const double *x, double *y, double floor) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double v = x[i];
  while (v > floor * (1 + i % 2))
    v = v / (1 + sqrt(v * v));
  y[i] = v;
}

__global__ void dot(const double *a, const double *b, double *y, int n) {
  double sum = 0;
  for (int j = threadIdx.x; j < n; j += blockDim.x)
    sum += a[j] * b[j];
  y[threadIdx.x] = sum;
}

void runDecay(unsigned blocks, double floor, int calls) {
  const int n = blocks * 64;
  Cells<> x(n, 1), y(n, 0), d_x(n, 0), d_y(n, 0), seeds(n, 1);
  auto gradient = clad::gradient(decay, "x, y");
  size_t first = 0, last = 0, total = 0;
  for (int call = 0; call < calls; ++call) {
    require(cudaMemcpy(d_y.get(), seeds.get(), n * sizeof(double),
                       cudaMemcpyDeviceToDevice));
    require(gradient.execute_kernel(blocks, 64, x.get(), y.get(), floor,
                                    d_x.get(), d_y.get()));
    require(cudaDeviceSynchronize());
    require(cudaMemGetInfo(&last, &total));
    if (call == 0)
      first = last;
  }
  require(last >= first, "later calls take no more memory than the first");
  std::vector<double> wanted = y.read();
  for (double &v : wanted)
    v = calls * v * v;
  d_x.expect("decay", wanted, 1e-10);
}

void runSum() {
  const int n = 64 * 500;
  Cells<> a(n, 2), b(n, 3), y(64, 0), d_a(n, 0), d_b(n, 0), d_y(64, 1);
  require(clad::set_tape_limit(1));
  require(clad::gradient(dot, "a, b, y")
              .execute_kernel(1, 64, a.get(), b.get(), y.get(), n, d_a.get(),
                              d_b.get(), d_y.get()));
  d_a.expect("sum", std::vector<double>(n, 3));
  d_b.expect("sum", std::vector<double>(n, 2));
}

int main(int argc, char **argv) {
  std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "long") // 12 MB of states, and the device heap has 8.
    runDecay(4, 1.0 / 8000, 1);
  else if (mode == "repeat") { // Together the calls need 50 times the limit.
    require(clad::set_tape_limit(1 << 20));
    runDecay(1, 1.0 / 8, 2000);
  } else if (mode == "sum")
    runSum();
  else
    require(false, "unknown mode");
}
