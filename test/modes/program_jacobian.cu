// The Jacobian of a host program. Each column starts from the same memory.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

__device__ double gain = 2;
std::vector<double> history = {1, 1};

__global__ void advance(double *u, double rate) {
  u[threadIdx.x] *= rate * gain + threadIdx.x;
}
__global__ void amplify() { gain += 1; }

void simulate(double *u, double rate, double *_clad_out_seen) {
  advance<<<1, 2>>>(u, rate * history[0]);
  amplify<<<1, 1>>>();
  advance<<<1, 2>>>(u, rate);
  cudaMemcpy(_clad_out_seen, u + 1, sizeof(double), cudaMemcpyDeviceToHost);
  history[0] += 1;
}

int main() {
  Cells<> u{3, 5};
  double seen = 0;
  clad::matrix<double> of_u(2, 3), of_seen(1, 3);
  require(clad::jacobian(simulate)
              .evaluate(u.get(), 0.5, &seen, &of_u, &of_seen)
              .status);
  // u[i] (2 r + i) (3 r + i), by u[0], u[1] and r.
  const double expected[2][3] = {{1.5, 0, 18}, {0, 5, 55}};
  for (int j = 0; j < 3; ++j)
    require(of_u(0, j) == expected[0][j] && of_u(1, j) == expected[1][j] &&
                of_seen(0, j) == expected[1][j],
            "a column");
  u.expect("one call's results", {4.5, 25});
  require(seen == 25 && history[0] == 2, "one call's results on the host");
}
