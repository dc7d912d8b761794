// What the analyses find that no reverse sweep could get right.
//
// RUN: %cladxx --cuda-device-only -fsyntax-only %s -Xclang -verify \
// RUN:   -Xclang -verify-ignore-unexpected=note
#include "clad/Differentiator/Differentiator.h"

#include <cuda/atomic>

__global__ void from_bits(const float *x, float *y) {
  // expected-error@+1 {{rebuilt from the bits}}
  y[0] = __int_as_float(__float_as_int(x[0]) + 1);
}

__global__ void from_words(const double *x, double *y) {
  // expected-error@+1 {{rebuilt from the bits}}
  y[0] = __hiloint2double(__double2hiint(x[0]), __double2loint(x[1]));
}

__global__ void integer_address(const float *x, float *y) {
  __shared__ float cell;
  cell = x[0];
  unsigned address = __cvta_generic_to_shared(&cell);
  float v;
  // expected-error@+1 {{cannot differentiate inline assembly}}
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(v) : "r"(address));
  y[0] = v;
}

__global__ void hidden_store(const float *x, float *y, size_t address) {
  // expected-error@+1 {{cannot differentiate inline assembly}}
  asm volatile("st.global.f32 [%0], %1;" : : "l"(address), "f"(x[0]));
}

__global__ void surface(const float *x, float *y, cudaSurfaceObject_t image) {
  // expected-error@+1 {{cannot differentiate 'surf1Dwrite'}}
  surf1Dwrite(x[0], image, 0);
}

__global__ void leaves(const float *x, float *y) {
  y[threadIdx.x] = x[0];
  // expected-error@+1 {{an exit in inline assembly}}
  asm volatile("exit;");
}

__global__ void from_integer(const double *x, double *y, unsigned long *cell) {
  *cell = (unsigned long)x;
  __syncthreads();
  // expected-error@+1 {{a pointer that is made from an integer}}
  y[0] = *(const double *)cell[threadIdx.x];
}

__device__ double *workspace();
__global__ void hidden_buffer(const double *x, double *y, int k) {
  // expected-error@+1 {{the pointer that 'workspace' returns}}
  double *w = workspace();
  w[0] = x[0];
  y[0] = w[k];
}

using Counter = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;
__global__ void ticket(const double *x, double *parts, double *y,
                       unsigned *done) {
  parts[blockIdx.x] = x[blockIdx.x];
  if (Counter(*done).fetch_add(1, cuda::memory_order_acq_rel) == gridDim.x - 1)
    // expected-error@+1 {{threads hand values over by flags or locks}}
    y[0] = parts[0];
}

__global__ void relay(double *y, unsigned *turn) {
  while (Counter(*turn).load(cuda::memory_order_acquire) != blockIdx.x) {
  }
  // expected-error@+1 {{threads hand values over by flags or locks}}
  y[blockIdx.x + 1] *= y[blockIdx.x];
  Counter(*turn).store(blockIdx.x + 1, cuda::memory_order_release);
}

__global__ void own_grid_barrier(const double *x, double *parts, double *y,
                                 unsigned *arrived) {
  parts[blockIdx.x] = x[blockIdx.x];
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < gridDim.x) {
  }
  // expected-error@+1 {{threads hand values over by flags or locks}}
  y[blockIdx.x] = parts[0];
}

__global__ void shared_flag(const double *x, double *y) {
  __shared__ volatile int is_ready;
  __shared__ volatile double value;
  is_ready = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    value = x[0];
    is_ready = 1;
  }
  while (!is_ready) {
  }
  // expected-error@+1 {{threads hand values over by flags or locks}}
  y[threadIdx.x] = value;
}

__device__ void lock(int *), unlock(int *);
__global__ void locked(const double *x, double *y, int *mutex) {
  lock(mutex);
  // expected-error@+1 {{threads hand values over by flags or locks}}
  y[0] *= x[blockIdx.x];
  unlock(mutex);
}

__device__ int count;
__global__ void compact(const double *x, double *y) {
  // expected-error@+1 {{'adjoint_only' cannot undo this write}}
  y[atomicAdd(&count, 1)] = x[threadIdx.x];
}

__global__ void nested_scratch(const double *x, double *y, double **rows,
                               int k) {
  // expected-error@+1 {{reached from 'rows', which has no adjoint}}
  double *row = rows[threadIdx.x];
  row[0] = x[0];
  y[0] = row[k];
}

__device__ double halve(double v, int n) {
  // expected-error@+1 {{'halve': it is recursive and synchronises threads}}
  __syncthreads();
  return n ? halve(v / 2, n - 1) * v : v;
}
__global__ void recursive_barrier(const double *x, double *y, int n) {
  y[0] = halve(x[0], n);
}

__device__ double alternate(double v, int n) {
  double a = v, b = 2 * v, *p = &a, *q = &b;
  // expected-error@+1 {{'alternate': it is recursive or too large}}
  for (int k = 0; k < n; ++k) {
    *p *= *q;
    double *other = p;
    p = q;
    q = other;
  }
  return n ? alternate(a, n - 1) : b;
}
__global__ void swapped_locals(const double *x, double *y, int n) {
  y[0] = alternate(x[0], n);
}

int main() {
  clad::gradient(from_bits, "x, y");
  clad::gradient(from_words, "x, y");
  clad::gradient(integer_address, "x, y");
  clad::gradient(hidden_store, "x, y");
  clad::gradient(surface, "x, y");
  clad::gradient(leaves, "x, y");
  clad::gradient(from_integer, "x, y");
  clad::gradient(hidden_buffer, "x, y");
  clad::gradient(ticket, "x, y");
  clad::gradient(relay, "y");
  clad::gradient(own_grid_barrier, "x, y");
  clad::gradient(shared_flag, "x, y");
  clad::gradient(locked, "x, y");
  clad::gradient<clad::opts::adjoint_only>(compact, "x, y");
  clad::gradient(nested_scratch, "x, y");
  clad::gradient(recursive_barrier, "x, y");
  clad::gradient(swapped_locals, "x, y");
}
