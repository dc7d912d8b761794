//===- Standard.h - The standard library, for device code -------*- C++ -*-===//
//
// NVRTC has no standard headers. So a header that device code needs includes
// this in their place, and uses no more of `std` than is declared here.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_STANDARD_H
#define CLAD_RUNTIME_STANDARD_H

#ifndef __CUDACC_RTC__
#include <cassert>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <type_traits>
#if defined(__NVCC__) && defined(NDEBUG)
// CUDA declares this only for `assert`.
extern "C" __host__ __device__ void
__assert_fail(const char *, const char *, unsigned, const char *) noexcept;
#endif
#else
// What nvcc and Clang both know, and NVRTC does not.
#define __assert_fail(problem, file, line, function)                           \
  __assertfail(problem, file, line, function, sizeof(char))
#define __builtin_inf() __longlong_as_double(0x7ffLL << 52)
#define __builtin_inff() __int_as_float(0xff << 23)
#define __builtin_memcpy memcpy
#define __builtin_memset memset
#define __builtin_nan(payload) __longlong_as_double(0xfffLL << 51)
#define __builtin_nanf(payload) __int_as_float(0x1ff << 22)
#define __builtin_trap() (__trap(), __builtin_unreachable())

// It hides ::std only from our own code.
namespace clad::detail::std {

using ::copysign;
using ::fabs;
using ::log;
using ::pow;
using ::rint;
using ::size_t;
using ::tan;

template <class, class> inline constexpr bool is_same_v = false;
template <class T> inline constexpr bool is_same_v<T, T> = true;

template <class T, class... Choice>
inline constexpr bool is_one_of = (is_same_v<T, Choice> || ...);
template <class T>
inline constexpr bool is_integral_v =
    is_one_of<T, bool, char, signed char, unsigned char, short, unsigned short,
              int, unsigned, long, unsigned long, long long,
              unsigned long long>;
template <class T>
inline constexpr bool is_arithmetic_v =
    is_integral_v<T> || is_one_of<T, float, double>;

template <bool, class A, class> struct conditional {
  using type = A;
};
template <class A, class B> struct conditional<false, A, B> {
  using type = B;
};
template <bool Test, class A, class B>
using conditional_t = typename conditional<Test, A, B>::type;

template <class T>
using make_unsigned_t =
    conditional_t<sizeof(T) >= 4,
                  conditional_t<sizeof(T) == 4, unsigned, unsigned long long>,
                  conditional_t<sizeof(T) == 1, unsigned char, unsigned short>>;

} // namespace clad::detail::std
#endif

#endif // CLAD_RUNTIME_STANDARD_H
