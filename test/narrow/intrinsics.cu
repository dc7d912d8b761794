// A gradient gives each intrinsic the value that CUDA does, and so the
// derivative of the right function of floats.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "clad/Differentiator/Differentiator.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int Threads = 32, Most = 128;

template <class T, class Pair> __global__ void intrinsics(const T *x, T *y) {
  T a = x[threadIdx.x], b = x[threadIdx.x ^ 5], c = x[0], size = __habs(a);
  Pair p(a, b), q(c, a), counted = p;
  y += size_t{threadIdx.x} * Most;
  for (T v : {hexp2(a),
              hexp10(a),
              hlog2(size),
              hlog10(size),
              hcos(a),
              htanh(a),
              hsqrt(size),
              hfloor(a),
              hceil(a),
              htrunc(a),
              hrint(a),
              __hneg(a),
              __hsub(a, b),
              __hmul_rn(a, b),
              __hdiv(a, b),
              __hmin(a, b),
              __hmax_nan(a, b),
              __hsub_sat(a, b),
              __hfma_sat(a, b, c),
              T(__hle(a, b)),
              T(__hneu(a, a)),
              T(__hisnan(a)),
              T(__hbgt2(p, q)),
              T(p == q),
              T(int(a)),
              T(3) * a,
              T(__high2float(p)),
              __shfl_up_sync(~0U, a, 3)})
    *y++ = v;
  for (const Pair &v :
       {h2exp2(p), h2log2(__habs2(p)), h2rcp(p), h2sin(p), -p, p / q,
        __hadd2(p, q), __hmul2_sat(p, q), __h2div(p, q), __hmax2(p, q),
        __hfma2_relu(p, q, p), __hge2(p, q), __lowhigh2highlow(p), counted++,
        Pair(--counted), __shfl_sync(~0U, p, 7)}) {
    *y++ = v.x;
    *y++ = v.y;
  }
  if constexpr (std::is_same_v<T, half>) {
    for (const Pair &v :
         {__lows2half2(p, q), __highs2half2(p, q), __high2half2(p),
          __half2half2(a), __halves2half2(b, a), __floats2half2_rn(a, 0.1F),
          __float2half2_rn(b), __float22half2_rn(__half22float2(q)),
          make_half2(c, b)}) {
      *y++ = __low2half(v);
      *y++ = __high2half(v);
    }
  } else {
    for (const Pair &v :
         {__lows2bfloat162(p, q), __low2bfloat162(p), __bfloat162bfloat162(a),
          __halves2bfloat162(b, a), __floats2bfloat162_rn(a, 0.1F),
          make_bfloat162(c, b)}) {
      *y++ = __float2bfloat16(__bfloat162float(__low2bfloat16(v)));
      *y++ = __high2bfloat16(v);
    }
  }
}

template <class T, class Pair> bool agrees(float unit) {
  constexpr int count = Threads * Most;
  T *x, *expected, *got, *d_x, *d_y;
  for (T **buffer : {&x, &expected, &got, &d_x, &d_y}) {
    cudaMallocManaged(buffer, count * sizeof(T));
    std::fill_n(*buffer, count, T(0.0F));
  }
  for (int i = 0; i < Threads; ++i)
    x[i] = 0.13F * float(i) - 2;
  intrinsics<T, Pair><<<1, Threads>>>(x, expected);
  clad::gradient(intrinsics<T, Pair>)
      .execute_kernel(1, Threads, x, got, d_x, d_y);
  cudaDeviceSynchronize();
  for (int i = 0; i < count; ++i) {
    float value = got[i], truth = expected[i];
    if (!(std::abs(value - truth) <= unit * std::abs(truth))) {
      std::printf("result %d is %g, not %g\n", i % Most, value, truth);
      return false;
    }
  }
  return true;
}

int main() {
  return !agrees<half, half2>(0x1p-10F) ||
         !agrees<__nv_bfloat16, __nv_bfloat162>(0x1p-7F);
}
