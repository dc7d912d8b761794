//===- Zero.h - Zeroed adjoints of any shape ------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_ZERO_H
#define CLAD_DIFFERENTIATOR_ZERO_H

#include "clad/Differentiator/Array.h"

#include <utility>

namespace clad {

namespace detail {

template <class T, class = void> inline constexpr bool is_range = false;
template <class T>
inline constexpr bool
    is_range<T, std::void_t<decltype(std::declval<T &>().begin()),
                            decltype(std::declval<T &>().end())>> = true;

template <class T, class = void> inline constexpr bool is_tuple = false;
template <class T>
inline constexpr bool
    is_tuple<T, std::void_t<decltype(std::tuple_size<T>::value)>> = true;

template <class T, class = void> inline constexpr bool is_view = false;
template <class T>
inline constexpr bool is_view<T, std::enable_if_t<is_range<const T>>> =
    std::is_trivially_copyable_v<T> &&
    !std::is_const_v<
        std::remove_reference_t<decltype(*std::declval<const T &>().begin())>>;

/// Converts to `T &`. Since a type of namespace clad is among its arguments, a
/// call with it sees the overloads that users add to that namespace later.
template <class T, class = array<char>> struct late_lookup {
  T &object;
  CUDA_HOST_DEVICE operator T &() const { return object; }
};

template <class T, class = void> inline constexpr bool has_own_zero = false;
template <class T>
inline constexpr bool has_own_zero<
    T, std::void_t<decltype(zero_init(std::declval<late_lookup<T>>()))>> = true;

template <class T> CUDA_HOST_DEVICE void clear(T &object);

template <class T, std::size_t... I>
CUDA_HOST_DEVICE void clear_parts(T &tuple, std::index_sequence<I...>) {
  using std::get;
  (detail::clear(get<I>(tuple)), ...);
}

template <class T> CUDA_HOST_DEVICE void clear(T &object) {
  if constexpr (std::is_const_v<T>) {
    // The key of a map.
  } else if constexpr (std::is_scalar_v<T>) {
    object = T();
  } else if constexpr (has_own_zero<T>) {
    zero_init(late_lookup<T>{object});
  } else if constexpr (std::is_array_v<T> || is_range<T>) {
    for (auto &&element : object) {
      if constexpr (std::is_lvalue_reference_v<decltype(element)>)
        detail::clear(element);
      else
        element = typename T::value_type(); // A proxy.
    }
  } else if constexpr (is_tuple<T>) {
    clear_parts(object, std::make_index_sequence<std::tuple_size<T>::value>());
  } else {
    static_assert(std::is_trivially_destructible_v<T> &&
                      !std::is_polymorphic_v<T>,
                  "overload clad::zero_init for this type");
    __builtin_memset(static_cast<void *>(__builtin_addressof(object)), 0,
                     std::is_empty_v<T> ? 0 : sizeof(T));
  }
}

} // namespace detail

/// Clears \p object in place. A range keeps its size.
template <class T> CUDA_HOST_DEVICE void zero_init(T &object) {
  detail::clear(object);
}

template <class T> CUDA_HOST_DEVICE void zero_init(T *first, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i)
    detail::clear(first[i]);
}

/// A zero with the shape of \p object.
template <class T> CUDA_HOST_DEVICE auto zero_like(const T &object) {
  if constexpr (detail::is_array<T>) {
    return array<typename T::value_type>(object.size());
  } else {
    static_assert(!detail::is_view<T>,
                  "a copy of a view has no elements of its own to clear");
    T zero = object;
    detail::clear(zero);
    return zero;
  }
}

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_ZERO_H
