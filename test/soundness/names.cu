// One buffer under two names in a host program: right, or refused in both
// modes.
// RUN: %quickxx %s -o %t
// RUN: %run %t 2>&1 | FileCheck %s
#include "kernelcheck.h"

using gradcheck::require;

constexpr int n = 8;
constexpr size_t bytes = n * sizeof(double);
__device__ double table[n];
double *global;

__global__ void square(double *out, const double *x, int stride) {
  out[stride * threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
}
__global__ void add(double *y, const double *in, int stride) {
  y[threadIdx.x] += in[stride * threadIdx.x];
}
__global__ void addTable(double *y) { y[threadIdx.x] += table[threadIdx.x]; }

enum Way { Kernel, Strided, Copy, Host, Global, Variable };

// y += x * x, if `read` is `written`.
void pass(double *y, const double *x, double *written, const double *read,
          Way way) {
  int stride = way == Strided ? 2 : 1;
  square<<<1, n>>>(written, x, stride);
  cudaDeviceSynchronize();
  if (way == Copy) {
    double first;
    cudaMemcpy(&first, read, sizeof first, cudaMemcpyDefault);
    y[0] += first;
  } else if (way == Host) {
    for (int i = 0; i < n; ++i)
      y[i] += read[i];
  } else if (way == Variable) {
    addTable<<<1, n>>>(y);
  } else {
    add<<<1, n>>>(y, way == Global ? global : read, stride);
  }
  cudaDeviceSynchronize();
}

// Both names are active, and their adjoints are found from their addresses.
void relay(double *y, const double *x, double *a, double *b, double *last) {
  square<<<1, n>>>(b, x, 1);
  square<<<1, n>>>(a, x, 1);
  add<<<1, n>>>(y, a, 1);
  add<<<1, n>>>(y, b, 1);
  cudaMemset(last, 0, bytes);
  cudaDeviceSynchronize();
}

int main() {
  double *pool, *variable;
  require(cudaMallocManaged(&pool, 16 * bytes));
  require(cudaGetSymbolAddress((void **)&variable, table));
  double *x = pool, *y = x + n, *dx = y + n, *dy = dx + n, *work = dy + 2 * n,
         *apart = work + 2 * n;
  auto reset = [&] {
    std::fill_n(pool, 16 * n, 1.5);
    std::fill_n(dx, 2 * n, 1);
  };
  auto gradient = clad::gradient(pass, "y, x");
  auto tangent = clad::jacobian_vector_product(pass, "y, x");
  auto expect = [&](bool isRefused, Way way, double *written, double *read) {
    global = read;
    reset();
    cudaError_t reverse =
        gradient.evaluate(y, x, written, read, way, dy, dx).status;
    cudaError_t forward =
        tangent.evaluate(y, x, written, read, way, dy, dx).status;
    require(bool(reverse) == isRefused && bool(forward) == isRefused,
            isRefused ? "a second name passed" : "a neighbour was refused");
    require(isRefused || (dx[0] == 1 && dy[0] == 1), "a constant has a slope");
  };
  for (Way way : {Kernel, Copy, Host, Global}) {
    expect(false, way, work, work + n);
    expect(false, way, work + n, work);
    expect(true, way, work, work + 3);
  }
  // CHECK:         no gradient: kernel 'add' uses a buffer that was written under another name
  // CHECK-NEXT:    no derivative: kernel 'add' uses
  // CHECK-COUNT-2: a copy uses
  // CHECK-COUNT-2: host code uses
  // CHECK-COUNT-2: kernel 'add' uses
  expect(true, Host, work + 3, work);
  expect(false, Strided, work, work + 1);
  expect(true, Strided, work, work + 2);
  expect(false, Variable, work, apart);
  expect(true, Variable, variable, apart);
  // CHECK-COUNT-2: kernel 'addTable' uses
  expect(true, Kernel, y + 1, apart);

  // Element 2 of b is written again through a, so y[2] gets x[0] squared.
  reset();
  auto relayed = clad::gradient(relay, "y, x");
  require(relayed.evaluate(y, x, work + 2, work, apart, dy, dx).status);
  require(dx[0] == 10 && dx[2] == 7 && dx[7] == 4, "two active names");
  reset();
  dx[0] = 2;
  require(clad::jacobian_vector_product(relay, "y, x")
              .evaluate(y, x, work + 2, work, apart, dy, dx)
              .status);
  require(dy[0] == 13 && dy[2] == 10 && dy[7] == 7, "their tangents");

  require(relayed.evaluate(y, x, work, work, y, dy, dx).status &&
              relayed.evaluate(y, x, work, work, apart, dy, x).status &&
              tangent.evaluate(y, x, work, apart, Kernel, y, dx).status,
          "a misuse passed");
  // CHECK: no gradient: a listed output is overwritten under another name
  // CHECK: adjoint 2 of relay{{.*}} is its own argument
  // CHECK: no derivative: a primal is passed as its own tangent
  std::puts("done");
  // CHECK: done
}
