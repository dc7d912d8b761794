// The types that the buffers of a random kernel can hold, other than double.
// A kernel computes with scalars, which get() and put() convert.
#ifndef RANDOM_ELEMENTS_H
#define RANDOM_ELEMENTS_H

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

// CUDA 13 deprecates double4.
struct Double4 {
  double x, y, z, w;
};

template <class T, class = void> constexpr int lanesOf = 1;
template <class T> using IfHasLanes = std::void_t<decltype(T::y)>;
template <class T>
constexpr int lanesOf<T, IfHasLanes<T>> = sizeof(T) / sizeof(T::y);

// The 16-bit pairs have operators and atomics of their own.
template <class T>
using IfVector = std::enable_if_t<(lanesOf<T> > 1 && sizeof(T) > 4), T>;

template <class T> __device__ IfVector<T> operator*(T a, T b) {
  if constexpr (lanesOf<T> == 2)
    return {a.x * b.x, a.y * b.y};
  else
    return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w};
}

template <class T> __device__ IfVector<T> operator+(T a, T b) {
  if constexpr (lanesOf<T> == 2)
    return {a.x + b.x, a.y + b.y};
  else
    return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

template <class T> __device__ IfVector<T> &operator*=(T &a, T b) {
  return a = a * b;
}

template <class T> __device__ IfVector<T> &operator-=(T &a, T b) {
  if constexpr (lanesOf<T> == 2)
    return a = {a.x - b.x, a.y - b.y};
  else
    return a = {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w};
}

template <class T> __device__ IfVector<T> &operator+=(T &a, T b) {
  return a = a + b;
}

template <class T> __device__ void add_to(T *place, T value) {
  if constexpr (lanesOf<T> == 1 || sizeof(T) == 4) {
    atomicAdd(place, value);
  } else {
    atomicAdd(&place->x, value.x);
    atomicAdd(&place->y, value.y);
  }
}

template <class Real, class T> __device__ Real get(T a) {
  if constexpr (lanesOf<T> == 1)
    return a;
  else if constexpr (lanesOf<T> == 2)
    return Real(a.x) / 4 * 3 - Real(a.y) / 4;
  else
    return a.x / 2 - a.y / 4 + (a.z + a.w) / 8;
}

template <class T, class Real> __device__ T put(Real a) {
  if constexpr (std::is_same_v<T, __half2>)
    return __floats2half2_rn(a, -a / 2);
  else if constexpr (std::is_same_v<T, __nv_bfloat162>)
    return __floats2bfloat162_rn(a, -a / 2);
  else if constexpr (lanesOf<T> == 1)
    return a;
  else if constexpr (lanesOf<T> == 2)
    return {a, -a / 2};
  else
    return {a, -a / 2, a * a / 2, a / 4};
}

#endif
