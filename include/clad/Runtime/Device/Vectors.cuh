//===- Vectors.cuh - Accesses to several elements at once -------*- C++ -*-===//
//
// Each takes the first of two to eight elements, which are aligned as one
// vector.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_VECTORS_CUH
#define CLAD_RUNTIME_DEVICE_VECTORS_CUH

#include "clad/Runtime/Scalars.h"

namespace clad::detail {

template <unsigned Bytes> struct vector_bits {
#ifdef __CUDA__
  // Clang would take a struct apart.
  using type __attribute__((vector_size(Bytes), may_alias)) = unsigned;
#else
  struct alignas(Bytes) type {
    unsigned words[Bytes / 4];
  };
#endif
};

template <class T, unsigned N> struct lanes {
  using bits = typename vector_bits<N * sizeof(T)>::type;
  T elements[N];
};

template <class T, class... Lane>
__device__ __forceinline__ void load_vector(const T *from, Lane &...values) {
  lanes<T, sizeof...(Lane)> vector;
  using bits = typename decltype(vector)::bits;
  bits held = *reinterpret_cast<const bits *>(from);
  __builtin_memcpy(&vector, &held, sizeof held);
  const T *next = vector.elements;
  ((values = *next++), ...);
}

template <class T, class... Lane>
__device__ __forceinline__ void store_vector(T *to, Lane... values) {
  lanes<T, sizeof...(Lane)> vector = {{values...}};
  using bits = typename decltype(vector)::bits;
  bits held;
  __builtin_memcpy(&held, &vector, sizeof held);
  *reinterpret_cast<bits *>(to) = held;
}

/// Each addition is atomic. \p to is in global memory.
__device__ __forceinline__ void add_vector(float *to, float a, float b) {
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(
                   __cvta_generic_to_global(to)),
               "f"(a), "f"(b)
               : "memory");
#else
  atomicAdd(to, a);
  atomicAdd(to + 1, b);
#endif
}

__device__ __forceinline__ void add_vector(float *to, float a, float b, float c,
                                           float d) {
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(
                   __cvta_generic_to_global(to)),
               "f"(a), "f"(b), "f"(c), "f"(d)
               : "memory");
#else
  add_vector(to, a, b);
  add_vector(to + 2, c, d);
#endif
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_VECTORS_CUH
