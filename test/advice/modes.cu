// RUN: %cladxx %refused --cuda-device-only %s
// RUN: not %cladxx -fsyntax-only --cuda-device-only -DINSIDE %s 2>&1 | FileCheck %s
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "advice.h"
#include "kernelcheck.h"

using gradcheck::Cells;
using gradcheck::require;

// expected-error@+1 {{use clad::jacobian_vector_product}}
__global__ void inPlace(double *x) { *x *= *x; }

// expected-error@+1 {{use clad::hessian_vector_product}}
__global__ void cubed(double s, double *y) { *y = s * s * s; }

// expected-error@+1 {{a Hessian needs it to be a parameter, and listed}}
__global__ void staged(const double *x, double *scratch, double *y) {
  scratch[threadIdx.x] = x[0] * x[0];
  __syncthreads();
  *y = scratch[0] * x[0];
}

__global__ void squares(double *x) {
  *x *= *x; // expected-error {{use 'adjoint_only' before the kernel runs}}
}

// expected-error@+1 {{pointers in 'rows'; use 'adjoint_only'}}
__global__ void ofRows(double *const *rows, double *y) { *y = **rows * 3; }

__device__ int count;
__global__ void compact(const double *x, double *y) {
  // expected-error@+1 {{request the gradient without 'adjoint_only'}}
  y[atomicAdd(&count, 1)] = *x * *x;
}

__device__ double swapped(double x) {
  // expected-error@+1 {{request the gradient of the whole kernel from the host}}
  return x * __shfl_xor_sync(3, x, 1);
}
__global__ void swaps(const double *x, double *y) {
  y[threadIdx.x] = swapped(x[threadIdx.x]);
}

__device__ double spare[1];
__device__ double parked(double x, double *work, int i, int j) {
  work[i] = x * x; // expected-error {{list it in the request}}
  return work[j];
}
#ifdef REFUSED
// expected-error@+1 {{pass it as an argument, and list that in the request}}
__device__ double inVariable(double x, int i, int j) {
  spare[i] = x * x;
  return spare[j];
}
#endif
__host__ __device__ void twice(double x, double *y) { *y = 2 * x; }

__global__ void inside(double *slopes) {
#ifdef INSIDE
  clad::gradient(swaps); // CHECK: :[[@LINE]]:{{.*}} request it from the host
#endif
#ifdef REFUSED
  clad::gradient(swapped);
  clad::gradient(parked, "x");
  clad::gradient(inVariable, "x");
  clad::jacobian(twice); // expected-error {{use clad::jacobian_vector_product}}
#else
  double d_spare = 0, y = 0, one = 1;
  clad::gradient(parked, "x, work")
      .execute(3, spare, 0, 0, &slopes[0], &d_spare);
  clad::jacobian_vector_product(twice).execute(3, &y, &one, &slopes[1]);
#endif
}

int main() {
#ifdef REFUSED
  clad::differentiate(inPlace, "x[0]");
  clad::differentiate<2>(cubed, "s");
  clad::hessian_vector_product(staged, "x, y");
  clad::gradient<clad::opts::backward>(squares);
  clad::gradient<clad::opts::backward>(ofRows);
  clad::gradient<clad::opts::adjoint_only>(compact);
#else
  {
    Cells<> x{1.5}, v_x{1};
    require(clad::jacobian_vector_product(inPlace).execute_kernel(1, 1, x.get(),
                                                                  v_x.get()));
    v_x.expect("a tangent in place", {3});
  }
  {
    Cells<> y{0}, v_s{1}, v_y{0}, d_s{0}, d_y{1}, h_s{0}, h_y{0};
    require(clad::hessian_vector_product(cubed).execute_kernel(
        1, 1, 2.0, y.get(), d_s.get(), d_y.get(), v_s.get(), v_y.get(),
        h_s.get(), h_y.get()));
    h_s.expect("a second derivative", {12});
  }
  {
    Cells<> x{2}, s{0}, y{0}, v_x{1}, v_s{0}, v_y{0}, d_x{0}, d_s{0}, d_y{1},
        h_x{0}, h_s{0}, h_y{0};
    require(clad::hessian_vector_product(staged).execute_kernel(
        1, 1, x.get(), s.get(), y.get(), d_x.get(), d_s.get(), d_y.get(),
        v_x.get(), v_s.get(), v_y.get(), h_x.get(), h_s.get(), h_y.get()));
    h_x.expect("through scratch memory", {12});
  }
  {
    Cells<> x{2}, y{0}, d_x{1}, d_y{1};
    Cells<double *> rows{x.get()}, d_rows{d_x.get()};
    require(clad::gradient<clad::opts::adjoint_only>(squares).execute_kernel(
        1, 1, x.get(), d_x.get()));
    d_x.expect("before the kernel", {4});
    require(clad::gradient<clad::opts::adjoint_only>(ofRows).execute_kernel(
        1, 1, rows.get(), y.get(), d_rows.get(), d_y.get()));
    d_x.expect("behind pointers", {7});
  }
  {
    Cells<> x{2}, y{0}, d_x{0}, d_y{1};
    require(clad::gradient(compact).execute_kernel(1, 1, x.get(), y.get(),
                                                   d_x.get(), d_y.get()));
    d_x.expect("with its primal", {4});
  }
  Cells<> x{2, 3}, y(2, 0), slopes(2, 0);
  check(clad::gradient(swaps), 1, 2, x.get(), y.get());
  inside<<<1, 1>>>(slopes.get());
  slopes.expect("inside a kernel", {6, 2});
#endif
}
