// The atomics that nvcc has and Clang lacks compile, and are differentiated.
//
// RUN: %cladxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void sums(const double *x, double *y) {
  double v = x[threadIdx.x];
  __nv_atomic_add(y, v * v, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
  __nv_atomic_fetch_sub(y + 1, v * x[0], __NV_ATOMIC_RELAXED);
}

__global__ void largest(const double *x, double *y) {
  __shared__ double tile[8];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  double v = tile[7 - threadIdx.x] * tile[7 - threadIdx.x] + 10;
  auto *bits = reinterpret_cast<unsigned long long *>(y);
  unsigned long long seen = __nv_atomic_load_n(bits, __NV_ATOMIC_RELAXED);
  while (v > __longlong_as_double(seen)) {
    unsigned long long old = seen;
    seen = atomicCAS(bits, old, __double_as_longlong(v));
    if (seen == old)
      break;
  }
}

// Leaves what each call has returned after the element that they all update.
__global__ void integers(int *n) {
  int seven = 7, expected = 0;
  __nv_atomic_store_n(n, 12, __NV_ATOMIC_RELEASE);
  n[1] = __nv_atomic_fetch_and(n, 6, __NV_ATOMIC_SEQ_CST);
  n[2] = __nv_atomic_fetch_or(n, 1, __NV_ATOMIC_SEQ_CST);
  n[3] = __nv_atomic_fetch_xor(n, 3, __NV_ATOMIC_SEQ_CST);
  n[4] = __nv_atomic_fetch_min(n, -2, __NV_ATOMIC_SEQ_CST);
  n[5] = __nv_atomic_fetch_max(n, 9, __NV_ATOMIC_SEQ_CST);
  n[6] = __nv_atomic_exchange_n(n, 3, __NV_ATOMIC_SEQ_CST);
  n[7] = __nv_atomic_compare_exchange_n(
      n, &expected, 8, false, __NV_ATOMIC_SEQ_CST, __NV_ATOMIC_SEQ_CST);
  n[8] = __nv_atomic_compare_exchange(n, &expected, &seven, false,
                                      __NV_ATOMIC_SEQ_CST, __NV_ATOMIC_SEQ_CST);
  __nv_atomic_exchange(n, &expected, n + 9, __NV_ATOMIC_SEQ_CST);
  __nv_atomic_thread_fence(__NV_ATOMIC_SEQ_CST, __NV_THREAD_SCOPE_BLOCK);
  __nv_atomic_load(n, n + 10, __NV_ATOMIC_ACQUIRE);
  __nv_atomic_store(n, &seven, __NV_ATOMIC_SEQ_CST);
}

int main() {
  Cells<int> n(11, 0);
  integers<<<1, 1>>>(n.get());
  n.expect("the results", std::vector<int>{7, 12, 4, 5, 6, -2, 9, 0, 1, 7, 3});
  Case test("ordered atomics");
  auto x = test.device<double>("x", 8);
  auto y = test.device<double>("y", 2);
  CHECK_KERNEL(test, sums, "x, y", {1, 8}, x, y);
  CHECK_KERNEL(test, largest, "x, y", {1, 8}, x, y);
}
