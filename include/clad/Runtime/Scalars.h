//===- Scalars.h - Small functions for host and device code -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_SCALARS_H
#define CLAD_RUNTIME_SCALARS_H

#include "clad/Runtime/Standard.h"

#ifdef __CUDACC__
#define CLAD_DETAIL_INLINE __host__ __device__ __forceinline__
#else
#define CLAD_DETAIL_INLINE inline
#endif

namespace clad::detail {

/// \p value, which is a multiple of \p adjoint, but exactly 0 where that is 0.
/// An unused infinity or NaN would otherwise spread through `0 * x`.
template <class A, class T>
CLAD_DETAIL_INLINE constexpr T if_nonzero(A adjoint, T value) {
  return adjoint != 0 ? value : T(0);
}

/// A maximum, a minimum or an absolute value that was spelt with a comparison.
template <class T>
CLAD_DETAIL_INLINE T choose(bool condition, bool /*is_tie*/, T a, T b) {
  return condition ? a : b;
}

template <class T> CLAD_DETAIL_INLINE T with_slope_of(T value, T /*formula*/) {
  return value;
}

template <class To, class From> CLAD_DETAIL_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Clang warns of the builtin under -ffast-math.
template <class T> CLAD_DETAIL_INLINE T not_a_number() {
  return T(bits_as<double>(0xfffULL << 51));
}

/// Lets any type stand before a name.
template <class T> using same = T;

template <class T> struct aliasing_type {
  using type __attribute__((may_alias)) = T;
};
/// T, for an access to memory that was declared as something else.
template <class T> using aliasing = typename aliasing_type<T>::type;

/// Room for an object whose constructor and destructor are called separately.
template <class T> struct alignas(T) storage {
  unsigned char bytes[sizeof(T)];
  CLAD_DETAIL_INLINE T *get() { return reinterpret_cast<T *>(bytes); }
};

template <class T> CLAD_DETAIL_INLINE T exchange(T *cell, T value) {
  T old = *cell;
  *cell = value;
  return old;
}

template <class T> CLAD_DETAIL_INLINE T min(T a, T b) { return a < b ? a : b; }
template <class T> CLAD_DETAIL_INLINE T max(T a, T b) { return a > b ? a : b; }

/// How many of low, low + step, ... do not exceed \p high.
template <class T> CLAD_DETAIL_INLINE T trips_through(T low, T high, T step) {
  using U = std::make_unsigned_t<T>;
  return low <= high ? T((U(high) - U(low)) / U(step) + 1) : T(0);
}

/// How many of low, low + step, ... are below \p high.
template <class T> CLAD_DETAIL_INLINE T trips_below(T low, T high, T step) {
  return low < high ? trips_through(low, T(high - 1), step) : T(0);
}

/// Part number \p part of (a + bi)(c + di), or of their quotient, where the
/// usual formula gives two NaNs. C's rules then make an infinity or a zero of
/// it.
template <class T>
CLAD_DETAIL_INLINE T complex_limit(T a, T b, T c, T d, bool divides, int part) {
  const T zero = 0, huge = T(bits_as<double>(0x7ffULL << 52));
  auto is_huge = [=](T x) { return std::fabs(x) == huge; };
  const bool left = is_huge(a) || is_huge(b), right = is_huge(c) || is_huge(d);
  if (divides && c == 0 && d == 0)
    return std::copysign(huge, c) * (part ? b : a);
  if (divides ? left == right : !left && !right)
    return not_a_number<T>();
  // An infinite number keeps only its direction.
  auto direction = [=](T x, bool is_infinite) {
    if (is_infinite)
      return std::copysign(T(is_huge(x)), x);
    return !std::isnan(x) || divides ? x : zero;
  };
  a = direction(a, left), b = direction(b, left), c = direction(c, right);
  d = direction(divides ? -d : d, right);
  return (divides && right ? zero : huge) *
         (part ? a * d + b * c : a * c - b * d);
}

/// The derivative of lgamma.
template <class T> CLAD_DETAIL_INLINE T digamma(T x) {
  const T pi = T(3.14159265358979323846);
  T sum = 0;
  if (x < T(0.5)) { // The reflection formula.
    sum = -pi / std::tan(pi * (x - std::rint(x)));
    x = 1 - x;
  }
  while (x < 16) { // The recurrence, up to where the series is exact.
    sum -= 1 / x;
    x += 1;
  }
  T r = 1 / (x * x);
  T series = T(1) / 240 - r * (T(1) / 132 - r * (T(691) / 32760));
  series = r * (T(1) / 12 - r * (T(1) / 120 - r * (T(1) / 252 - r * series)));
  return sum + std::log(x) - T(0.5) / x - series;
}

#ifndef __CUDACC_RTC__
[[noreturn]] inline void out_of_memory(const char *what) {
  std::fprintf(stderr, "clad: out of memory for %s\n", what);
  std::abort();
}
#endif

/// The zeroed adjoint of a block that the primal takes from the heap.
CLAD_DETAIL_INLINE void *allocate_adjoint(std::size_t bytes) {
  void *block = ::malloc(bytes ? bytes : 1);
  if (block)
    return memset(block, 0, bytes);
#ifdef __CUDA_ARCH__
  __assert_fail("clad: the device heap has no room for an adjoint; raise "
                "cudaLimitMallocHeapSize",
                __FILE__, __LINE__, __func__);
  return nullptr;
#else
  out_of_memory("the adjoint of an allocation");
#endif
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_SCALARS_H
