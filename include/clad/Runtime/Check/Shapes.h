//===- Shapes.h - What a check knows of an argument's type ------*- C++ -*-===//

#ifndef CLAD_RUNTIME_CHECK_SHAPES_H
#define CLAD_RUNTIME_CHECK_SHAPES_H

#include "clad/Differentiator/Matrix.h"
#include "clad/Runtime/Reach.h"

#include <cstring>
#include <type_traits>
#include <utility>

namespace clad::detail::checking {

template <template <class> class Test, class T, class = void>
inline constexpr bool has = false;
template <template <class> class Test, class T>
inline constexpr bool has<Test, T, std::void_t<Test<T>>> = true;

template <class T> struct unrestricted {
  using type = T;
};
template <class T> struct unrestricted<T *__restrict> {
  using type = T *;
};

template <class T> using definition = decltype(sizeof(T));
template <class T> using data_member = decltype(std::declval<T &>().data());
template <class T> using size_member = decltype(std::declval<T &>().size());
template <class T>
using view_members =
    decltype(std::declval<T &>().span() + std::declval<T &>().stride(0));
template <class T> using subscript = decltype(std::declval<T &>()[0]);
template <class T>
using smart_pointer =
    std::void_t<typename T::element_type, decltype(std::declval<T &>().reset()),
                decltype(std::declval<T &>().get())>;
/// As Thrust's vectors have.
template <class T>
using device_data = decltype(std::declval<T &>().data().get());
template <class T>
using host_data = std::enable_if_t<std::is_pointer_v<data_member<T>>>;
template <class T>
using copyable_elements =
    std::enable_if_t<std::is_copy_constructible_v<typename T::value_type>,
                     typename T::allocator_type>;
template <class T>
using two_parts =
    std::enable_if_t<sizeof(T) == 2 * sizeof(typename T::value_type),
                     decltype(std::declval<T &>().imag())>;
/// As `__half` and `__nv_bfloat16` are.
template <class T>
using narrow_real = std::enable_if_t<std::is_class_v<T> && sizeof(T) == 2 &&
                                     std::is_convertible_v<T, float> &&
                                     std::is_constructible_v<T, float>>;

template <class T>
inline constexpr bool is_real =
    std::is_floating_point_v<T> || has<narrow_real, T>;

/// Whether a copy of it has elements of its own.
template <class T>
inline constexpr bool is_container = has<copyable_elements, T>;
template <class T> inline constexpr bool is_container<array<T>> = true;
template <class T> inline constexpr bool is_container<matrix<T>> = true;

template <class T>
inline constexpr bool is_contiguous =
    (has<host_data, T> || has<device_data, T>) &&
    (has<size_member, T> || is_container<T>);

template <class T> auto *first_element(T &range) {
  if constexpr (has<device_data, T>)
    return range.data().get();
  else
    return range.data();
}

template <class T> std::size_t element_count(T &range) {
  if constexpr (has<view_members, T>)
    return detail::reach_of(range);
  else if constexpr (has<size_member, T>)
    return range.size();
  else
    return range.end() - range.begin();
}

struct real_type {
  double (*load)(const void *);
  void (*store)(void *, double);
  double epsilon;
};

template <class T> const real_type &type_of_real() {
  using wide = std::conditional_t<std::is_class_v<T>, float, T>;
  static const real_type type = [] {
    real_type made = {[](const void *at) {
                        T value;
                        std::memcpy(static_cast<void *>(&value), at, sizeof(T));
                        return double(wide(value));
                      },
                      [](void *at, double value) {
                        const T rounded = T(wide(value));
                        std::memcpy(at, &rounded, sizeof(T));
                      },
                      0x1p-52};
    T probe;
    for (; made.store(&probe, 1 + made.epsilon), made.load(&probe) == 1;)
      made.epsilon *= 2;
    return made;
  }();
  return type;
}

} // namespace clad::detail::checking

#endif // CLAD_RUNTIME_CHECK_SHAPES_H
