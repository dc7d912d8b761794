//===- Narrow.cuh - Reals of 16 bits ----------------------------*- C++ -*-===//
//
// Generated code keeps them in these types, which have the bits of __half and
// __nv_bfloat16 but need none of CUDA's headers. It computes in float.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_NARROW_CUH
#define CLAD_RUNTIME_DEVICE_NARROW_CUH

#include "clad/Runtime/Scalars.h"

// nvcc has no _Float16.
#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
#include <cuda_fp16.h>
#endif

namespace clad::detail {

struct half_format {
#if defined(__CUDACC_RTC__)
  __device__ static unsigned short encode(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
  __device__ static float decode(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#elif defined(__NVCC__)
  CLAD_DETAIL_INLINE static unsigned short encode(float value) {
    return __half_raw(__float2half_rn(value)).x;
  }
  CLAD_DETAIL_INLINE static float decode(unsigned short bits) {
    return __half2float(__half_raw{bits});
  }
#else
  CLAD_DETAIL_INLINE static unsigned short encode(float value) {
    return bits_as<unsigned short>(static_cast<_Float16>(value));
  }
  CLAD_DETAIL_INLINE static float decode(unsigned short bits) {
    return bits_as<_Float16>(bits);
  }
#endif
};

struct bfloat16_format {
  /// To the nearest, and at a tie to the even one.
  CLAD_DETAIL_INLINE static unsigned short encode(float value) {
#if __CUDA_ARCH__ >= 800 && defined(__CUDA__)
    return bits_as<unsigned short>(static_cast<__bf16>(value));
#else
    auto bits = bits_as<unsigned>(value);
    return bits << 1 > 0xff000000 ? 0x7fff
                                  : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  }
  CLAD_DETAIL_INLINE static float decode(unsigned short bits) {
    return bits_as<float>(unsigned{bits} << 16);
  }
};

template <class Format> struct __attribute__((may_alias)) narrow {
  unsigned short bits;

  narrow() = default;
  narrow(const narrow &) = default;
  narrow &operator=(const narrow &) = default;
  CLAD_DETAIL_INLINE narrow(float value) : bits(Format::encode(value)) {}
  CLAD_DETAIL_INLINE operator float() const { return Format::decode(bits); }

  // These are templates so that the plain forms are preferred.
  template <class = void>
  CLAD_DETAIL_INLINE narrow(const volatile narrow &other) : bits(other.bits) {}
  template <class = void>
  CLAD_DETAIL_INLINE void operator=(const narrow &other) volatile {
    bits = other.bits;
  }
};

using half = narrow<half_format>;
using bfloat16 = narrow<bfloat16_format>;

template <class T> inline constexpr bool is_narrow = false;
template <class Format> inline constexpr bool is_narrow<narrow<Format>> = true;

#ifdef __CUDA_ARCH__
/// Clang's own reads the whole word first, which races with its other half.
__device__ __forceinline__ unsigned short
compare_and_swap(unsigned short *cell, unsigned short expected,
                 unsigned short bits) {
#if __CUDA_ARCH__ >= 700
  asm volatile("atom.cas.b16 %0, [%1], %2, %0;"
               : "+h"(bits)
               : "l"(cell), "h"(expected)
               : "memory");
  return bits;
#else
  return __sync_val_compare_and_swap(cell, expected, bits);
#endif
}
#endif

/// Replaces what is in \p cell by what \p change makes of it, and gives the
/// old value. That is atomic wherever threads can share the cell.
template <class T, class Change>
CLAD_DETAIL_INLINE T update_narrow(T *cell, Change change) {
  T old = 0.0F;
#ifdef __CUDA_ARCH__
  while (__isGlobal(cell) || __isShared(cell)) {
    unsigned short expected = old.bits;
    old.bits = compare_and_swap(&cell->bits, expected, T(change(old)).bits);
    if (old.bits == expected)
      return old;
  }
#endif
  old = *cell;
  *cell = change(old);
  return old;
}

template <class T> CLAD_DETAIL_INLINE void add_narrow(T *cell, float value) {
  if (value != 0)
    update_narrow(cell, [=](float old) { return old + value; });
}

template <class T> CLAD_DETAIL_INLINE T exchange_narrow(T *cell, T value) {
  return update_narrow(cell, [=](T) { return value; });
}

#ifdef __CUDACC__
/// The primal's atomicAdd.
template <class T>
__device__ __forceinline__ T atomic_add_narrow(T *cell, T value) {
#if __CUDA_ARCH__ >= 900
  if constexpr (std::is_same_v<T, bfloat16>) {
    asm volatile("atom.add.noftz.bf16 %0, [%1], %0;"
                 : "+h"(value.bits)
                 : "l"(cell)
                 : "memory");
    return value;
  }
#endif
#if __CUDA_ARCH__ >= 700
  if constexpr (std::is_same_v<T, half>) {
    asm volatile("atom.add.noftz.f16 %0, [%1], %0;"
                 : "+h"(value.bits)
                 : "l"(cell)
                 : "memory");
    return value;
  }
#endif
  return update_narrow(cell, [=](float old) { return old + value; });
}
#endif

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_NARROW_CUH
