//===- Reducers.h - How a reduction joins its values ------------*- C++ -*-===//
//
// Kokkos takes that from a reducer, from the functor or from the value's type.
// Each becomes a monoid here, with `init`, `join` and `finish`.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_REDUCERS_H
#define CLAD_LIBRARIES_KOKKOS_REDUCERS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Copies.h"

namespace clad::detail::kokkos {

template <class, template <class...> class Use, class... A>
inline constexpr bool compiles_with = false;
template <template <class...> class Use, class... A>
inline constexpr bool compiles_with<std::void_t<Use<A...>>, Use, A...> = true;
template <template <class...> class Use, class... A>
inline constexpr bool compiles = compiles_with<void, Use, A...>;

template <class F, class... A>
using init_of =
    decltype(std::declval<const F &>().init(std::declval<A &>()...));
template <class F, class... A>
using join_of =
    decltype(std::declval<const F &>().join(std::declval<A &>()...));
template <class F, class... A>
using final_of =
    decltype(std::declval<const F &>().final(std::declval<A &>()...));
template <class R> using reducer_of = typename R::reducer;
template <class F> using value_type_of = typename F::value_type;

/// The members of \p owner where it has them, and otherwise a sum.
template <class T, class Owner, class Tag> struct monoid {
  using value_type = T;
  static constexpr bool is_sum =
      std::is_arithmetic_v<T> && !std::is_same_v<T, bool> &&
      !(compiles<init_of, Owner, T> || compiles<init_of, Owner, Tag, T> ||
        compiles<join_of, Owner, T, T> || compiles<join_of, Owner, Tag, T, T> ||
        compiles<final_of, Owner, T> || compiles<final_of, Owner, Tag, T>);

  const Owner &owner;

  KOKKOS_INLINE_FUNCTION void init(T &v) const {
    if constexpr (compiles<init_of, Owner, Tag, T>)
      owner.init(Tag(), v);
    else if constexpr (compiles<init_of, Owner, T>)
      owner.init(v);
    else
      v = T();
  }

  KOKKOS_INLINE_FUNCTION void join(T &v, const T &next) const {
    if constexpr (compiles<join_of, Owner, Tag, T, T>)
      owner.join(Tag(), v, next);
    else if constexpr (compiles<join_of, Owner, T, T>)
      owner.join(v, next);
    else
      v += next;
  }

  KOKKOS_INLINE_FUNCTION void finish(T &v) const {
    if constexpr (compiles<final_of, Owner, Tag, T>)
      owner.final(Tag(), v);
    else if constexpr (compiles<final_of, Owner, T>)
      owner.final(v);
  }

  /// Calls \p use with the value of each result.
  template <class Use>
  KOKKOS_INLINE_FUNCTION static void apply(T &v, const Use &use) {
    use(v);
  }
};

template <class R> inline constexpr bool is_sum_reducer = false;
template <class T, class Space>
inline constexpr bool is_sum_reducer<Kokkos::Sum<T, Space>> =
    std::is_arithmetic_v<T>;

/// The monoid for \p result: a reducer, a View of rank 0 or a variable.
template <class Tag, class F, class R>
KOKKOS_INLINE_FUNCTION auto monoid_for(const F &functor, const R &result) {
  static constexpr no_tag nobody;
  if constexpr (is_sum_reducer<R>)
    return monoid<typename R::value_type, no_tag, Tag>{nobody};
  else if constexpr (compiles<reducer_of, R>)
    return monoid<std::remove_cv_t<typename R::value_type>, R, Tag>{result};
  else if constexpr (is_view<R>)
    return monoid<typename R::non_const_value_type, F, Tag>{functor};
  else
    return monoid<R, F, Tag>{functor};
}

template <class R, class T> void deliver(R &result, const T &value) {
  if constexpr (compiles<reducer_of, R>) {
    const auto view = result.view();
    kokkos::deliver(view, value);
  } else if constexpr (!is_view<R>) {
    result = value;
  } else if constexpr (reaches<Kokkos::DefaultHostExecutionSpace, R>) {
    *result.data() = value;
  } else {
    kokkos::copy(result, value);
  }
}

template <std::size_t Number, class T> struct part {
  T value;
};

/// The monoids of a reduction with several results.
template <class Numbers, class... M> struct product;
template <std::size_t... N, class... M>
struct product<std::index_sequence<N...>, M...> : part<N, M>... {
  struct value_type : part<N, typename M::value_type>... {};
  static constexpr bool is_sum = false;

  KOKKOS_INLINE_FUNCTION void init(value_type &v) const {
    (part<N, M>::value.init(v.part<N, typename M::value_type>::value), ...);
  }
  KOKKOS_INLINE_FUNCTION void join(value_type &v, const value_type &w) const {
    (part<N, M>::value.join(v.part<N, typename M::value_type>::value,
                            w.part<N, typename M::value_type>::value),
     ...);
  }
  KOKKOS_INLINE_FUNCTION void finish(value_type &) const {}
  template <class Use>
  KOKKOS_INLINE_FUNCTION static void apply(value_type &v, const Use &use) {
    use(v.part<N, typename M::value_type>::value...);
  }
};

/// The monoid for any number of \p results.
template <class Tag, class F, class... R>
KOKKOS_INLINE_FUNCTION auto monoid_of(const F &f, const R &...results) {
  if constexpr (sizeof...(R) == 0)
    return monoid<typename F::value_type, F, Tag>{f};
  else if constexpr (sizeof...(R) == 1)
    return kokkos::monoid_for<Tag>(f, results...);
  else
    return product<std::index_sequence_for<R...>,
                   decltype(kokkos::monoid_for<Tag>(f, results))...>{
        {kokkos::monoid_for<Tag>(f, results)}...};
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_REDUCERS_H
