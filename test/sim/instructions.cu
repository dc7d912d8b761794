// Instructions give the values that PTX defines. Where there is a GPU, it
// checks these expectations themselves.
//
// RUN: %cudaxx -O2 %s -o %t
// RUN: %run %t | FileCheck %s
// RUN: %cudaxx -O0 -g -Xcuda-ptxas -w %s -o %t.O0
// RUN: %sim %t.O0 | FileCheck %s
#include "expect.h"

#include <climits>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__global__ void integers() {
  EXPECT(opaque(-7) / opaque(2) == -3 && opaque(-7) % opaque(2) == -1);
  EXPECT(opaque(~0ULL) / opaque(10ULL) == 1844674407370955161ULL);
  EXPECT(__mulhi(opaque(-3), opaque(1 << 30)) == -1);
  EXPECT(__umul64hi(opaque(~0ULL), opaque(~0ULL)) == ~0ULL - 1);
  EXPECT(__mul64hi(opaque(-5LL), opaque(1LL << 62)) == -2);
  EXPECT(__mul24(opaque(0x7fffffff), opaque(3)) == -3);
  EXPECT(__sad(opaque(-4), opaque(5), 1) == 10 && abs(opaque(-4)) == 4);
  EXPECT(min(opaque(-1), 1) == -1 && min(opaque(~0U), 1U) == 1);
  EXPECT(opaque(-64) >> opaque(3) == -8 && opaque(~0U) >> opaque(31) == 1);
  EXPECT(opaque<signed char>(-2) * opaque<unsigned short>(65535) == -131070);
  EXPECT(__dp4a(opaque(0x01ff0203), opaque(0x04050607), 1) == 33);
  unsigned __int128 wide = opaque(~0ULL);
  EXPECT((wide * opaque(wide) + wide + opaque(wide) + 1) == 0);
  EXPECT((opaque(wide + 1) - opaque(1)) >> 64 == 0);
}

__global__ void bits() {
  EXPECT(__popcll(opaque(0xf0f00000000fULL)) == 12);
  EXPECT(__clz(opaque(0)) == 32 && __clzll(opaque(1LL << 40)) == 23);
  EXPECT(__ffs(opaque(0x50)) == 5 && __brev(opaque(6U)) == 0x60000000);
  EXPECT(__fns(opaque(0xaaaaaaaa), 2, 3) == 7);
  EXPECT(__byte_perm(opaque(0x33221100), opaque(0x77665544), opaque(0x0527)) ==
         0x00552277);
  EXPECT(__funnelshift_l(opaque(0x80000000), opaque(1), opaque(33)) == 3);
  EXPECT(__funnelshift_rc(opaque(1), opaque(9), opaque(40)) == 9);
  int r;
  asm("bfe.s32 %0, %1, 4, 4;" : "=r"(r) : "r"(opaque(0x1e5)));
  EXPECT(r == -2);
  asm("bfi.b32 %0, %1, -1, 8, 4;" : "=r"(r) : "r"(opaque(0x35)));
  EXPECT(r == int(0xfffff5ff));
  asm("lop3.b32 %0, %1, 0xcc, 0xaa, 0x96;" : "=r"(r) : "r"(opaque(0xf0)));
  EXPECT(r == 0x96);
  asm("bfind.s32 %0, %1;" : "=r"(r) : "r"(opaque(-9)));
  EXPECT(r == 3);
  asm("{ .reg .pred p, q; setp.eq.s32 p, 1, 1; setp.lt.and.s32 p|q, %1, 0, p;"
      "mov.s32 %0, 0; @!p add.s32 %0, %0, 1; @q add.s32 %0, %0, 2; }"
      : "=&r"(r)
      : "r"(opaque(4)));
  EXPECT(r == 3);
}

__global__ void reals() {
  float one = opaque(1.f), tiny = opaque(0x1p-30f), nan = opaque(NAN);
  EXPECT(__fadd_ru(one, tiny) == 1 + 0x1p-23f && __fadd_rz(one, tiny) == 1);
  EXPECT(__fmaf_rd(one, one, -tiny) == 1 - 0x1p-24f);
  EXPECT(__ddiv_ru(one, 3) - __ddiv_rd(one, 3) == 0x1p-54);
  EXPECT(fma(opaque(1 + 0x1p-30), opaque(1 - 0x1p-30), -1.0) == -0x1p-60);
  EXPECT(fminf(nan, one) == 1 && fmaxf(one, nan) == 1);
  EXPECT(signbit(fmin(opaque(0.0), opaque(-0.0))));
  EXPECT(!(nan < one) && !(nan >= one) && nan != one && isnan(nan));
  EXPECT(__saturatef(nan) == 0 && __saturatef(one + one) == 1);
  EXPECT(copysign(opaque(2.0), opaque(-1.0)) == -2);
  EXPECT(rint(opaque(2.5)) == 2 && rintf(opaque(-3.5f)) == -4);
  EXPECT(__float2int_rz(nan) == 0 && __float2int_rn(opaque(1e20f)) == INT_MAX);
  EXPECT(__double2uint_rd(opaque(-1.5)) == 0 &&
         __double2ll_ru(opaque(-1.5)) == -1);
  EXPECT(__int2float_rz(opaque(INT_MAX)) == 0x1p31f - 128);
  EXPECT(__ull2double_ru(opaque((1ULL << 63) + 1)) == 0x1p63 + 2048);
  EXPECT(__double2float_rd(opaque(1 - 0x1p-40)) == 1 - 0x1p-24f);
  EXPECT(tiny * opaque(0x1p-110f) > 0);
  asm("mul.ftz.f32 %0, %0, %1;" : "+f"(tiny) : "f"(0x1p-110f));
  EXPECT(tiny == 0);
}

__global__ void halves(__half2 *cell) {
  __half third = __float2half(opaque(1.f / 3));
  EXPECT(__half_as_ushort(third) == 0x3555);
  EXPECT(__half_as_ushort(__float2half_ru(opaque(1.f / 3))) == 0x3556);
  EXPECT(__hisinf(__float2half(opaque(65520.f))) && third < __half(1));
  EXPECT(fabsf(__half2float(hexp(third)) - 1.3955f) < 1e-3f);
  __half2 pair = __floats2half2_rn(opaque(1.5f), opaque(-2.f));
  __half2 result = __hfma2(pair, pair, __hneg2(pair));
  EXPECT(__low2float(result) == 0.75f && __high2float(result) == 6);
  EXPECT(__hgt2_mask(pair, result) == 0xffff);
  EXPECT(__high2float(__hlt2(pair, result)) == 1);
  atomicAdd(cell, pair);
  EXPECT(__high2float(atomicAdd(cell, pair)) == -2);
  __nv_bfloat16 brain = __float2bfloat16(opaque(257.f));
  EXPECT(__bfloat162float(brain * brain + brain) == 65536);
}

__global__ void atomics(int *global) {
  __shared__ int shared;
  shared = 0;
  for (int *cell : {global, &shared}) {
    auto *bits = reinterpret_cast<unsigned *>(opaque(cell));
    EXPECT(atomicSub(cell, 5) == 0 && atomicMax(cell, -9) == -5);
    EXPECT(atomicMin(bits, 6U) == -5U && atomicInc(bits, 6) == 6);
    EXPECT(atomicDec(bits, 12) == 0 && atomicOr(cell, 3) == 12);
    EXPECT(atomicAnd(cell, 6) == 15 && atomicXor(cell, 3) == 6);
    EXPECT(atomicCAS(cell, 4, 1) == 5 && atomicCAS(cell, 5, 2) == 5);
    EXPECT(atomicExch(cell, 8) == 2 && *cell == 8);
  }
}

struct Shape {
  __device__ virtual int corners() const { return 0; }
};
template <int N> struct Polygon : Shape {
  __device__ int corners() const override { return N; }
};
struct Big {
  double values[5];
};

__device__ int primes[] = {2, 3, 5};
__device__ int *lastPrime = &primes[2];
__constant__ float weights[] = {0.5f, 0.25f};

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ Big doubled(Big big, int i) {
  big.values[i] *= 2;
  return big;
}

__global__ void callsAndSpaces(Big big) {
  __shared__ int shared;
  int lane = threadIdx.x;
  Polygon<3> triangle;
  Polygon<4> square;
  const Shape *shape = lane % 2 ? static_cast<Shape *>(&triangle) : &square;
  EXPECT(opaque(shape)->corners() == 4 - lane % 2);
  EXPECT(fibonacci(lane % 8 + 2) ==
         fibonacci(lane % 8 + 1) + fibonacci(lane % 8));
  EXPECT(fibonacci(opaque(10)) == 55);
  EXPECT(doubled(big, lane % 5).values[2] == (lane % 5 == 2 ? 6 : 3));
  EXPECT(*lastPrime == 5 && __ldg(opaque(primes)) == 2);
  EXPECT(opaque(weights)[1] == 0.25f && __isConstant(opaque(weights)));
  EXPECT(__isShared(opaque(&shared)) && !__isGlobal(opaque(&shared)));
  EXPECT(__isLocal(opaque(&lane)) && __isGlobal(opaque(primes)));
  int *heap = opaque(static_cast<int *>(malloc(8)));
  heap[1] = lane;
  EXPECT(opaque(heap)[1] == lane);
  free(heap);
}

#define SPECIAL(name)                                                          \
  [] {                                                                         \
    unsigned value;                                                            \
    asm volatile("mov.u32 %0, %%" name ";" : "=r"(value));                     \
    return value;                                                              \
  }()

__global__ void specialRegisters(int *visits) {
  unsigned thread =
      (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned block =
      (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  visits[block * 60 + thread] += 1;
  EXPECT(SPECIAL("laneid") == thread % 32);
  EXPECT(SPECIAL("lanemask_lt") == (1U << thread % 32) - 1);
  EXPECT(SPECIAL("lanemask_gt") == ~SPECIAL("lanemask_le"));
  EXPECT(SPECIAL("smid") < SPECIAL("nsmid"));
  EXPECT(SPECIAL("warpid") < SPECIAL("nwarpid"));
  EXPECT(SPECIAL("dynamic_smem_size") == 0);
}

// CHECK: -3 4000000000 123456789012 ff| 2.50|x text 100%
__global__ void print() {
  printf("%d %u %lld %x|%5.2f|%c %s 100%%\n", -3, 4000000000U, 123456789012LL,
         255, 2.5f, 'x', "text");
}

// libdevice is inlined into the PTX, and leans on many of the above.
template <class T> __host__ __device__ void evaluate(T x, T *out) {
  const double values[] = {
      exp(x),    expm1(x), log(x),  log1p(x),        sin(x),
      cos(x),    tan(x),   atan(x), tanh(x),         sinh(x),
      asinh(x),  cbrt(x),  sqrt(x), erf(x),          erfc(x),
      lgamma(x), round(x), j0(x),   pow(x, T(-1.7)), fmod(x, T(0.375))};
  for (double value : values)
    *out++ = T(value);
}
template <class T> __global__ void evaluateOnDevice(T x, T *out) {
  evaluate(x, out);
}

template <class T> void checkMath(double tolerance) {
  constexpr int Count = 20;
  T *device = zeroed<T>(Count);
  for (T x : {T(1e-3), T(0.7), T(3.25), T(41.5), T(1e7)}) {
    double host[Count];
    evaluate<double>(x, host);
    RUN(evaluateOnDevice, 1, 1, x, device);
    for (int i = 0; i < Count; ++i)
      EXPECT(device[i] == T(host[i]) ||
             std::fabs(device[i] - host[i]) <=
                 tolerance * (std::fabs(host[i]) + 1));
  }
}

int main() {
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
  RUN(integers, 1, 32);
  RUN(bits, 1, 32);
  RUN(reals, 1, 32);
  RUN(halves, 1, 1, zeroed<__half2>(1));
  RUN(atomics, 1, 1, zeroed<int>(1));
  RUN(callsAndSpaces, 1, 32, Big{{1, 2, 3, 4, 5}});
  int *visits = zeroed<int>(12 * 60);
  RUN(specialRegisters, dim3(2, 3, 2), dim3(5, 4, 3), visits);
  for (int i = 0; i < 12 * 60; ++i)
    EXPECT(visits[i] == 1);
  RUN(print, 1, 1);
  checkMath<double>(1e-11);
  checkMath<float>(1e-5);
}
